import re
from collections import Counter

import msgspec
import pytest

from dbt_grounded.sql.analyse import analyse
from dbt_grounded.sql.facts import Flow, Gap, Mistake, Reference
from tests.oracle import engines
from tests.oracle.judge import AGREEMENTS, judge, trial, written
from tests.oracle.shrink import shrink
from tests.postgres import postgres  # noqa: F401

SEEDS = range(500)
ACCEPTED = {
    # The warehouse refuses these itself, so nothing is written.
    "missed mistake": [
        r"cannot be referenced before it is defined",  # DuckDB: two select items share an alias.
        r"Referenced table .(x|y|z|w|total|label|status|id). not found",  # DuckDB: a field of such an alias.
        r"(?s)join \(.*pivot \(.*Referenced table",  # DuckDB: a pivot hides the tables joined before it.
        r"(BY|ON) .* is ambiguous",  # Postgres: two outputs share a name.
        r"not found in data type",  # Postgres: the catalog does not describe types.
        r"(?s)unnest\(.*column \w+\.(item|unnest) does not exist",  # Postgres: elements may be composite.
        r"from memory\.leads",  # DuckDB: a catalog's default schema is a setting.
    ],
    # These are reported as unverifiable.
    "not analysed": [r"(query|_to_xml)\('", r"null::place", r"using \(id\) as j"],
}
"""Known differences. No leak and no false alarm is ever accepted."""
replace = msgspec.structs.replace


@pytest.fixture(scope="module")
def duckdb():
    return engines.DuckDB()


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def engine(request):
    needed = request.getfixturevalue(request.param)
    return engines.Postgres(needed) if request.param == "postgres" else needed


def assert_agreement(verdicts):
    wrong = [
        str(verdict)
        for verdict in verdicts
        if verdict.kind not in AGREEMENTS
        and not any(re.search(pattern, str(verdict)) for pattern in ACCEPTED.get(verdict.kind, ()))
    ]
    assert not wrong, "\n".join(wrong)


def test_generated_queries_get_the_engines_verdict(engine):
    verdicts = [trial(engine, seed) for seed in SEEDS]

    assert_agreement(verdicts)
    kinds = Counter(verdict.kind for verdict in verdicts)
    assert kinds["valid"] > len(SEEDS) * 0.4
    assert kinds["invalid"] > len(SEEDS) * 0.2
    assert sum(verdict.markers for verdict in verdicts) > len(SEEDS) * 0.4


def test_written_queries_get_the_engines_verdict(engine):
    assert_agreement(judge(engine, sql) for sql in written(engine.dialect))


def with_outputs(**changes):
    def spoil(analysis):
        results = (
            replace(result, columns=tuple(replace(column, **changes) for column in result.columns))
            for result in analysis.results
        )
        return replace(analysis, results=tuple(results))

    return spoil


MISTAKE = Mistake("unknown-column", Reference("column", "hallucinated", "id", 0, 2))
FAULTS = {
    "missed mistake": lambda analysis: replace(analysis, mistakes=()),
    "false alarm": lambda analysis: replace(analysis, mistakes=(MISTAKE,)),
    "not analysed": lambda analysis: replace(analysis, failure=Gap("Too hard")),
    "wrong names": with_outputs(name="other"),
    "missed leak": with_outputs(flows=(), fields=()),
    "false leak": with_outputs(flows=(Flow(0, ()),), fields=()),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoilt_analysis_is_caught(duckdb, fault):
    def spoilt(*arguments):
        return FAULTS[fault](analyse(*arguments))

    assert any(trial(duckdb, seed, spoilt).kind == fault for seed in SEEDS)


def test_a_query_is_cut_down_to_its_cause(duckdb):
    verdict = judge(
        duckdb, "with a as (select id, upper(emial) as e from leads where id > 1) select e from a"
    )

    smaller = shrink(duckdb, verdict)

    assert smaller.kind == "invalid"
    assert len(smaller.sql) < len(verdict.sql) / 2
