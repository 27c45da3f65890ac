"""Keeps one schema's record true while builds, perhaps several at once, write its tables.

Three rules make that safe without a lock in the warehouse:

1. A sensitive write is on record before it starts.
2. A run replaces only entries that it read before it started to write the table.
3. A sensitive write gets a new entry after it ends, even if it was on record. Another run can only have read
   that entry after the write, so that run's rebuild really did remove the data.
"""

import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from dbt_grounded.plugin.warehouse.entries import MAX_REPLACED, RecordEntry
from dbt_grounded.plugin.warehouse.record_table import RecordTable
from dbt_grounded.project.warehouse import RECORD_VERSION, WarehouseError, Write


@dataclass
class _History:
    """One table's part of the record."""

    entries: list[RecordEntry] = field(default_factory=list)
    """Those in force before this run, and those that it inserted ahead of its writes."""
    obsolete: list[str] = field(default_factory=list)
    """The ids of entries that have been replaced and not yet deleted."""
    writes: list[Write] = field(default_factory=list)
    """This run's, none marked as complete."""
    rebuilt: bool = False
    narrowed: list[RecordEntry] = field(default_factory=list)
    """The entries that are stored with columns which the table no longer has."""


class SchemaRecord:
    """`warn` is told when the record cannot be read or written. The run goes on without it."""

    def __init__(self, table: RecordTable, warn: Callable[[str], None]) -> None:
        self._table, self._warn = table, warn
        self._tables: dict[str, _History] = {}
        self._lock, self._inserting = threading.Lock(), threading.Lock()
        self._queue: list[RecordEntry] = []
        self._writable = True
        try:
            entries = table.read()
        except WarehouseError as error:
            entries = []
            warn(f"{error}. What earlier builds left in that schema's tables is NOT CHECKED.")
        replaced = {id_ for entry in entries for id_ in entry.replaces}
        for entry in entries:
            history = self._tables.setdefault(entry.table, _History())
            if entry.id in replaced:
                history.obsolete.append(entry.id)
            else:
                history.entries.append(entry)

    def of(self, name: str, existed: bool) -> list[Write]:
        """`existed` is whether the table was there before this run."""
        with self._lock:
            history = self._tables.get(name.lower(), _History())
            if history.rebuilt:
                return [replace(write, complete=not index) for index, write in enumerate(history.writes)]
            earlier = [self._decoded(entry) for entry in history.entries] if existed else []
            return earlier + [write for write in history.writes if write not in map(_partial, earlier)]

    def begin(self, name: str, write: Write) -> None:
        """Call this before the table is written."""
        with self._lock:
            history = self._tables.setdefault(name.lower(), _History())
            for entry in history.entries:
                if entry.version > RECORD_VERSION:
                    self._decoded(entry)
            write = _partial(write)
            if write not in history.writes:
                history.writes.append(write)
            if write.sensitive and not _holding(history.entries, write):
                history.entries.append(entry := RecordEntry.new(name, write))
                self._queue.append(entry)
        if write.sensitive:
            # Whoever gets the lock inserts for all the threads that are waiting.
            with self._inserting:
                with self._lock:
                    waiting, self._queue = self._queue, []
                self._insert(waiting)

    def rebuilt(self, name: str) -> None:
        """The table now holds only what this run wrote."""
        with self._lock:
            history = self._tables[name.lower()]
            history.rebuilt = bool(history.writes)

    def keep_columns(self, name: str, columns: Collection[str]) -> None:
        """The table has only these columns, so a later one of another name starts out empty."""
        with self._lock:
            history = self._tables[name.lower()]
            history.writes = [_narrowed(write, columns) for write in history.writes]
            for entry in history.entries:
                if entry.write and (write := _narrowed(entry.write, columns)) != entry.write:
                    entry.write = write
                    history.narrowed.append(entry)

    def save(self) -> None:
        """Call this once, when all writes have ended."""
        written = {name: history for name, history in self._tables.items() if history.writes}
        new = {name: _final_entries(name, history) for name, history in written.items()}
        if self._insert([entry for entries in new.values() for entry in entries]):
            # Deleting only saves space, and some tables, such as Hive's, do not support it.
            with suppress(WarehouseError):
                self._table.delete(
                    [*written[name].obsolete, *(id_ for entry in entries for id_ in entry.replaces)]
                    for name, entries in new.items()
                    if entries
                )

    def _insert(self, entries: list[RecordEntry]) -> bool:
        try:
            if self._writable:
                self._table.insert(entries)
        except WarehouseError as error:
            self._writable = False
            self._warn(f"{error}. What this run wrote to that schema is NOT RECORDED for later builds.")
        return self._writable

    def _decoded(self, entry: RecordEntry) -> Write:
        if entry.write:
            return entry.write
        where = f"The record of `{entry.table}` in {self._table.relation}"
        if entry.version > RECORD_VERSION:
            raise WarehouseError(f"{where} has format version {entry.version}. Upgrade dbt-grounded.")
        raise WarehouseError(
            f"{where} is damaged. Delete its rows there, then rebuild it with --full-refresh."
        )


def _final_entries(name: str, history: _History) -> list[RecordEntry]:
    entries: list[RecordEntry] = []
    for index, write in enumerate(history.writes):
        same = _holding(history.entries, write)
        was_complete = any(entry.write and entry.write.complete for entry in same)
        if history.rebuilt and index == len(history.writes) - 1:
            # The last entry replaces the old ones, so that the new ones are all in place by then.
            old, complete = history.entries, True
            unchanged = was_complete and len(old) == 1 and not index
        else:
            old, complete = same, was_complete
            unchanged = bool(same) and not history.rebuilt and set(same).isdisjoint(history.narrowed)
        if write.sensitive or not unchanged:
            replaced = [entry.id for entry in old][:MAX_REPLACED]
            entries.append(RecordEntry.new(name, replace(write, complete=complete), replaced))
    gone = {id_ for entry in entries for id_ in entry.replaces}
    left = (entry for entry in dict.fromkeys(history.narrowed) if entry.id not in gone)
    return entries + [RecordEntry.new(name, entry.write, [entry.id]) for entry in left if entry.write]


def _narrowed(write: Write, columns: Collection[str]) -> Write:
    kept = {name: numbers for name, numbers in write.columns.items() if name == "*" or name in columns}
    if len(kept) == len(write.columns):
        return write
    index = {old: new for new, old in enumerate(sorted({n for numbers in kept.values() for n in numbers}))}
    return replace(
        write,
        origins=tuple(write.origins[number] for number in index),
        columns={name: tuple(index[number] for number in numbers) for name, numbers in kept.items()},
    )


def _holding(entries: list[RecordEntry], write: Write) -> list[RecordEntry]:
    return [entry for entry in entries if entry.write and _partial(entry.write) == write]


def _partial(write: Write) -> Write:
    return replace(write, complete=False)
