import pytest

from dbt_grounded.agents.generate.contract import Contract, QueryResult, violations
from dbt_grounded.agents.generate.yaml_file import read_as
from dbt_grounded.errors import SettingsError

RESULT = QueryResult(["ID", "value", "tier"], [[1, "0.00", "a"], [2, "2.50", "a"], [2, None, "secret"]])


@pytest.fixture
def contract(tmp_path):
    def read(text):
        (tmp_path / "contract.yml").write_text(text, "utf-8")
        return read_as(tmp_path / "contract.yml", Contract)

    return read


@pytest.mark.parametrize(
    ("text", "problems"),
    [
        ("\ufeffcolumns:\r\n  id:\r\nrows: {min: 1, max: 3}\r\n", []),
        ("{columns: {id: }, rows: {min: 4}}", ["rows: 3, expected at least 4"]),
        ("columns: {nope: }", ["the column is missing"]),
        ("{columns: {id: , value: }, other_columns: false}", ["the contract does not list it"]),
        ("columns: {id: {unique: true}}", ["duplicates: 1, expected 0"]),
        ("columns: {value: {nulls: 1, sum: 2.5}}", []),
        ("columns: {value: {sum: 3}, tier: {sum: 0}}", ["its sum is not the contract's"] * 2),
        (
            "columns: {value: {nulls_become: 0, replaced: 2}}",
            ["NULLs: 1, expected 0", "rows with 0: 1, expected 2"],
        ),
        ("columns: {id: {distribution: {1: 1, '2': {min: 2}}}}", []),
        ("columns: {tier: {distribution: {a: 2}}}", ["rows with other values: 1, expected 0"]),
        ("columns: {value: {distribution: {0: 1, 2.5: 1}}}", ["rows with other values: 1, expected 0"]),
        ("columns: {value: {distribution: {0: 1, 2.5: 1, null: 1}}}", []),
        ("columns: {value: {distribution: {0: 1, 2.5: 1}, nulls: '1', unique: yes}}", []),
    ],
)
def test_violations(contract, text, problems):
    assert [each.problem for each in violations(contract(text), RESULT)] == problems


@pytest.mark.parametrize(
    ("bucket", "value"),
    [
        ("NO", "NO"),
        ("010", "010"),
        ("12:30", "12:30"),
        ("true", "true"),
        ("2025-01-01", "2025-01-01 00:00:00"),
    ],
)
def test_a_bucket_is_what_was_typed(contract, bucket, value):
    expected = contract(f"columns:\n on:\n  distribution:\n   {bucket}: 1")
    assert not list(violations(expected, QueryResult(["on"], [[value]])))


def test_part_of_the_rows_can_have_too_many_and_never_too_few(contract):
    expected = contract("{rows: 9, columns: {id: {unique: true, sum: 9}, value: {nulls: 2}}}")
    found = violations(expected, QueryResult(RESULT.columns, RESULT.rows, partial=True))
    assert [each.problem for each in found] == ["duplicates: 1 or more, expected 0"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "columns"),
        ("columns: {}", "needs a column"),
        ("columns: {id: {uniq: true}}", "uniq"),
        ("columns: {id: {replaced: 3}}", "needs `nulls_become`"),
        ("columns: [", "not a valid contract"),
        ("columns: {id: {unique: true}, id: {}}", "`id` is given twice"),
        ("{columns: {id: }, rows: {min: 2, max: 1}}", "`min` is above `max`"),
    ],
)
def test_a_wrong_contract_names_its_fault(contract, text, cause):
    with pytest.raises(SettingsError, match=cause):
        contract(text)
