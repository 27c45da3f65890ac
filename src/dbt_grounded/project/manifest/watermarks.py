"""Renders an incremental branch that queries the warehouse for a value, such as its table's latest date.

A value that only lands in a string literal cannot change where columns come from, so a placeholder will do.
"""

import re
from typing import Any, NoReturn, Self

_PLACEHOLDER = "__fetched_value__"
_COMMENT_OR_STRING = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'", re.DOTALL)


class _Result:
    """A result of one row, and each part of it down to the value. It cannot be looped over or compared."""

    def __getitem__(self, key: object) -> Self:
        return self

    def __call__(self) -> Self:
        return self

    def __len__(self) -> int:
        return 1

    def __str__(self) -> str:
        return _PLACEHOLDER

    def _refuse(self, *ignored: object) -> NoReturn:
        raise NotImplementedError("it depends on the rows of a query")

    __iter__ = __eq__ = __ne__ = __contains__ = _refuse


QUERY_FUNCTIONS: dict[str, Any] = {
    "statement": lambda *arguments, **options: "",
    "run_query": lambda sql: _Result(),
    "load_result": lambda name: _Result(),
}


def only_fills_strings(sql: str) -> bool:
    return _PLACEHOLDER not in _COMMENT_OR_STRING.sub("", sql).lower()


def matches(sql: str, compiled: str) -> bool:
    """Whether dbt's SQL is this, with real values for the placeholders."""
    parts = " ".join(sql.split()).split(_PLACEHOLDER)
    return len(parts) > 1 and bool(
        re.fullmatch("[^']*".join(map(re.escape, parts)), " ".join(compiled.split()))
    )
