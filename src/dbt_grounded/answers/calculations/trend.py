"""Rises, falls and steady runs."""

from itertools import pairwise

from dbt_grounded.answers.binding import own_columns, own_labels, select
from dbt_grounded.answers.calculations import pairs
from dbt_grounded.answers.calculations.change import candidates, change_word
from dbt_grounded.answers.calculations.evidence import Finding, values
from dbt_grounded.answers.calculations.pairs import Pair
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.numbers import show
from dbt_grounded.answers.statement import MOVES, SUPERLATIVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_FLAT = 0.05


def check(statement: Statement, term: Term, hinted: list[Column], measured: Pair | None) -> Finding | None:
    """`measured` is the pair that the word's own figure matched, as in `up 5%`."""
    segment, clause = statement.segment(term), statement.clause(term)
    if (
        has_cue([statement.neighbour(term, step) for step in (-3, -2, -1, 1, 2)], *SUPERLATIVES[:5])
        and not measured
    ):
        return None
    if term.text in ("up", "down") and statement.neighbour(term, -1).text in (
        "break",
        "broken",
        "breaks",
        "sum",
        "set",
        "picked",
        "end",
        "ended",
    ):
        return None
    columns, named = own_columns(statement, term)
    columns = [c for c in (columns if named else hinted or columns) if not c.named_like("change")] or columns
    if not (
        named
        or hinted
        or statement.labels
        or has_cue(segment, "pronoun", "steady")
        or any(t.text == "trend" for t in segment)
    ):
        return None
    unsure = Finding("trend", segment, None, "It is not clear what moved, or between which periods.")
    is_steady = has_cue(segment, "steady")
    found = (
        []
        if is_steady
        else [measured]
        if measured
        else _stated(statement, term, columns) or _from_change_column(statement, term)
    )
    for column in columns if not found else ():
        found += (
            _steps(statement, term, column) if is_steady else _likeliest(statement, term, column, columns)
        )
    if (
        not found
        or has_cue(segment, "vague", "only", "except")
        or (has_cue(segment, "all", "majority", "most") and not is_steady)
        or (is_steady and has_cue(clause, "except"))
    ):
        return unsure if found else None
    outcomes = [_holds(term, one) for one in found]
    holds = all(outcomes) != statement.is_negated(term)
    wavers = len(set(outcomes)) > 1 and (len(columns) > 1 or not is_steady)
    if (
        is_steady
        and term.cue != "flat"
        and any(t.text in ("steadily", "consistently") for t in segment)
        and outcomes.count(False) * 6 <= len(outcomes)
        and not all(outcomes)
    ):
        wavers = True
    if wavers or (not holds and not statement.is_plain(term)):
        return unsure
    shown = found[outcomes.index(False) if False in outcomes else 0]
    moved = (
        "rose" if shown.subject > shown.base else "fell" if shown.subject < shown.base else "did not change"
    )
    return Finding("trend", segment, holds, shown.calculation, shown.sources, moved)


def _holds(term: Term, found: Pair) -> bool:
    if term.cue == "flat":
        return abs(found.subject - found.base) <= abs(found.base) * _FLAT
    rises = term.cue in ("rise", "improve", "change")
    if found.column.named_like("placing") or (
        term.cue in ("improve", "worsen") and found.column.named_like("unwelcome")
    ):
        rises = not rises
    return found.subject > found.base if rises else found.subject < found.base


def _likeliest(statement: Statement, term: Term, column: Column, columns: list[Column]) -> list[Pair]:
    found = candidates(statement, term, column, columns)
    _, timed = pairs.series(statement, term)
    turns = [t for t in cued(statement.terms, *MOVES, "flat", "max", "min") if t.cue != term.cue]
    several = any(column in own_columns(statement, turn)[0] for turn in turns)
    if (
        several
        and not any(label.segment == term.segment for label in timed)
        and not has_cue(statement.segment(term), "sum")
    ):
        # `Rose at first, then fell`: which stretch each word means is not said.
        return _steps(statement, term, column) + found[:1]
    if has_cue(statement.clause(term), "latest", "previous") and not timed:
        return found[-1:] if has_cue(statement.clause(term), "latest") else found
    return found[: 2 if several else 1]


def _steps(statement: Statement, term: Term, column: Column) -> list[Pair]:
    steps, timed = pairs.series(statement, term)
    own = [label for label in timed if label in statement.clause(term)]
    if own and has_cue(statement.segment(term), "steady"):
        rows = select(statement, own)
        inside = [index for index, step in enumerate(steps) if step & rows]
        if len(inside) > 1:
            steps = steps[inside[0] : inside[-1] + 1]
        elif inside:
            steps = (
                steps[inside[0] :]
                if statement.neighbour(own[0], -1).text == "from"
                else steps[: inside[0] + 1]
            )
    return [one for old, new in pairwise(steps) for one in pairs.pair(column, new, old)]


def _stated(statement: Statement, term: Term, columns: list[Column]) -> list[Pair]:
    """`From 5 to 3` and `3, down from 5` give the direction themselves."""
    figures = [
        other for other in statement.clause(term) if other.figure and not change_word(statement, other)
    ]
    starts = [other for other in figures if statement.neighbour(other, -1).text == "from"]
    if len(figures) != 2 or len(starts) != 1 or not columns or len(cued(statement.clause(term), *MOVES)) > 1:
        return []
    old, new = starts[0].figure, next(other.figure for other in figures if other is not starts[0])
    if not old or not new or old.unit != new.unit or old.value == new.value:
        return []
    return [Pair(new.value, old.value, f"from {show(old.value)} to {show(new.value)}", [], columns[0])]


def _from_change_column(statement: Statement, term: Term) -> list[Pair]:
    rows = select(statement, own_labels(statement, term)[0])
    changes = [column for column in statement.table.measures if column.named_like("change")]
    if len(rows) > 1 or len(pairs.series(statement, term)[1]) > 1:
        return []
    return [Pair(v, 0, f"{c.name} is {show(v)}", [(c, rows)], c) for c in changes for v in values(c, rows)]
