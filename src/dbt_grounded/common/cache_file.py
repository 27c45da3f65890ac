"""A cache on disk. One that is damaged, or was made under other conditions, is an empty one."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import Raw, msgpack

from dbt_grounded.common.files import write_whole

Entry = TypeVar("Entry")

_encode = msgpack.Encoder(order="deterministic").encode


class CacheFile(Generic[Entry]):
    """`conditions` gives all that every entry depends on. With no file, nothing is kept."""

    def __init__(self, file: Path | None, entry: type[Entry], conditions: Callable[[], object]) -> None:
        self._file, self._conditions = file, conditions
        self._decode = msgpack.Decoder(entry).decode
        self._changed = False

    def get(self, slot: str) -> Entry | None:
        return self._decode(self._entries[slot]) if slot in self._entries else None

    def items(self) -> list[tuple[str, Entry]]:
        return [(slot, self._decode(entry)) for slot, entry in self._entries.items()]

    def put(self, slot: str, entry: Entry) -> None:
        if self._file:
            self._entries[slot] = Raw(msgpack.encode(entry))
            self._changed = True

    def save(self, keep: Callable[[str], bool] = bool) -> None:
        """Of several runs at once, the last replaces the file. A failure to write is ignored."""
        if self._file and self._changed:
            body = msgpack.encode({slot: entry for slot, entry in self._entries.items() if keep(slot)})
            with suppress(OSError):
                write_whole(self._file, self._seal(body) + body)
            self._changed = False

    @cached_property
    def _entries(self) -> dict[str, Raw]:
        with suppress(OSError):
            content = memoryview(self._file.read_bytes() if self._file else b"")
            seal, body = content[:_SEAL_SIZE], content[_SEAL_SIZE:]
            if body and seal == self._seal(body):
                return msgpack.decode(body, type=dict[str, Raw])
        return {}

    @cached_property
    def _salt(self) -> bytes:
        return digest((Path(__file__).read_bytes(), self._conditions()))

    def _seal(self, body: bytes | memoryview) -> bytes:
        return self._salt + zlib.crc32(body).to_bytes(4)


_SEAL_SIZE = 20


def digest(value: object) -> bytes:
    return blake2b(_encode(value), digest_size=16).digest()
