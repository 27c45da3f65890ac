"""The candidates side by side, as the rows of a table and as a page."""

from collections.abc import Callable, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from dbt_grounded.agents.generate.results import Attempt, Candidate
from dbt_grounded.agents.generate.runtime import MOST_ROWS
from dbt_grounded.reports.html.page import render_page


class ScorecardColumn(NamedTuple):
    title: str
    attempt: Attempt
    candidate: Candidate


def columns_of(attempts: Mapping[str, Attempt]) -> list[ScorecardColumn]:
    return [
        ScorecardColumn("Repaired" if index else name.title(), attempt, candidate)
        for name, attempt in attempts.items()
        for index, candidate in enumerate(attempt.candidates)
    ]


def scorecard(columns: Sequence[ScorecardColumn]) -> list[list[str]]:
    measures: dict[str, Callable[[ScorecardColumn], object]] = {
        "Score": lambda each: f"{each.candidate.verdict.score * 1000 // 10 / 100:.2f}",
        "Invented tables": lambda each: len(each.candidate.unknown("table")),
        "Unresolvable columns": lambda each: len(each.candidate.unknown("column")),
        "Queries made": lambda each: each.candidate.calls,
        "Names seen in a reply": _seen,
        "Rows returned": _rows,
    }
    rows = [[name, *(str(measure(each)) for each in columns)] for name, measure in measures.items()]
    for gates in zip(*(each.candidate.gates for each in columns), strict=True):
        rows.append([f"{gates[0].gate.title()} gate", *(gate.status for gate in gates)])
    return rows


def page(name: str, task: str, model: str, attempts: Mapping[str, Attempt]) -> str:
    columns, grounded = columns_of(attempts), attempts["grounded"]
    return render_page(
        (files(__package__) / "scorecard.html").read_text("utf-8"),
        name=name,
        task=task,
        model=model,
        outcome=grounded.outcome,
        errors=[attempt.error for attempt in attempts.values() if attempt.error],
        columns=columns,
        rows=scorecard(columns),
        calls=grounded.calls,
        duration=max((call.started + call.seconds for call in grounded.calls), default=0) or 1,
    )


def _rows(column: ScorecardColumn) -> str:
    rows = next(gate.rows for gate in column.candidate.gates if gate.gate == "runtime")
    return "-" if rows is None else f"over {MOST_ROWS:,}" if rows > MOST_ROWS else f"{rows:,}"


def _seen(column: ScorecardColumn) -> str:
    provenance = column.candidate.provenance
    return f"{len(provenance.seen)} of {len(provenance.seen) + len(provenance.unseen)}"
