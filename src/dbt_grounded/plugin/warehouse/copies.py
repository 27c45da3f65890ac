"""Keeps what hooks, macros and tests put into tables and views that are not a node's own."""

import threading
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.warehouse.record import SchemaRecord
from dbt_grounded.plugin.warehouse.record_table import RecordTable
from dbt_grounded.plugin.warehouse.schemas import Schemas, schema_of
from dbt_grounded.project.warehouse import WarehouseError, Write


class Copies:
    """`own` are the tables of the project's nodes, in lower case."""

    def __init__(self, schemas: Schemas, own: Collection[Relation], warn: Callable[[str], None]) -> None:
        self._schemas, self._own, self._warn = schemas, own, warn
        self._writes: dict[Relation, list[Write]] = {}
        self._spellings: dict[Relation, Relation] = {}
        self._records: dict[Relation, SchemaRecord] = {}
        self._lock = threading.Lock()

    def of(self, relation: Relation) -> list[Write]:
        return self._writes.get(relation.folded(), [])

    def note(self, copies: Mapping[Relation, Write]) -> None:
        """Call this before the statements are sent. Their schema may not exist until they have run."""
        for relation, write in copies.items():
            with suppress(WarehouseError), self._lock:
                if relation.schema and write not in (known := self._writes.setdefault(relation.folded(), [])):
                    known.append(write)
                    self._spellings.setdefault(relation.folded(), relation)
                    self._schemas.find(relation)

    def views(self) -> Iterator[tuple[Relation, Write]]:
        return (
            (self._spellings[key], each)
            for key, writes in self._writes.items()
            for each in writes
            if each.sql
        )

    def record_of(self, relation: Relation) -> SchemaRecord:
        """The record is read again, since the nodes' writes have been saved by now."""
        if schema_of(relation) not in self._records:
            self._records[schema_of(relation)] = SchemaRecord(
                RecordTable(self._schemas, relation), self._warn
            )
        return self._records[schema_of(relation)]

    def save(self, succeeded: Collection[str]) -> None:
        """`succeeded` are the ids of the senders whose statements all ran."""
        for key, relation in self._spellings.items():
            try:
                record = self.record_of(relation)
            except WarehouseError as error:
                self._warn(f"{error}. What this run copied to {relation} is NOT RECORDED for later builds.")
                continue
            writes = self._writes[key]
            for write in writes:
                record.begin(relation.name, write)
            is_replaced = any(write.complete and write.node in succeeded for write in writes)
            if key not in self._own and (is_replaced or not self._schemas.find(relation)):
                record.rebuilt(relation.name)
        for record in self._records.values():
            record.save()
