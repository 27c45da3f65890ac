import json
from unicodedata import normalize

import pytest

from dbt_grounded.agents.mcp import answer_tool
from dbt_grounded.answers import Cell, limits, verify_data_grounding
from dbt_grounded.commands.main import run
from dbt_grounded.errors import GroundedError

ROWS = [
    {"agent": "Ann", "team": "Tier 1", "revenue_usd": 1_234_567, "rate": 0.181, "change": -19.0, "csat": 4.5},
    {"agent": "Ben", "team": "Tier 2", "revenue_usd": 640_200, "rate": 0.094, "change": 4.0, "csat": None},
]
REVENUE = "select revenue_usd from t where agent = 'Ann'"
ANN_LEADS = "select arg_max(agent, revenue_usd) = 'Ann' from t"


def check(answer, *checks, data=ROWS, **options):
    return verify_data_grounding(answer, data, checks=checks, **options)


def figure(stated, sql=REVENUE, **fields):
    """Check a figure in a sentence that only a check can decide."""
    return check(f"Sie erzielte {stated}.", {"stated": stated, "sql": sql, **fields})


def test_a_claim_shows_the_query_the_right_value_and_the_cells():
    (claim,) = figure("**$1.4M**").claims
    assert (claim.verdict, claim.error, claim.kind) == ("contradicted", "wrong-value", "cell")
    assert (claim.text, claim.expected, claim.sql) == ("$1.4M", "$1,234,567", REVENUE)
    assert claim.cells == (Cell(0, 0, "revenue_usd", "1234567"),)


@pytest.mark.parametrize(
    ("stated", "verdict"),
    [
        ("$1.2M", "supported"),
        ("$1,234.6K", "supported"),
        ("1,23 Mio. $", "supported"),
        ("1.234.567 $", "supported"),
        ("1 234 567", "supported"),
        ("123.5万", "supported"),
        ("about $1.25 million", "supported"),
        ("more than $1M", "supported"),
        ("$1.234M", "unverifiable"),  # Cut off instead of rounded
        ("1,23 milj", "unverifiable"),  # A scale that is not listed
        ("€1.2M", "unverifiable"),
        ("$1.3M", "contradicted"),
        ("$1.2 billion", "contradicted"),
        ("$1,234,576", "contradicted"),
        ("$1,000,000", "contradicted"),
        ("more than $2M", "contradicted"),
    ],
)
def test_a_figure_is_compared_at_its_own_precision(stated, verdict):
    assert figure(stated).verdict == verdict


def test_a_hedge_in_any_language_can_be_marked():
    assert [figure("1,25 Mio.", approx=flag).verdict for flag in (True, False)] == [
        "supported",
        "contradicted",
    ]


@pytest.mark.parametrize("factor", ["", "100 * "])
@pytest.mark.parametrize(("stated", "verdict"), [("18%", "supported"), ("19%", "contradicted")])
def test_a_percentage_may_come_as_a_fraction(factor, stated, verdict):
    assert figure(stated, f"select {factor}rate from t where agent = 'Ann'").verdict == verdict


def test_an_opposite_sign_needs_a_check_of_the_direction():
    size = {"stated": "19%", "sql": "select change from t where agent = 'Ann'"}
    fell = {"quote": "fell 19%", "sql": "select change < 0 from t where agent = 'Ann'"}
    assert check("Ann fell 19%.", size).verdict == "unverifiable"
    assert check("Ann fell 19%.", size, fell).verdict == "supported"


@pytest.mark.parametrize(
    ("data", "sql"), [(ROWS, "select csat from t where agent = 'Ben'"), ([], "select sum(csat) from t")]
)
def test_a_figure_for_a_missing_value_is_invented(data, sql):
    (claim,) = check("Er erzielte 4,2.", {"stated": "4,2", "sql": sql}, data=data).claims
    assert (claim.verdict, claim.error) == ("contradicted", "no-data")


def test_several_results_are_numbered():
    data = [{"rows": ROWS}, {"rows": [{"n": 7}]}]
    (claim,) = check("Es sind 7.", {"stated": "7", "sql": "select n from t2"}, data=data).claims
    assert (claim.verdict, claim.cells[0].table) == ("supported", 1)


