"""`Ranked third`, where no column holds the rank."""

from collections.abc import Iterator

from dbt_grounded.answers.binding.columns import own_columns
from dbt_grounded.answers.binding.figure import Binding
from dbt_grounded.answers.calculations.evidence import Reading, amount, described
from dbt_grounded.answers.calculations.groups import totals_by
from dbt_grounded.answers.statement import Statement, has_cue
from dbt_grounded.answers.terms import Term

_PLACING_VERBS = ("came", "comes", "in", "is", "was", "finished", "sits", "at", "close")


def is_placing(statement: Statement, term: Term) -> bool:
    """Tells `came second` from `the second thing to note`."""
    if has_cue(statement.around(term), "rank") or (
        term.text[0] == "#" and statement.lead(term) in ("the", "our", "your")
    ):
        return True
    noun = statement.noun(term)
    stands_alone = not (noun.unknown or noun.columns or noun.label or noun.counts_rows)
    is_listed = statement.table.is_business and bool(statement.neighbour(term, -1).label)  # `, South second`
    return stands_alone and (statement.lead(term) in _PLACING_VERBS or term.text[0] == "#" or is_listed)


def readings(statement: Statement, term: Term, bound: Binding) -> Iterator[Reading]:
    label = bound.labels[0].label if bound.labels else None
    if not label or not label.columns or any(c.is_placing for c in statement.table.columns):
        return
    columns, is_named = own_columns(statement, term)
    for column in columns if is_named else statement.table.measures:
        own = amount(column, bound.rows)
        if own is None:
            continue
        totals = totals_by(label.columns[0], column, statement.table.body).values()
        how = f"place by {column.name}{described(bound.labels)}"
        sources = [(column, bound.rows), (column, statement.table.body - bound.rows)]
        place, is_meant = 1 + sum(total > own for total in totals), column in columns
        yield Reading("rank", place, how, sources, is_meant and len(bound.labels) == 1, is_meant)
        if statement.is_row or column.is_unwelcome or not (column.is_metric or column.named_like("welcome")):
            place = 1 + sum(total < own for total in totals)
            yield Reading(
                "rank", place, how, sources, proves=is_meant and (statement.is_row or not column.is_metric)
            )
