"""What else a figure could be, before it is called wrong. A match here proves nothing."""

import math
from collections.abc import Iterator
from itertools import permutations

from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.calculations import periods
from dbt_grounded.answers.calculations.evidence import Reading, amount, values
from dbt_grounded.answers.calculations.groups import totals_by
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.statement import MOVES, Statement, has_cue
from dbt_grounded.answers.terms import Term

_FAR = 2.5
_VERY_FAR = 20
_TIME_FACTORS = (7, 12, 24, 60, 1000, 3600)
_MOST = 6
_CHANGES = ("difference", "growth", "ratio")


def excuses(statement: Statement, term: Term, figure: Figure, bound: Binding, meant: Reading) -> bool:
    """Whether the answer more likely means something else than `meant`."""
    if figure.is_limit or figure.unit == "ordinal":
        return False
    if _has_moved_on(statement, term, bound) and any(map(figure.admits, _values_like(meant))):
        return True
    is_spelled_out, is_change = _is_spelled_out(statement, term, meant), meant.kind in _CHANGES
    if _is_unrelated(statement, figure, meant, _VERY_FAR if is_spelled_out or is_change else _FAR):
        return True
    if is_spelled_out and not is_change and meant.kind != "share":
        return False
    found = [*_from_other_figures(statement, term, figure)]
    if statement.table.is_regular and not (is_spelled_out or is_change):
        found += (_percentages if figure.unit == "percent" else _amounts)(statement, term, bound, meant)
    return any(figure.admits(abs(value)) for value in found)


def _is_spelled_out(statement: Statement, term: Term, meant: Reading) -> bool:
    """Its own phrase names the column, and has no word that suggests another."""
    words, columns = statement.around(term), {column for column, _ in meant.sources}
    if statement.lead(term) == "(" and not statement.restated(term):
        words += statement.terms[max(term.at - 3, 0) : term.at - 1]
    if any(t.unknown or (t.measures and not t.cue and columns.isdisjoint(t.columns)) for t in words):
        return False
    return any(not columns.isdisjoint(word.columns) for word in words)


def _has_moved_on(statement: Statement, term: Term, bound: Binding) -> bool:
    """The 2% of `4% in May and falling since, ending at 2%` is not May's."""
    dates = [t for t in bound.labels if t.stands_in(statement.table.timeline) and t in statement.terms]
    return any(t.segment < term.segment and has_cue(statement.terms[t.at : term.at], *MOVES) for t in dates)


def _values_like(meant: Reading) -> list[float]:
    column = meant.sources[0][0]
    factors = column.percent_factors or column.unit_factors
    return [number * factor for number in filter(None, column.numbers) for factor in factors]


def _is_unrelated(statement: Statement, figure: Figure, meant: Reading, far: float) -> bool:
    """A misreading is near the right value, or has its digits, or belongs to other rows."""
    if not figure.value or not meant.value or not statement.table.is_regular:
        return False
    apart = math.log10(abs(figure.value / meant.value))
    if abs(apart) < math.log10(far) or abs(apart - round(apart)) < 0.01:
        return False
    others, table = _values_like(meant), statement.table
    if meant.kind == "cell" and len(others) > 1:
        return not min(others) / _FAR <= figure.value <= max(others) * _FAR
    for key in table.groupings:
        others += totals_by(key, meant.sources[0][0], table.body).values()
    return not any(map(figure.admits, others))


def _from_other_figures(statement: Statement, term: Term, figure: Figure) -> Iterator[float]:
    """Those are judged by themselves."""
    others = [t.figure for t in statement.figures if t.figure and t is not term][:_MOST]
    for a, b in permutations(others, 2):
        if a.unit == b.unit and b.value:
            gap, ratio = abs(a.value - b.value), a.value / b.value
            if figure.unit == "percent":
                yield from (ratio * 100, gap / b.value * 100)
            elif figure.unit == "times":
                yield ratio
            elif figure.unit in (a.unit, "points"):
                yield gap


def _percentages(statement: Statement, term: Term, bound: Binding, meant: Reading) -> Iterator[float]:
    """The rest of a hundred, a share of another column, or a step of a funnel."""
    yield 100 - meant.value
    for column in _totals(statement):
        own, whole = sum(values(column, bound.rows)), sum(values(column, statement.table.body))
        yield own / whole * 100 if whole else 0
        for label in statement.labels[:_MOST]:
            rows = label.rows if len(label.rows) == 1 and column is meant.sources[0][0] else ()
            for row in rows:
                for base in filter(None, values(column, {0, max(row - 1, 0)})):
                    step = (column.numbers[row] or 0) / base * 100
                    yield from (step, 100 - step)


def _amounts(statement: Statement, term: Term, bound: Binding, meant: Reading) -> Iterator[float]:
    """The size of a loss, another unit of time, another column, a product of two columns, or a change."""
    yield meant.value if not (term.figure and term.figure.signed) else 0
    if meant.sources[0][0].is_duration or any(word.text.endswith("ly") for word in statement.around(term)):
        yield from (meant.value * factor**power for factor in _TIME_FACTORS for power in (1, -1))
    amounts = {column: amount(column, bound.rows) or 0 for column in statement.table.measures[:_MOST]}
    yield from (value for column, value in amounts.items() if column not in bound.columns)
    for one, other in permutations(amounts, 2):
        if one.is_additive and not other.is_additive:
            yield from (
                amounts[one] * amounts[other] * factor / 100 for factor in other.percent_factors or (100,)
            )
        elif one.is_additive and one.is_money == other.is_money:
            yield amounts[one] - amounts[other]
    for column in bound.columns:
        yield from (found.subject - found.base for found in periods.over_time(statement, term, column))


def _totals(statement: Statement) -> list[Column]:
    return [column for column in statement.table.measures[:_MOST] if column.is_additive]
