"""Each case in fixtures/ is SQL, then `-->` lines with what `harness.described` must say of it.

A line `-- in: duckdb postgres` names the dialects of the cases after it.
"""

from pathlib import Path

import pytest

from dbt_grounded.sql.dialects import DIALECTS
from tests.sql.harness import analysed, described


def cases():
    for path in sorted((Path(__file__).parent / "fixtures").glob("*.sql")):
        dialects, sql, expected = [], [], []
        for number, line in enumerate([*path.read_text(encoding="utf-8").splitlines(), ""], 1):
            if line.startswith("--> "):
                expected.append(line.removeprefix("--> "))
                continue
            if expected:
                for dialect in dialects:
                    yield pytest.param(
                        "\n".join(sql), dialect, expected, id=f"{path.name}:{number - 1}-{dialect}"
                    )
                sql, expected = [], []
            if line.startswith("-- in: "):
                dialects = list(DIALECTS) if line == "-- in: all" else line.split()[2:]
            elif line and not line.startswith("--"):
                sql.append(line)


@pytest.mark.parametrize(("sql", "dialect", "expected"), list(cases()))
def test_case(sql, dialect, expected):
    analysis = analysed(sql, dialect)

    assert [line.lower() for line in described(analysis)] == expected, (sql, analysis.failure, analysis.gaps)
    assert all(0 <= reference.offset <= reference.end <= len(sql) for reference in analysis.references)
