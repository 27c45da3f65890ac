"""A query's result."""

import re
from collections.abc import Sequence
from functools import cached_property

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.queries import selected_names
from dbt_grounded.answers.reading.words import listed
from dbt_grounded.errors import GroundedError

Rows = frozenset[int]

_TOTAL = {
    spell(word)
    for word in listed("total_rows")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
}
_TWO_WEEKS = "mon tue wed thu fri sat sun " * 2
_FOOTER_ROWS = 5
_WIDEST_RESULT = 12
_LIMIT = re.compile(r"\b(?:limit|top|fetch first)\s+(\d{1,9})\b", re.IGNORECASE)


def _is_a_week(column: Column) -> bool:
    """Days of the week, in their order."""
    return len(column.texts) > 2 and " ".join(text[:3].lower() for text in column.texts) in _TWO_WEEKS


class Table:
    def __init__(
        self, names: Sequence[str], rows: Sequence[Sequence[object]], decimal_comma: bool = False
    ) -> None:
        limits.require(len(names), limits.COLUMNS, "columns")
        limits.require(len(names) * len(rows), limits.CELLS, "cells")
        for number, row in enumerate(rows, 1):
            if len(row) != len(names):
                raise GroundedError(
                    f"Row {number} has {len(row)} values, but there are {len(names)} columns."
                )
        values = list(zip(*rows, strict=True)) or [()] * len(names)
        self.columns = [Column(name, cells, decimal_comma) for name, cells in zip(names, values, strict=True)]
        self.row_count = len(rows) if names else 0
        self.sql: str | None = None
        self.truncated = False

    def comes_from(self, sql: str | None) -> None:
        """Keep the query, and let it name the columns if nothing else has."""
        self.sql = sql
        if sql and not any(column.name for column in self.columns):
            names = selected_names(sql)
            if len(names) == len(self.columns):
                self.columns = [Column(name, c.values) for name, c in zip(names, self.columns, strict=True)]

    @cached_property
    def body(self) -> Rows:
        """Every row but a total, which must not be added up again."""
        rows = range(self.row_count)
        ends = {*rows[:1], *rows[-_FOOTER_ROWS:]} if self.row_count > 2 else set()
        totals = {row for row in ends for column in self.columns[:2] if str(column.values[row]) in _TOTAL}
        return frozenset(rows) - totals or frozenset(rows)

    @cached_property
    def measures(self) -> list[Column]:
        return [column for column in self.columns if column.is_measure]

    @cached_property
    def dated_measures(self) -> list[Column]:
        """Columns such as `sales_2023` and `sales_2024`, in time order."""
        return sorted((c for c in self.measures if c.heading_period), key=lambda c: c.heading_period or ())

    @cached_property
    def is_business(self) -> bool:
        """Regular, with a database's own values or with money, counts or rates."""
        return self.is_regular and any(column.is_from_query or column.is_metric for column in self.measures)

    @cached_property
    def is_regular(self) -> bool:
        """As a query gives it: a few measures, and no figures packed into text. Wording may then be freer."""
        if any(column.is_from_query for column in self.measures):
            return len(self.columns) <= _WIDEST_RESULT
        return (
            0 < len(self.measures) <= 6
            and len(self.columns) <= 10
            and not any(c.is_mixed for c in self.columns)
        )

    @cached_property
    def groupings(self) -> list[Column]:
        """Columns whose values repeat, so that rows can be added up by them."""
        return [column for column in self.columns if not column.is_measure and not column.is_unique][:4]

    @cached_property
    def timeline(self) -> Column | None:
        """The column that puts rows in time order."""
        dated = [column for column in self.columns if len(column.rows_by_period) > 1]
        steps = [c for c in self.columns if c.is_key and c.words & {"week", "day", "hour"}]
        steps += [c for c in self.columns[:2] if self.row_count <= 7 and _is_a_week(c)]
        return max(dated, key=lambda column: len(column.rows_by_period), default=next(iter(steps), None))

    @property
    def is_empty(self) -> bool:
        """An aggregate over no rows gives one row of NULLs, and counts of zero."""
        if self.row_count != 1:
            return self.row_count == 0
        return {column.texts[0] for column in self.columns} - {"0"} == {""}

    @cached_property
    def is_partial(self) -> bool:
        """Whether there may be more rows than these."""
        return self.truncated or any(int(n) == self.row_count for n in _LIMIT.findall(self.sql or ""))