def test_a_result_cut_by_a_limit_cannot_refute_a_sum():
    total = {"stated": "$9M", "sql": "select sum(revenue_usd) from t"}
    assert check("Insgesamt $9M.", total, sql="select * from sales limit 2").verdict == "unverifiable"


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("Ann brought home $1.2M.", []),
        ("In total, Ann brought home $1.2M. Want the top 10?", []),
        ("Ann brought home $1.2M from 40 deals.", ["40"]),
        ("Ann brought home $1.2M in 2019.", ["2019"]),
        ("Ann brought home $1.2M, a record.", ["a record."]),
        ("Ann brought home $1.2M and quit.", ["quit."]),
        ("Ann brought home $1.2M. She is new.", ["She is new."]),
        ("Yes, Ann brought home $1.2M.", ["Yes"]),
        ("Ann of Tier 2 brought home $1.2M.", ["Ann of Tier 2 brought home $1.2M."]),
        ("Ann's takings fell to $1.2M.", ["Ann's takings fell to $1.2M."]),
        ("Ann took the least at $1.2M.", ["Ann took the least at $1.2M."]),
        ("Ann brought home $1.2M; Ben brought home $1.2M.", ["Ben brought home $1.2M."]),
    ],
)
def test_supported_means_that_everything_was_checked(answer, left):
    result = check(answer, {"stated": "$1.2M", "sql": REVENUE})
    assert [claim.text for claim in result.claims if claim.verdict != "supported"] == left
    assert result.verdict == ("unverifiable" if left else "supported")


def test_a_quote_does_not_cover_the_figure_in_it():
    answer = "Ann tops the table with $9M"
    result = check(answer, {"quote": answer, "sql": ANN_LEADS})
    assert [(claim.text, claim.verdict) for claim in result.claims] == [
        (answer, "supported"),
        ("$9M", "unverifiable"),
    ]


@pytest.mark.parametrize("words", [{"stated": "$7"}, {"quote": "Nobody said this"}])
def test_a_check_about_other_words_decides_nothing(words):
    assert check("Ann tops it.", {**words, "sql": f"select not ({ANN_LEADS})"}).verdict == "unverifiable"


def test_a_plain_sentence_needs_no_check():
    result = check("Ann tops it. Ben had revenue of $900K.", {"quote": "Ann tops it", "sql": ANN_LEADS})
    assert [claim.verdict for claim in result.claims] == ["supported", "contradicted"]


STORES = """store,opened,orders,returned,revenue,return_rate,margin
Leeds,2021-03-15,1200,144,45210.50,0.12,18.5
Köln,2022-01-20,2150,172,98000.00,0.08,0.4
Bath,2019-07-30,100,21,3100.75,0.21,7.5
"""


def about_leeds(answer, stated, value="orders", where="store = 'Leeds'", *more):
    return check(
        answer, {"stated": stated, "sql": f"select {value} from t where {where}"}, *more, data=STORES
    )


def test_a_check_does_not_overrule_a_plain_sentence():
    assert about_leeds("Leeds had revenue of 1,200.", "1,200").verdict == "contradicted"
    other_row = "store > 'Bath' and opened > '2022' and 'Leeds' = 'Leeds'"
    assert about_leeds("Leeds had 2,150 orders.", "2,150", where=other_row).verdict == "contradicted"
    assert about_leeds("Leeds had 1,200 orders.", "1,200", where=other_row).verdict == "supported"


@pytest.mark.parametrize("stated", ["1,200", "45,210.50"])
def test_a_check_must_read_a_column_that_its_claim_names(stated):
    (claim,) = about_leeds(f"Leeds enjoyed revenue of {stated}.", stated).claims
    assert claim.verdict == "unverifiable" and "names `revenue`" in claim.calculation


@pytest.mark.parametrize(
    ("column", "stated", "factor", "verdict"),
    [
        ("wait_days", "14 weeks", "", "unverifiable"),
        ("wait_days", "2 weeks", "", "unverifiable"),
        ("wait_days", "2 weeks", "/ 7", "supported"),
        ("wait_days", "14 weeks", "/ 7", "contradicted"),
        ("wait_days", "14 days", "", "supported"),
        ("price_cents", "$14", "", "unverifiable"),
        ("price_cents", "$0.14", "/ 100", "supported"),
        ("price_cents", "14 cents", "", "supported"),
        ("cost_of_hours", "$14", "", "supported"),
        ("outage_last_30_days", "14 hours", "", "supported"),
        ("sleep_per_day", "14 hours", "", "supported"),
    ],
)
def test_a_query_must_convert_to_the_figures_unit(column, stated, factor, verdict):
    query = {"stated": stated, "sql": f"select {column} {factor} from t"}
    assert check(f"Es sind {stated}.", query, data=[{column: 14}]).verdict == verdict


@pytest.mark.parametrize(("last", "verdict"), [("1,234,567", "unverifiable"), ("900", "contradicted")])
def test_a_query_for_a_later_figure_in_stated_does_not_refute_the_first(last, verdict):
    assert figure(f"65 auf {last}").verdict == verdict


def test_a_column_beside_another_figure_is_not_named_by_this_one():
    orders = {"stated": "1,200", "sql": "select orders from t where store = 'Leeds'"}
    answer = "Leeds took $45K for 1,200 orders."
    assert about_leeds(answer, "$45K", "revenue", "store = 'Leeds'", orders).verdict == "supported"


