"""Figures that pick rows out, such as `over $500`."""

from dbt_grounded.answers.binding.columns import factors, own_columns
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.statement import Statement
from dbt_grounded.answers.terms import Term

_RELATIVE = ("with", "whose", "where", "that", "when", "having")


def conditions(statement: Statement, term: Term) -> list[Term]:
    """The limits in a term's segment that could pick out rows."""
    return [
        other
        for other in statement.segment(term)
        if other is not term
        and other.figure
        and other.figure.is_limit
        and own_columns(statement, other, other.figure)[0]
    ]


def passing(statement: Statement, condition: Term) -> Rows:
    """The rows that meet a condition such as `over $500`."""
    figure = condition.figure
    columns, _ = own_columns(statement, condition, figure)
    if not figure or not columns:
        return frozenset()
    factor = factors(figure, columns[0])[-1]
    numbers = columns[0].numbers
    return frozenset(
        r for r in statement.table.body if (n := numbers[r]) is not None and figure.admits(n * factor)
    )


def is_relative(statement: Statement, figure: Term) -> bool:
    """Whether a figure only picks rows out for another: `stores with more than 5 staff made $9`."""
    clause, lead = statement.clause(figure), [other.text for other in statement.before(figure)]
    if not any(term.figure and term is not figure for term in clause):
        return False
    if "when" in lead or "where" in lead:
        return True
    has_subject = any(term.at < figure.at and len(term.rows) == 1 for term in clause)
    describes = statement.neighbour(figure, -1).is_plural or any(word in _RELATIVE for word in lead[:4])
    return describes and not has_subject
