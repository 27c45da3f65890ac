"""A query's result."""

import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.column import ResultColumn
from dbt_grounded.answers.data.queries import selected_names
from dbt_grounded.answers.result import MAX_CITED_CELLS, Cell
from dbt_grounded.errors import GroundedError

_TOTALS = {"total", "totals", "grand total", "subtotal", "all", "overall", "sum"}
_LIMIT = re.compile(r"\b(?:limit|top|fetch first)\s+(\d{1,9})\b", re.IGNORECASE)
_LONGEST_CITED_VALUE = 200


class ResultTable:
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
        self.columns = [
            ResultColumn(name, cells, decimal_comma) for name, cells in zip(names, values, strict=True)
        ]
        self.row_count = len(rows) if names else 0
        self.sql: str | None = None
        self.truncated = False

    def comes_from(self, sql: str | None) -> None:
        """Record the query, and take the column names from it if the rows came without any."""
        self.sql = sql
        if sql and not any(column.name for column in self.columns):
            names = selected_names(sql)
            if len(names) == len(self.columns):
                self.columns = [ResultColumn(n, c.values) for n, c in zip(names, self.columns, strict=True)]

    @cached_property
    def sql_columns(self) -> dict[str, ResultColumn]:
        """The columns by the names that a check uses. A blank or repeated name becomes `column3`, say."""
        named: dict[str, ResultColumn] = {}
        for number, column in enumerate(self.columns, 1):
            name = column.name.replace("\0", "")
            while not name or name.lower() in map(str.lower, named):
                name = f"{name}_{number}" if name else f"column{number}"
            named[name] = column
        return named

    @cached_property
    def total_rows(self) -> frozenset[int]:
        """The rows labelled `Total` or the like, which must not be added up again."""
        labels = [column.texts for column in self.columns if column.numbers is None]
        return frozenset(row for texts in labels for row, text in enumerate(texts) if text.lower() in _TOTALS)

    @property
    def is_empty(self) -> bool:
        """Whether the query found nothing. An aggregate over no rows gives one row of NULLs and zeros."""
        if self.row_count != 1:
            return self.row_count == 0
        return {column.texts[0] for column in self.columns} - {"0"} == {""}

    @cached_property
    def is_partial(self) -> bool:
        """Whether there may be more rows than these."""
        return self.truncated or any(int(n) == self.row_count for n in _LIMIT.findall(self.sql or ""))


def cite(table: int, columns: Sequence[ResultColumn], rows: Iterable[int]) -> tuple[Cell, ...]:
    """The first few cells where the columns and rows cross."""
    cells = (
        Cell(table, row, column.name, column.texts[row][:_LONGEST_CITED_VALUE] or None)
        for row in rows
        for column in columns
    )
    return tuple(islice(cells, MAX_CITED_CELLS))


def by_sql_name(tables: Sequence[ResultTable]) -> dict[str, ResultTable]:
    """A check calls a single result `t`, and several `t1`, `t2` and so on."""
    return {"t" if len(tables) == 1 else f"t{number}": table for number, table in enumerate(tables, 1)}
