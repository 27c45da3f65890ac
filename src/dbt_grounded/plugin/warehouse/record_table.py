"""Reads and writes the table `grounded_record` of one schema."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeVar

import agate  # type: ignore[import-untyped]

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.warehouse.entries import COLUMNS, MAX_TEXT, RecordEntry, entries_in, is_id, literal
from dbt_grounded.plugin.warehouse.schemas import Schemas
from dbt_grounded.project.warehouse import WarehouseError

NAME = "grounded_record"
_MAX_STATEMENT = 200_000
"""ClickHouse has the lowest limit, 256 KiB."""

Result = TypeVar("Result")


class RecordTable:
    """Every method raises `WarehouseError` if it fails twice."""

    def __init__(self, schemas: Schemas, neighbour: Relation) -> None:
        self.relation = neighbour._replace(name=NAME)
        self._schemas, self._adapter = schemas, schemas.adapter
        self._found = schemas.find(self.relation)

    def read(self) -> list[RecordEntry]:
        def select() -> list[RecordEntry]:
            table = self._adapter.execute(f"select {', '.join(COLUMNS)} from {self._found}", fetch=True)[1]
            return list(entries_in(row.values() for row in table.rows))

        return self._twice("read", select) if self._found else []

    def insert(self, entries: Iterable[RecordEntry]) -> None:
        rows = [f"({', '.join(map(literal, row))})" for entry in entries for row in entry.rows()]
        if rows and not self._found:
            self._found = self._twice("create", self._create)
        for values in _joined(rows):
            self._send("write to", f"insert into {self._found} ({', '.join(COLUMNS)}) values {values}")

    def delete(self, groups: Iterable[Sequence[str]]) -> None:
        """The ids of one group are deleted by one statement."""
        lists = [", ".join(literal(id_) for id_ in ids if is_id(id_)) for ids in groups]
        for ids in _joined(list(filter(None, lists))):
            self._send("delete from", f"delete from {self._found} where write_id in ({ids})")

    def _create(self) -> Any:
        relation = self._schemas.named(self.relation).incorporate(type="table")
        sample = agate.Table([["x" * MAX_TEXT]], ["text"], [agate.Text()])
        types = {str: self._adapter.convert_text_type(sample, 0), int: "int"}
        columns = ", ".join(f"{name} {types[kind]}" for name, kind in COLUMNS.items())
        cluster, engine = _clickhouse_clauses(self._adapter, relation)
        self._commit(f"create table if not exists {relation}{cluster} ({columns}){engine}")
        return relation

    def _send(self, action: str, sql: str) -> None:
        self._twice(action, lambda: self._commit(sql))

    def _commit(self, sql: str) -> None:
        self._adapter.execute(sql, auto_begin=True)
        self._adapter.commit_if_has_connection()

    def _twice(self, action: str, work: Callable[[], Result]) -> Result:
        """The first try may collide with another run. Every statement here is safe to repeat."""
        try:
            return self._schemas.ask(f"{action} {self.relation}", work)
        except WarehouseError:
            return self._schemas.ask(f"{action} {self.relation}", work)


def _clickhouse_clauses(adapter: Any, relation: Any) -> tuple[str, str]:
    if adapter.type() != "clickhouse":
        return "", ""
    if relation.should_on_cluster:
        return (
            f" on cluster {adapter.get_clickhouse_cluster_name()}",
            " engine = ReplicatedMergeTree order by write_id",
        )
    return "", " engine = MergeTree order by write_id"


def _joined(items: list[str]) -> Iterator[str]:
    """The items with commas between them, in as few texts as the limit on a statement allows."""
    batch: list[str] = []
    size = 0
    for item in items:
        if batch and size + len(item) > _MAX_STATEMENT:
            yield ", ".join(batch)
            batch, size = [], 0
        batch.append(item)
        size += len(item) + 2
    if batch:
        yield ", ".join(batch)
