"""The format of the record's rows."""

import re
import secrets
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import msgspec

from dbt_grounded.project.warehouse import RECORD_VERSION, Write

COLUMNS = {
    "format_version": int,
    "write_id": str,
    "table_name": str,
    "written_at": str,
    "replaces": str,
    "part_number": int,
    "part_count": int,
    "content": str,
}
MAX_TEXT = 8000
"""Longer content is split into parts. Every warehouse has a text type of this size."""

# Warehouses and their drivers disagree about quotes, backslashes, `%`, `?`, `$`, `;` and comment marks.
_UNSAFE = re.compile(r'[^A-Za-z0-9 _.,:{}\[\]"()=<>+]+')
_ID_BYTES = 8
MAX_REPLACED = MAX_TEXT // (2 * _ID_BYTES + 1)

Row = tuple[Any, ...]


class RecordEntry:
    """One write of one table. `replaces` are the ids of the entries that it makes obsolete."""

    def __init__(self, version: int, id_: str, table: str, replaces: Sequence[str], content: str) -> None:
        self.version, self.id, self.table, self.replaces, self._content = (
            version,
            id_,
            table,
            replaces,
            content,
        )

    @classmethod
    def new(cls, table: str, write: Write, replaces: Sequence[str] = ()) -> "RecordEntry":
        content = _escape(msgspec.json.encode(write, enc_hook=str.__str__).decode())
        entry = cls(RECORD_VERSION, secrets.token_hex(_ID_BYTES), table.lower(), replaces, content)
        entry.write = write
        return entry

    @cached_property
    def write(self) -> Write | None:
        """None if it is damaged, or in a format that this release does not know."""
        try:
            known = self.version == RECORD_VERSION
            return msgspec.json.decode(_unescape(self._content), type=Write) if known else None
        except msgspec.DecodeError:
            return None

    def rows(self) -> Iterator[Row]:
        time = datetime.now(UTC).isoformat(timespec="seconds")
        starts = range(0, len(self._content), MAX_TEXT)
        about = (self.version, self.id, _escape(self.table), time, " ".join(self.replaces))
        for number, start in enumerate(starts, 1):
            yield (*about, number, len(starts), self._content[start : start + MAX_TEXT])


def entries_in(rows: Iterable[Row]) -> Iterator[RecordEntry]:
    """An entry that lacks parts is skipped: it is still being inserted, so its table is not written yet."""
    by_id: dict[str, dict[int, Row]] = {}
    for row in rows:
        by_id.setdefault(row[1], {})[int(row[5])] = row
    for id_, parts in by_id.items():
        version, _, table, _, replaces, _, count, _ = next(iter(parts.values()))
        if len(parts) == count or version != RECORD_VERSION:
            content = "".join(parts[number][7] or "" for number in sorted(parts))
            yield RecordEntry(int(version), id_, _unescape(table), (replaces or "").split(), content)


def literal(value: int | str) -> str:
    """For a value of `Entry.rows`, or an id."""
    return f"'{value}'" if isinstance(value, str) else str(value)


def is_id(text: str) -> bool:
    return text.isascii() and text.isalnum()


def _escape(text: str) -> str:
    """Percent-encoding, with `~` in place of `%`."""
    return _UNSAFE.sub(lambda found: "~" + found[0].encode().hex("~"), text)


def _unescape(text: str) -> str:
    return unquote(text.replace("~", "%"))
