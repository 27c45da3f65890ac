"""Rows grouped by a column's values."""

from collections.abc import Iterable

from dbt_grounded.answers.calculations.evidence import amount
from dbt_grounded.answers.data.column import Column


def rows_by(group: Column, rows: Iterable[int]) -> dict[str, list[int]]:
    found: dict[str, list[int]] = {}
    texts = group.texts
    for row in rows:
        if texts[row]:
            found.setdefault(texts[row], []).append(row)
    return found


def totals_by(group: Column, column: Column, rows: Iterable[int], averaged: bool = False) -> dict[str, float]:
    totals = ((name, amount(column, members, averaged)) for name, members in rows_by(group, rows).items())
    return {name: total for name, total in totals if total is not None}
