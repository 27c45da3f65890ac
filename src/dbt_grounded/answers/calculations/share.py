"""A part of a whole, and one column divided by another."""

from collections.abc import Iterator
from itertools import permutations

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.conditions import conditions, passing
from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.binding.rows import select
from dbt_grounded.answers.calculations.evidence import Reading, described, values
from dbt_grounded.answers.reading.numbers import Figure, show
from dbt_grounded.answers.statement import Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_MOST_MEASURES = 6


def readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    if figure.unit == "percent":
        yield from _shares(statement, term, bound)
    around = statement.around(term)
    if (
        figure.unit == "percent"
        or has_cue(statement.clause(term), "per", "mean", "all")
        or not bound.names_column
        or any(t.unknown or t.text == "ratio" for t in around)
    ):
        yield from _quotients(statement, term, figure, bound)


def _shares(statement: Statement, term: Term, bound: Binding) -> Iterator[Reading]:
    table, around = statement.table, statement.around(term)
    columns, named = own_columns(statement, term)
    columns = [c for c in columns if not c.percent_factors] or [c for c in table.measures if c.is_additive]
    of_whole = statement.neighbour(term, 1).text == "of"
    columns = [column for column in columns if column.is_measure and (named or column.is_additive)]
    names_whole = any(c in columns for t in around if not t.cue for c in t.columns)
    said = of_whole or has_cue(around, "share") or "share" in statement.setting.cues
    if bound.columns and bound.names_column and not (of_whole and named):
        return
    rows = bound.rows
    for condition in conditions(statement, term):
        rows &= passing(statement, condition)
    parts = [rows, *([table.body - rows] if has_cue(statement.segment(term), "rest", "not") else [])]
    if (len(statement.labels) > 1 and has_cue(statement.clause(term), "sum")) or bound.is_loose:
        parts += [
            select(statement, statement.labels),
            *(label.rows for label in (*statement.labels, *statement.setting.subjects)),
        ]
    wholes = [table.body, *(label.rows for label in bound.labels if label.rows > rows)]
    is_listed = not (bound.columns or table.timeline or any(t.unknown for t in around))
    firm = (said or is_listed) and rows < table.body and not table.is_partial and not has_cue(around, "rest")
    for part in parts:
        for whole in wholes:
            for column in dict.fromkeys(
                [*columns, *(c for c in table.measures if c.is_additive and not names_whole)]
            ):
                size, total = sum(values(column, part)), sum(values(column, whole))
                if total and (part != whole or statement.is_row):
                    how = f"{column.name}{described(bound.labels)}: {show(size)} of {show(total)}"
                    yield Reading(
                        "share",
                        size / total * 100,
                        how,
                        [(column, part), (column, whole - part)],
                        firm and column in columns,
                    )
                for other in filter(None, statement.setting.numbers):
                    yield Reading(
                        "share", size / other * 100, f"{show(size)} of {show(other)}", [(column, part)]
                    )
            if whole and (len(part) > 1 or not columns) and part != whole:
                how = f"{len(part)} of {len(whole)} rows"
                yield Reading(
                    "share", len(part) / len(whole) * 100, how, [(table.columns[0], part)], firm and of_whole
                )


def _quotients(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    """`$50 per order`, or a margin that the result does not hold as a column."""
    measures = [column for column in statement.table.measures if not column.percent_factors][:_MOST_MEASURES]
    after = list(statement.after(term))
    per = after[1].columns if len(after) > 1 and after[0].cue == "per" else ()
    tops = bound.columns
    if not per and (
        word := next(iter(cued(statement.before(term), "per")), None)
    ):  # `Revenue per order is $5`
        per, tops = statement.neighbour(word, 1).columns, statement.neighbour(word, -1).measures
    totals = {column: sum(values(column, bound.rows)) for column in measures}
    for top, bottom in permutations(measures, 2):
        if totals[bottom]:
            ratio, how = totals[top] / totals[bottom], f"{top.name} / {bottom.name}{described(bound.labels)}"
            sources = [(top, bound.rows), (bottom, bound.rows)]
            if figure.unit != "percent":
                if abs(figure.value) < figure.step * 10 or (figure.is_limit and not per):
                    continue
                yield Reading("ratio", ratio, how, sources, bottom in per and top in tops)
            elif not (bound.columns and bound.names_column and len(bound.rows) == 1):
                yield Reading("ratio", ratio * 100, how, sources, proves=not figure.is_limit)
                if top.is_money and bottom.is_money:
                    yield Reading(
                        "ratio", (1 - ratio) * 100, f"1 - {how}", sources, proves=not figure.is_limit
                    )
    for column in bound.columns if len(bound.rows) > 1 and figure.unit == "percent" else ():
        for weight in measures:
            both = [
                (a, b)
                for r in bound.rows
                if (a := column.numbers[r]) is not None and (b := weight.numbers[r])
            ]
            if total := sum(b for _, b in both):
                value = sum(a * b for a, b in both) / total * column.percent_factors[-1]
                yield Reading(
                    "mean", value, f"{column.name} weighted by {weight.name}", [(column, bound.rows)]
                )