def test_a_negation_after_a_figure_may_say_what_is_counted():
    assert about_leeds("1,056 orders were not returned.", "1,056", "orders - returned").verdict == "supported"
    assert about_leeds("1,200 is not the number of orders.", "1,200").verdict == "unverifiable"


@pytest.mark.parametrize("denial", ["did not have", "didn't have", "never had"])
@pytest.mark.parametrize(("stated", "verdict"), [("1,200", "contradicted"), ("1,300", "supported")])
def test_a_negation_needs_a_true_or_false_check(denial, stated, verdict):
    answer = f"Leeds {denial} {stated} orders."
    assert about_leeds(answer, stated).verdict == "unverifiable"
    sql = f"select orders <> {stated.replace(',', '')} from t where store = 'Leeds'"
    assert check(answer, {"quote": answer, "sql": sql}, data=STORES).verdict == verdict


@pytest.mark.parametrize(
    ("value", "store", "stated", "verdict"),
    [
        ("return_rate", "Bath", "21%", "supported"),
        ("return_rate", "Bath", "more than 5%", "supported"),
        ("return_rate", "Bath", "0.21%", "unverifiable"),
        ("return_rate", "Bath", "0.3%", "contradicted"),
        ("100 * return_rate", "Bath", "0.21%", "contradicted"),
        ("returned / orders", "Bath", "21%", "supported"),
        ("returned / orders", "Bath", "0.21%", "contradicted"),
        ("margin", "Köln", "0.4%", "supported"),
        ("margin", "Köln", "40%", "contradicted"),
    ],
)
def test_the_data_or_the_query_gives_the_scale_of_a_percentage(value, store, stated, verdict):
    assert about_leeds(f"{store} manages {stated}.", stated, value, f"store = '{store}'").verdict == verdict


@pytest.mark.parametrize("where", ["store = 'leeds'", "store in ('LEEDS', 'York')", "store like 'lee%'"])
def test_a_value_in_the_wrong_letter_case_fails_the_check(where):
    (claim,) = about_leeds("Leeds has 1 shop.", "1", "count(*)", where).claims
    assert claim.verdict == "unverifiable" and "letter case" in claim.calculation


@pytest.mark.parametrize(
    ("where", "verdict"), [("lower(store) = 'leeds'", "supported"), ("store = 'York'", "contradicted")]
)
def test_other_conditions_on_text_still_decide(where, verdict):
    assert about_leeds("It has 1 shop.", "1", "count(*)", where).verdict == verdict


@pytest.mark.parametrize(
    ("words", "stated", "verdict"),
    [
        ("under $45K", "$45K", "unverifiable"),
        ("under $45K", "under $45K", "contradicted"),
        ("over $45K", "$45K", "supported"),
        ("over $90K", "$90K", "contradicted"),
        ("north of $10K", "$10K", "unverifiable"),
        ("north of $10K", "north of $10K", "supported"),
        ("$10K or more", "$10K", "unverifiable"),
        ("$10K+", "$10K+", "supported"),
        ("$10K or less", "$10K or less", "contradicted"),
    ],
)
def test_rounding_does_not_overrule_a_bound(words, stated, verdict):
    assert about_leeds(f"Leeds managed {words}.", stated, "revenue").verdict == verdict


@pytest.mark.parametrize("value", ["return_rate", "100 * return_rate"])
@pytest.mark.parametrize("fraction", ["one eighth", "three-quarters"])
def test_a_fraction_in_words_is_not_taken_for_its_numerator(fraction, value):
    assert about_leeds(f"Leeds gets back {fraction}.", fraction, value).verdict == "unverifiable"


def test_a_query_that_drops_the_sign_does_not_test_the_direction():
    assert (
        about_leeds("Leeds beat its goal by 1,056.", "1,056", "abs(returned - orders)").verdict
        == "unverifiable"
    )


def test_a_failed_check_is_reported_once():
    busiest = {"quote": "Bath is the busiest", "sql": "select arg_max(store, orders) from t"}
    (claim,) = check("Bath is the busiest.", busiest, data=STORES).claims
    assert "must return true or false" in claim.calculation


@pytest.mark.parametrize("in_data", ["NFC", "NFD"])
@pytest.mark.parametrize("in_answer", ["NFC", "NFD"])
def test_an_accent_may_be_a_character_of_its_own(in_data, in_answer):
    data, name = normalize(in_data, STORES), normalize(in_answer, "Köln")
    assert check(f"{name} had 2,150 orders.", data=data).verdict == "supported"
    orders = {"stated": "2,150", "sql": f"select orders from t where store = '{name}'"}
    assert check(f"{name} managed 2,150.", orders, data=data).verdict == "supported"


