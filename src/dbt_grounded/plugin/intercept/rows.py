"""Query results whose values Jinja may not read."""

from collections.abc import Callable
from typing import Any

import agate  # type: ignore[import-untyped]


def without_values(table: Any, refuse: Callable[[], None]) -> Any:
    """A table with the same columns and number of rows. Reading any value calls `refuse`."""
    row = _WithheldRow(table.column_names, refuse)
    # As a fork, the table takes the rows as they are instead of reading them to cast them.
    return agate.Table([row] * len(table.rows), table.column_names, table.column_types, _is_fork=True)


class _WithheldRow(agate.Row):  # type: ignore[misc]
    def __init__(self, names: tuple[str, ...], refuse: Callable[[], None]) -> None:
        super().__init__((), names)
        self._withheld = _WithheldValues(len(names), refuse)

    def values(self) -> list[Any]:
        return self._withheld


class _WithheldValues(list[Any]):
    """It is a list so that `tojson` tries to read it too."""

    def __init__(self, length: int, refuse: Callable[[], None]) -> None:
        super().__init__()
        self._length, self._refuse = length, refuse

    def __len__(self) -> int:
        return self._length

    def _read(self, *_: object) -> Any:
        self._refuse()

    __getitem__ = __iter__ = __reversed__ = __contains__ = __repr__ = __eq__ = __ne__ = _read
    __add__ = __radd__ = __mul__ = index = count = _read
