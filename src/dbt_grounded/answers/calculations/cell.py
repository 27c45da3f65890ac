"""A figure that is read straight from a row."""

from collections.abc import Iterator

from dbt_grounded.answers.binding.columns import factors, fits
from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.binding.rows import kinds, select
from dbt_grounded.answers.calculations.evidence import Reading, described
from dbt_grounded.answers.data.column import Column, numbers_in
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.statement import HIGH, LOW, Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_SEARCHED_ROWS = 200


def readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    around = statement.around(term)
    if len(bound.rows) > 1 and has_cue(around, "mean", "median"):
        averaged = [column for word in cued(around, "mean", "median") for column in word.columns]
        yield from _each(figure, bound, [c for c in bound.columns if c in averaged], bound.rows, False)
        return
    single = len(bound.rows) == 1
    if single or not has_cue(around, *HIGH, *LOW) or any(other.top for other in around):
        said = statement.clause(term) if len(statement.figures) < 3 and not statement.labels else around
        summed = not single and any(t.cue == "sum" and set(t.columns).isdisjoint(bound.columns) for t in said)
        # Of a list of names, each must have the value.
        members = [select(statement, [label]) & bound.rows for label in _listed(bound)] or [bound.rows]
        for column in bound.columns if not summed and (single or not figure.is_limit or members[1:]) else ():
            found = [next(_each(figure, bound, [column], rows, True), None) for rows in members]
            if worst := next((r for r in found if r and not figure.admits(r.value)), found[0]):
                yield worst
    if bound.is_loose or not bound.rows:
        for label in (*statement.labels, *statement.setting.subjects):
            yield from _each(figure, bound, bound.columns, label.rows, False)
    if len(bound.rows) <= _SEARCHED_ROWS and not figure.is_limit:
        yield from _elsewhere_in_row(statement, term, figure, bound)


def _listed(bound: Binding) -> list[Term]:
    return next(
        (group for group in kinds(bound.labels) if len(group) > 1 and len(bound.rows) == len(group)), []
    )


def _each(figure: Figure, bound: Binding, columns: list[Column], rows: Rows, firm: bool) -> Iterator[Reading]:
    """The nearest value among the rows."""
    for column in columns:
        numbers = column.numbers
        cells = [
            (abs(number * factor - figure.value), number * factor, row)
            for factor in factors(figure, column)
            for row in rows
            if (number := numbers[row]) is not None
        ]
        if cells:
            _, value, row = min(cells)
            is_firm = firm and (len(rows) == 1 or figure.bound != "about") and column.is_numeric
            if len(rows) > 1 and not (bound.names_column or column.is_additive):
                is_firm = False
            yield Reading(
                "cell", value, f"{column.name}{described(bound.labels)}", [(column, [row])], is_firm
            )


def _is_quoted(column: Column, bound: Binding) -> bool:
    """The 2 of `Tier 2` is spent on naming the row."""
    return any(t.label and t.label.is_whole and t.stands_in(column) for t in bound.labels)


def _elsewhere_in_row(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    """A number inside a text cell, or in a column that the words beside the figure do not rule out."""
    beside = [column for other in statement.around(term) if not other.cue for column in other.columns]
    pinned = any(column in beside for column in bound.columns)
    for column in statement.table.columns:
        if column.is_numeric:
            if column not in bound.columns and fits(figure, column) and not pinned and len(bound.rows) == 1:
                yield from _each(figure, bound, [column], bound.rows, False)
        elif not column.periods and (column in beside or not (pinned or _is_quoted(column, bound))):
            for row in bound.rows:
                if figure.value in numbers_in(column.texts[row]):
                    proves = (bool(bound.labels) or len(bound.rows) == 1) and (
                        figure.value > 9 or len(bound.rows) == 1
                    )
                    yield Reading(
                        "cell", figure.value, f"within {column.name}", [(column, [row])], proves=proves
                    )
