"""A part of a whole, and one column divided by another."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.conditions import conditions, passing
from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.binding.rows import select
from dbt_grounded.answers.calculations.evidence import Reading, described, values
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.reading.numbers import Figure, show
from dbt_grounded.answers.statement import Statement, cued, has_cue
from dbt_grounded.answers.terms import Term

_MOST_MEASURES = 6


def readings(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    if figure.unit == "percent":
        yield from _of_figures(statement, term)
        yield from _of_a_funnel(statement, bound)
        yield from _shares(statement, term, bound)
    around = statement.around(term)
    if (
        figure.unit == "percent"
        or has_cue(statement.clause(term), "per", "mean", "all")
        or not bound.names_column
        or any(t.unknown or t.text == "ratio" for t in around)
    ):
        yield from _quotients(statement, term, figure, bound)


def _of_figures(statement: Statement, term: Term) -> Iterator[Reading]:
    """`9 of 36 (25%)`."""
    whole = statement.restated(term)
    earlier = [other for other in statement.segment(whole) if other.figure] if whole else []
    if len(earlier) > 1:
        part, whole = earlier[-2:]
        is_joined = any(word.text == "of" for word in list(statement.before(whole))[:3])
        if (
            is_joined
            and part.figure
            and whole.figure
            and whole.figure.value
            and part.figure.unit == whole.figure.unit
        ):
            yield Reading(
                "ratio",
                part.figure.value / whole.figure.value * 100,
                f"{part.text} of {whole.text}",
                [],
                True,
            )


def _of_a_funnel(statement: Statement, bound: Binding) -> Iterator[Reading]:
    """A step against the first, or the one before."""
    table = statement.table
    if len(bound.rows) == 1 and any(column.named_like("funnel") for column in table.columns):
        (row,) = bound.rows
        for column in filter(lambda column: column.is_tally, table.measures):
            for base in {0, max(row - 1, 0)}:
                part, whole = column.numbers[row], column.numbers[base]
                if part and whole and part <= whole:
                    how = f"{column.name}: {show(part)} of {show(whole)}"
                    yield Reading("ratio", part / whole * 100, how, [(column, [row, base])], base == 0)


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
    # `90% of quota` is no share of all quotas.
    is_plan = all(c.named_like("planned") for c in columns) and len(columns) < len(table.measures)
    if (
        of_whole
        and is_plan
        and any(c.is_money and c.is_additive for c in table.measures if c not in columns)
        and not has_cue(around, "share", "sum")
    ):
        return
    is_of_amount = any(t.top for t in statement.segment(term)) or has_cue(around, "sum")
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
            if whole and (len(part) > 1 or not columns) and part != whole and not is_of_amount:
                how = f"{len(part)} of {len(whole)} rows"
                yield Reading(
                    "share", len(part) / len(whole) * 100, how, [(table.columns[0], part)], firm and of_whole
                )


def _quotients(statement: Statement, term: Term, figure: Figure, bound: Binding) -> Iterator[Reading]:
    """`$50 per order`, or a margin that the result does not hold as a column."""
    measures = [column for column in statement.table.measures if not column.percent_factors][:_MOST_MEASURES]
    tops, per = _named_parts(statement, term, figure, bound)
    totals = {column: sum(values(column, bound.rows)) for column in measures}
    said = {column for word in statement.terms for column in word.columns}
    for top, bottom in permutations(measures, 2):
        if totals[bottom]:
            ratio, how = totals[top] / totals[bottom], f"{top.name} / {bottom.name}{described(bound.labels)}"
            sources = [(top, bound.rows), (bottom, bound.rows)]
            if figure.unit != "percent":
                if abs(figure.value) < figure.step * 10 or (figure.is_limit and not per):
                    continue
                # Nobody counts `13 tickets` by dividing.
                proves = bool(per) or not statement.noun(term).measures
                yield Reading("ratio", ratio, how, sources, bottom in per and top in tops, proves)
            elif not (bound.columns and bound.names_column and len(bound.rows) == 1):
                # Among all quotients some fit by chance. A cost is seldom the base of one.
                proves = (
                    not figure.is_limit
                    and (not has_cue(statement.around(term), "share", "sum") or {top, bottom} <= said)
                    and top.is_money == bottom.is_money
                    and not (bottom.is_money and bottom.is_unwelcome)
                )
                yield Reading("ratio", ratio * 100, how, sources, bottom in per and top in tops, proves)
                if top.is_money and bottom.is_money:
                    yield Reading("ratio", (1 - ratio) * 100, f"1 - {how}", sources, proves=proves)


def _named_parts(
    statement: Statement, term: Term, figure: Figure, bound: Binding
) -> tuple[Sequence[Column], Sequence[Column]]:
    """The columns that the wording divides, and those that it divides by."""
    after = list(statement.after(term))
    if len(after) > 1 and after[0].cue == "per":  # `$5 per order`
        return [column for column in bound.columns if not column.named_like("averaged")], after[1].columns
    if word := next(iter(cued(statement.before(term), "per")), None):  # `Revenue per order is $5`
        return statement.neighbour(word, -1).measures, statement.neighbour(word, 1).columns
    if figure.unit != "percent":
        return (), ()
    whole = (
        [column for word in after[1:3] for column in word.measures] if after and after[0].text == "of" else []
    )
    named = whole or (statement.neighbour(term, -2).measures if statement.restated(term) else [])
    if plans := [column for column in named if column.named_like("planned")]:  # `90% of quota`
        return [c for c in statement.table.measures if c.is_money and c.is_additive and c not in plans], plans
    if whole and after[1].text in ("its", "their"):  # `Converted 5% of its clicks`
        return [column for word in statement.before(term) for column in word.measures], whole
    return (), ()
