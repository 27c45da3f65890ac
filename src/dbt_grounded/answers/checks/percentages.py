"""Whether a query's 0.21 means 21% or 0.21%."""

from collections.abc import Sequence

from dbt_grounded.answers.checks.query import ParsedQuery
from dbt_grounded.answers.data.column import ResultColumn
from dbt_grounded.answers.reading.figures import Figure

_LARGEST_FRACTION = 5


def percent_factors(
    query: ParsedQuery, columns: Sequence[ResultColumn], figure: Figure, value: float
) -> list[int]:
    """What to multiply the value by to get the figure's unit. A second factor is possible, but unlikely.

    `columns` are those that the value is computed from.
    """
    if figure.unit not in ("percent", "points") or 100 in query.numbers():
        return [1]
    divides, multiplies = "/" in query.functions, "*" in query.functions
    if divides and not multiplies and not query.counts and set(query.numbers_outside_conditions()) <= {0, 1}:
        return [100]  # A ratio of two amounts. The other divisions may be means.
    size = abs(value)
    is_share_of_rows = not query.functions.isdisjoint({"avg", "mean"}) and query.has("CASE", "CAST")
    if not (divides or multiplies or is_share_of_rows):
        # The value is on the scale of its columns.
        if any(column.symbol == "%" for column in columns):
            return [1]
        size = max([size, *(abs(n) for column in columns for n in column.numbers or () if n)])
    if size >= _LARGEST_FRACTION:
        return [1]
    if any(column.is_percentage for column in columns) and not is_share_of_rows:
        return [1, 100]
    if size <= 1:
        return [100, 1]
    # 1.12 is as likely to be a retention of 112% as a churn of 1.12%.
    return [min(1, 100, key=lambda factor: abs(abs(value) * factor - abs(figure.value)))]
