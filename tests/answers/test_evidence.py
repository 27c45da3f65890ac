import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dbt_grounded.answers import Cell, limits, verify_data_grounding
from dbt_grounded.errors import GroundedError

ROWS = [
    {"region": "North", "churn": 0.181, "orders": 120},
    {"region": "South", "churn": 0.094, "orders": 340},
]


def only_claim(answer, data=ROWS, **options):
    (claim,) = verify_data_grounding(answer, data, **options).claims
    return claim


def test_a_misread_number_comes_with_its_cell_and_the_right_value():
    claim = only_claim("Churn in **North** is **23%**.")
    assert (claim.verdict, claim.error, claim.stated, claim.expected) == (
        "contradicted",
        "wrong-value",
        "23%",
        "18.1%",
    )
    assert claim.cells == (Cell(table=0, row=0, column="churn", value="0.181"),)
    assert claim.text == "Churn in **North** is **23%"


@pytest.mark.parametrize(
    ("answer", "data", "error", "expected"),
    [
        ("North had 340 orders.", ROWS, "wrong-row", "120"),
        ("North had the most orders.", ROWS, "wrong-row", "South"),
        ("North had more orders than South.", ROWS, "wrong-conclusion", "lower"),
        ("North had 340 orders.", [], "no-data", "no value"),
        ("North had 340 orders.", [{"orders": None}], "no-data", "no value"),
    ],
)
def test_kinds_of_error(answer, data, error, expected):
    claim = only_claim(answer, data)
    assert (claim.error, claim.expected) == (error, expected)


def test_an_unchecked_number_keeps_the_answer_from_being_supported():
    result = verify_data_grounding("North had 120 orders. Its profit was $5,000.", ROWS)
    assert (result.verdict, result.score) == ("unverifiable", 0.5)


def test_a_total_row_is_not_added_up_again():
    assert only_claim("Total orders were 460.", [*ROWS, {"region": "Total", "orders": 460}]).expected == "460"


def test_a_result_cut_by_a_limit_cannot_refute_a_total():
    assert only_claim("Total orders were 900.", sql="select * from t limit 2").verdict == "unverifiable"
    assert only_claim("Total orders were 900.", sql="select * from t limit 50").verdict == "contradicted"


def test_a_large_sum_cites_a_few_cells_and_counts_the_rest():
    claim = only_claim("Total orders were 500.", [{"id": n, "orders": 1} for n in range(500)])
    assert (claim.verdict, len(claim.cells), claim.cell_count) == ("supported", 20, 500)


@pytest.mark.parametrize(
    ("answer", "data", "message"),
    [
        ("x" * (limits.ANSWER_CHARACTERS + 1), ROWS, "Too many characters"),
        ("x", {"columns": ["a"] * 1001, "rows": []}, "Too many columns"),
        ("x", {"columns": ["a", "b"], "rows": [[1]]}, "Row 1 has 1 values"),
        ("x", "Permission denied for this table", "holds no table"),
        ("x", "[" * 50 + "]" * 50, "levels of nesting"),
        ("x", None, "Give an answer and its data"),
    ],
    ids=range(6),
)
def test_bad_input_is_refused_with_its_cause(answer, data, message):
    with pytest.raises(GroundedError, match=message):
        verify_data_grounding(answer, data)


PIECES = """North South orders churn total average highest top 3 120 $5 18.1% 0
than more up from to in March 2024 Q1 and , ; ( )
not all only no of the between per second half twice followed by rose fell
each other - | ** . week 1e9 respectively"""
CELLS = st.sampled_from(
    [None, 0, 1, -2.5, 120, float("nan"), 10**400, True, "", "North", "South", "5%", "2024-03-01", "Q1", [1]]
)
NAMES = st.lists(
    st.sampled_from(["region", "orders", "churn", "month", "week", "rank", "sales_2024", ""]), max_size=4
)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from([*PIECES.split(), "\n"]), max_size=16), NAMES, st.data())
def test_any_words_and_cells_give_claims_with_true_spans(words, columns, draw):
    rows = draw.draw(st.lists(st.tuples(*[CELLS] * len(columns)), max_size=4))
    answer = " ".join(words)
    for claim in verify_data_grounding(answer, {"columns": columns, "rows": rows}).claims:
        assert claim.text == answer[claim.start : claim.end] != ""
        assert (claim.error is not None) == (claim.verdict == "contradicted")


def test_another_rows_value_does_not_support_an_invented_name():
    assert only_claim("Texas had 120 orders.").verdict == "unverifiable"


def test_a_figure_for_a_null_cell_was_made_up():
    rows = [
        {"region": "North", "revenue": 5},
        {"region": "South", "revenue": None},
        {"region": "East", "revenue": 7},
    ]
    (claim,) = verify_data_grounding("South had revenue of $900.", rows).claims
    assert (claim.verdict, claim.error) == ("contradicted", "no-data")
