"""The labelled cases that live beside the repository."""

import json

import pytest
import sqlglot
from sqlglot import exp

from dbt_grounded.sql.analyse import analyse
from dbt_grounded.sql.facts import Column, Context, Shape
from tests.shared_data import shared
from tests.sql.harness import all_flows, analysed, assert_analysed_as_labelled, personal


def cases(name):
    return [json.loads(line) for line in shared(name).read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize(
    "case", cases("pii-flow/cases.jsonl") + cases("pii-flow/dialects.jsonl"), ids=lambda case: case["id"]
)
def test_personal_data_is_followed_exactly(case):
    analysis = analysed(case["sql"], case.get("dialect", "duckdb"))

    assert (analysis.failure, analysis.mistakes, analysis.gaps) == (None, (), ())
    (result,) = analysis.results
    leaks = {c.name.lower(): found for c in result.columns if (found := personal(analysis, all_flows(c)))}
    assert leaks == {name.lower(): sorted(origins) for name, origins in case["leaks"].items()}
    if "columns" in case:
        assert [column.name for column in result.columns] == case["columns"]


def aliases_and_tables(sql):
    return {table.alias_or_name.lower() for table in sqlglot.parse_one(sql, "duckdb").find_all(exp.Table)}


def test_model_written_queries_get_the_engines_verdict():
    schemas = json.loads(shared("llm-sql/schemas.json").read_text(encoding="utf-8"))
    shapes = {
        (database.lower(), table.lower()): Shape(tuple(map(Column, columns)))
        for database, tables in schemas.items()
        for table, columns in tables.items()
    }
    wrong = []
    for case in cases("llm-sql/queries.jsonl"):
        analysis = analyse(
            case["sql"], Context("duckdb", "", case["db"]), lambda r: shapes.get(r.folded()[1:])
        )
        found = {(m.kind.replace("-", "_"), m.reference.name.lower()) for m in analysis.mistakes}
        right = not found if case["label"] == "ok" else (case["label"], case["name"].lower()) in found
        if case["label"] == "unknown_table" and case["name"].lower() in aliases_and_tables(case["sql"]):
            # In a subquery DuckDB words a missing `t.column` as a missing `t`. The column is what is wrong.
            right = right or "unknown_column" in dict(found)
        if not right or analysis.failure or analysis.gaps:
            wrong.append((case["sql"], case["label"], case["name"], found, analysis.failure, analysis.gaps))
    assert wrong == []


@pytest.mark.parametrize(
    "case",
    [c for c in cases("warehouse-sql/cases.jsonl") if "*`" not in c["sql"]],
    ids=lambda case: case["id"],
)
def test_warehouse_sql_is_analysed_exactly(case):
    """Wildcard tables need a catalog, so tests/pipeline/test_wildcards.py has those cases."""
    assert_analysed_as_labelled(case)