@pytest.mark.parametrize(
    "sql",
    [
        "select 1234567",
        "select 1234567 from t limit 1",
        "select max(1000000 + 234567) from t",
        "select x from (select 1234567 as x from t) limit 1",
        "select sum(rate) * 0 + 1234000 + 567 from t",
        "select coalesce(max(csat) filter (where false), 1.2e6) from t",
        "select revenue_usd from t where revenue_usd = 1234567",
        "with t as (select 1234000 + 567 as x) select x from t",
        "select 1234567 + random() from t limit 1",
        "select revenue_usd from t",
        "select agent from t limit 1",
        "select revenue_usd from t where agent = 'Anne'",
        "select nothing from t",
        "selec",
    ],
)
def test_a_query_that_proves_nothing_supports_nothing(sql):
    assert [claim.verdict for claim in figure("$1.2M", sql).claims] == ["unverifiable"]


@pytest.mark.parametrize(
    "sql", ["select true", "select true from t limit 1", f"select ({ANN_LEADS}) or true"]
)
def test_a_conclusion_must_depend_on_the_data(sql):
    assert check("Ben tops it.", {"quote": "Ben tops it", "sql": sql}).verdict == "unverifiable"


def test_a_query_cannot_touch_files_or_change_the_data(tmp_path):
    secret = tmp_path / "secret.csv"
    secret.write_text("n\n1234567\n")
    for sql in (
        f"select max(n) from t, read_csv('{secret}')",
        f"select max(n) from t, '{secret}'",
        f"select max(n) from t, query('from read_csv(''{secret}'')')",
        f"copy t to '{tmp_path / 'out.csv'}'",
        f"attach '{tmp_path / 'out.db'}'",
        f"{REVENUE}; delete from t",
        "update t set revenue_usd = 0",
        "set enable_external_access = true",
    ):
        result = check(
            "A $1.2M. B $1.2M.", {"stated": "$1.2M", "sql": sql}, {"stated": "$1.2M", "sql": REVENUE}
        )
        assert [claim.verdict for claim in result.claims] == ["unverifiable", "supported"], sql
    assert list(tmp_path.iterdir()) == [secret]


@pytest.mark.parametrize(
    "sql",
    [
        "select sum(range + rate) from t, range(100000000000)",
        "select max(len(repeat(agent, 1300000000))) from t",
    ],
)
def test_a_runaway_query_is_stopped_and_the_next_one_runs(monkeypatch, sql):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 1)
    result = check("A $5. B $1.2M.", {"stated": "$5", "sql": sql}, {"stated": "$1.2M", "sql": REVENUE})
    assert [claim.verdict for claim in result.claims] == ["unverifiable", "supported"]


def test_odd_cells_and_a_column_named_rowid():
    data = [{"rowid": "k", "note": "a\0\ud800", "tags": [1], "n": 5}]
    assert (
        check("Es sind 5.", {"stated": "5", "sql": "select n from t where n > 0"}, data=data).verdict
        == "supported"
    )


def test_column_names_stay_text():
    data = {"columns": ['a"; drop table t; --', "n", "N", ""], "rows": [[1, 2, 3, 4]]}
    sql = 'select "a""; drop table t; --" + n + N_3 + column4 from t'
    assert check("Es sind 10.", {"stated": "10", "sql": sql}, data=data).verdict == "supported"


@pytest.mark.parametrize(
    ("checks", "message"),
    [([{"stated": "5"}], "`sql`"), ([{"sql": "x"}], "`stated` or `quote`"), ("x", "Expected `array`")],
)
def test_malformed_checks_are_refused(checks, message):
    with pytest.raises(GroundedError, match=message):
        verify_data_grounding("5", ROWS, checks=checks)


def test_a_batch_line_takes_checks(tmp_path, capsys):
    checks = [{"stated": 6, "sql": "select sum(n) from t"}]
    line = {"id": "a", "columns": ["n"], "rows": [[2], [3]], "answer": "Son 6.", "checks": checks}
    (tmp_path / "batch.jsonl").write_text(json.dumps(line))
    assert run(["verify-data", "--batch", str(tmp_path / "batch.jsonl")]) == 2
    assert "select sum(n) from t gives 5" in capsys.readouterr().out


def test_the_mcp_tool_takes_checks_and_says_what_to_fix():
    checks = [{"stated": "$2M", "sql": REVENUE}]
    assert answer_tool.verify_data_grounding("Ann took $2M, a record", ROWS, checks=checks).splitlines() == [
        "contradicted: 0 of 2 claims hold",
        f'contradicted: "$2M" The rows say $1,234,567: {REVENUE}',
        'unverifiable: "a record" No check covers this.',
    ]
