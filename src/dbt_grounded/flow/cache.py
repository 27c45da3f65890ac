"""Keeps analyses between runs.

An analysis knows nothing of labels or policy, so no entry can hide a new label. An entry is used only while
the SQL, the context, the analysing code and every input's shape are the same. A damaged file is an empty one.
"""

import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache, cached_property
from hashlib import blake2b
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.files import write_whole
from dbt_grounded.flow.table import Table
from dbt_grounded.names import Relation
from dbt_grounded.sql import facts
from dbt_grounded.sql.facts import Analysis, Context


class _Entry(Struct, array_like=True, gc=False):
    key: bytes
    shapes: list[bytes]
    analysis: Analysis


_encode = msgspec.msgpack.Encoder(order="deterministic").encode
_decode_entry = msgspec.msgpack.Decoder(_Entry).decode
_Slot = tuple[str, int, int]
"""A node's id, which of its scripts, and which round of analysis."""


class AnalysisCache:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._changed = False

    def analyse(
        self, slot: _Slot, sql: str, context: Context, table_of: Callable[[Relation], Table]
    ) -> tuple[Analysis, tuple[Table, ...]]:
        """The analysis, and the table for each of its `tables`."""
        key = _digest(_encode((sql.encode("utf-8", "replace"), context)))
        if slot in self._entries and (entry := _decode_entry(self._entries[slot])).key == key:
            inputs = tuple(map(table_of, entry.analysis.tables))
            if entry.shapes == [table.shape_digest for table in inputs]:
                return entry.analysis, inputs

        from dbt_grounded.sql.analyse import analyse

        analysis = analyse(sql, context, lambda relation: table_of(relation).shape)
        inputs = tuple(map(table_of, analysis.tables))
        if self._file and not analysis.failure:
            self._entries[slot] = Raw(
                _encode(_Entry(key, [table.shape_digest for table in inputs], analysis))
            )
            self._changed = True
        return analysis, inputs

    def save(self, ids: Collection[str]) -> None:
        """Keep the entries of these nodes. A cache that cannot be written only costs time."""
        if self._file and self._changed:
            body = _encode([(slot, entry) for slot, entry in self._entries.items() if slot[0] in ids])
            with suppress(OSError):
                write_whole(self._file, _seal(body) + body)
            self._changed = False

    @cached_property
    def _entries(self) -> dict[_Slot, Raw]:
        with suppress(OSError, msgspec.DecodeError):
            content = memoryview(self._file.read_bytes() if self._file else b"")
            seal, body = content[:_SEAL_SIZE], content[_SEAL_SIZE:]
            if body and seal == _seal(body):
                return dict(msgspec.msgpack.decode(body, type=list[tuple[_Slot, Raw]]))
        return {}


_SEAL_SIZE = 20


def _seal(body: bytes | memoryview) -> bytes:
    return _engine_digest() + zlib.crc32(body).to_bytes(4)


@cache
def _engine_digest() -> bytes:
    """Versions do not change between commits, so this reads the code, without importing sqlglot."""
    sqlglot = find_spec("sqlglot")
    assert sqlglot and sqlglot.origin
    code = [
        Path(__file__),
        *sorted(Path(facts.__file__).parent.rglob("*.py")),
        Path(sqlglot.origin).with_name("_version.py"),
    ]
    return _digest(b"".join(file.read_bytes() for file in code))


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=16).digest()
