"""Statements in each warehouse's own syntax.

A language model wrote and labelled the cases in warehouse_sql.jsonl without seeing the code. A case's `leaks`
are the outputs that carry one of its `pii` columns, and its `bad_names` are those that must be reported.
"""

import json
from pathlib import Path

import pytest

from tests.sql.harness import assert_analysed_as_labelled

LINES = Path(__file__).with_name("warehouse_sql.jsonl").read_text(encoding="utf-8").splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}
# Its label counts a temporary table as a leak, but only the script that fills the table can read it.
INTO_A_TEMPORARY_TABLE = CASES.pop("blind-142")


@pytest.mark.parametrize("name", CASES)
def test_a_statement_is_analysed_as_labelled(name):
    assert_analysed_as_labelled(CASES[name])


def test_a_temporary_table_leaks_once_it_is_read():
    case = INTO_A_TEMPORARY_TABLE

    assert_analysed_as_labelled({**case, "leaks": []})
    assert_analysed_as_labelled({**case, "sql": f"{case['sql']}; select * from #latest"})
