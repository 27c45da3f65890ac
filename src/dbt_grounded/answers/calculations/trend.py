"""Rises, falls and steady runs."""

from itertools import groupby, pairwise

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.rows import own_labels, select
from dbt_grounded.answers.calculations import pairs, periods
from dbt_grounded.answers.calculations.change import candidates, change_word
from dbt_grounded.answers.calculations.evidence import Finding, values
from dbt_grounded.answers.calculations.pairs import Pair
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.numbers import show
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.answers.statement import HIGH, LOW, MOVES, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_FLAT = 0.05
_PHRASAL_VERBS = listed("phrasal_verbs")


def check(statement: Statement, term: Term, hinted: list[Column], measured: Pair | None) -> Finding | None:
    """`measured` is the pair that the word's own figure matched, as in `up 5%`."""
    columns, named = own_columns(statement, term)
    columns = [c for c in (columns if named else hinted or columns) if not c.named_like("change")] or columns
    if not _speaks_of_data(statement, term, named or bool(hinted), measured):
        return None
    if term.top:
        return _streak(statement, term, columns)
    found = _movements(statement, term, columns, measured)
    if not found:
        return None
    segment = statement.segment(term)
    outcomes = [_holds(term, one) for one in found]
    is_never = _is_never(statement, term)
    outcomes = [not outcome for outcome in outcomes] if is_never else outcomes
    holds = all(outcomes) != (statement.is_negated(term) and not is_never)
    if (not is_never and _is_open(statement, term, outcomes, columns)) or not (
        holds or statement.is_plain(term)
    ):
        return Finding("trend", segment, None, "It is not clear what moved, or between which periods.")
    shown = found[outcomes.index(False) if False in outcomes else 0]
    moved = ("did not change", "rose", "fell")[shown.direction]
    return Finding("trend", segment, holds, shown.calculation, shown.sources, moved)


def _streak(statement: Statement, term: Term, columns: list[Column]) -> Finding:
    """`Rose for 3 straight months` may count the rises, or the months that they span."""
    steps = _steps(statement, term, columns[0]) if len(columns) == 1 else []
    runs = [len(list(run)) for holds, run in groupby(_holds(term, step) for step in steps) if holds]
    longest = max(runs, default=0)
    is_open = longest + 1 == term.top or len(steps) < term.top or not statement.is_plain(term)
    sources = [(column, statement.table.body) for column in columns]
    holds = None if is_open else longest >= term.top
    return Finding(
        "trend", statement.segment(term), holds, f"The longest run is {longest}.", sources, str(longest)
    )


def _speaks_of_data(statement: Statement, term: Term, has_column: bool, measured: Pair | None) -> bool:
    beside = [statement.neighbour(term, step) for step in (-3, -2, -1, 1, 2)]
    if has_cue(beside, *HIGH, *LOW) and not measured:
        return False  # `The biggest drop` is a superlative.
    if term.text in ("up", "down") and statement.lead(term) in _PHRASAL_VERBS:
        return False
    refers_back = any(
        t.cue in ("pronoun", "steady", "change") or t.text == "trend" for t in statement.segment(term)
    )
    return has_column or bool(statement.labels) or refers_back


def _is_never(statement: Statement, term: Term) -> bool:
    """`Did not fall at any point` is said of each step."""
    segment = statement.segment(term)
    is_open_ended = not any(t.figure or t.stands_in(statement.table.timeline) for t in segment)
    return is_open_ended and statement.is_negated(term) and any(t.text in ("never", "any") for t in segment)


def _movements(statement: Statement, term: Term, columns: list[Column], measured: Pair | None) -> list[Pair]:
    if has_cue(statement.segment(term), "steady") or _is_never(statement, term):
        return [one for column in columns for one in _steps(statement, term, column)]
    if measured:
        return [measured]
    given = _stated(statement, term, columns) or _from_change_column(statement, term)
    return given or [one for column in columns for one in _likeliest(statement, term, column, columns)]


def _is_open(statement: Statement, term: Term, outcomes: list[bool], columns: list[Column]) -> bool:
    segment, is_mixed = statement.segment(term), len(set(outcomes)) > 1
    if has_cue(segment, "vague", "except") or (has_cue(segment, "only") and any(outcomes)):
        return True
    if not has_cue(segment, "steady"):
        return is_mixed or has_cue(segment, "all", "majority", "most")
    # `Steadily` survives one step back in six, where `every month` does not.
    is_lenient = any(t.text in ("steadily", "consistently") for t in segment) and term.cue != "flat"
    is_excused = is_lenient and outcomes.count(False) * 6 <= len(outcomes)
    return has_cue(statement.clause(term), "except") or (is_mixed and (is_excused or len(columns) > 1))


def _holds(term: Term, found: Pair) -> bool:
    if term.cue == "flat":
        return abs(found.subject - found.base) <= abs(found.base) * _FLAT
    rises = term.cue in ("rise", "improve", "change")
    if found.column.is_placing or (term.cue in ("improve", "worsen") and found.column.is_unwelcome):
        rises = not rises
    return found.subject > found.base if rises else found.subject < found.base


def _likeliest(statement: Statement, term: Term, column: Column, columns: list[Column]) -> list[Pair]:
    found = candidates(statement, term, column, columns)
    _, timed = periods.series(statement, term)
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
    steps, timed = periods.series(statement, term)
    own = [label for label in timed if label in statement.clause(term)]
    if own and has_cue(statement.segment(term), "steady"):
        rows = select(statement, own)
        inside = [index for index, step in enumerate(steps) if step & rows]
        if len(inside) > 1:
            steps = steps[inside[0] : inside[-1] + 1]
        elif inside:
            is_start = statement.lead(own[0]) == "from" or has_cue(statement.segment(term), "since", "after")
            steps = steps[inside[0] :] if is_start else steps[: inside[0] + 1]
    return [one for old, new in pairwise(steps) for one in pairs.pair(column, new, old)]


def _stated(statement: Statement, term: Term, columns: list[Column]) -> list[Pair]:
    """`From 5 to 3` and `3, down from 5` give the direction themselves."""
    figures = [
        other for other in statement.clause(term) if other.figure and not change_word(statement, other)
    ]
    starts = [other for other in figures if statement.lead(other) == "from"]
    if len(figures) != 2 or len(starts) != 1 or not columns or len(cued(statement.clause(term), *MOVES)) > 1:
        return []
    old, new = starts[0].figure, next(other.figure for other in figures if other is not starts[0])
    if not old or not new or old.unit != new.unit or old.value == new.value:
        return []
    return [
        Pair(
            new.value,
            old.value,
            f"from {show(old.value)} to {show(new.value)}",
            [(columns[0], ())],
            columns[0],
        )
    ]


def _from_change_column(statement: Statement, term: Term) -> list[Pair]:
    rows = select(statement, own_labels(statement, term)[0])
    changes = [column for column in statement.table.measures if column.named_like("change")]
    timed = periods.series(statement, term)[1]
    is_each = len(rows) == len(timed) and statement.lead(timed[0]) == "in" if timed else False
    if (len(rows) > 1 or len(timed) > 1) and not is_each:
        return []
    return [Pair(v, 0, f"{c.name} is {show(v)}", [(c, rows)], c) for c in changes for v in values(c, rows)]
