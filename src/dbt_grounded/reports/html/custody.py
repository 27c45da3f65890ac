"""The tables that say who can read each copy of a column, and who approved it."""

from collections.abc import Iterable
from typing import NamedTuple

from dbt_grounded.findings import Verdict
from dbt_grounded.reports.copies import Copy, copies_in

_TONES = {"error": "error", "warn": "warn", "grace": "warn", "baseline": "warn", "unchecked": "warn"}


class CustodyRow(NamedTuple):
    """The columns of one table that have the same readers and approvers."""

    model_id: str
    table: str
    classification: str
    standing: str
    readers: tuple[str, ...]
    approvers: tuple[str, ...]
    columns: tuple[str, ...] = ()

    @property
    def tone(self) -> str:
        return _TONES.get(self.standing, "pass" if self.standing == "declassified" else "allowed")


def rows_of(copies: Iterable[Copy]) -> list[CustodyRow]:
    columns: dict[CustodyRow, list[str]] = {}
    for copy in copies:
        table, readers, approvers = copy.target or copy.model.name, copy.readers(), copy.approvers()
        row = CustodyRow(copy.model.id, table, copy.classification, copy.standing, (*readers,), (*approvers,))
        columns.setdefault(row, []).append(copy.column)
    return [row._replace(columns=tuple(names)) for row, names in columns.items()]


def model_rows(model: Verdict) -> list[CustodyRow]:
    return rows_of(copies_in(model))
