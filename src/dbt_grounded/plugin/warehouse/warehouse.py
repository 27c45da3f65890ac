"""The `Warehouse` of a dbt run."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, Literal

from dbt.adapters.factory import get_adapter
from msgspec.structs import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.plugin.warehouse.columns import TableColumns
from dbt_grounded.plugin.warehouse.copies import Copies
from dbt_grounded.plugin.warehouse.grants import ADAPTERS_WITH_GRANTS, grantees
from dbt_grounded.plugin.warehouse.record import SchemaRecord
from dbt_grounded.plugin.warehouse.record_table import NAME, RecordTable
from dbt_grounded.plugin.warehouse.schemas import Schemas, schema_of
from dbt_grounded.project.model import Node
from dbt_grounded.project.warehouse import Warehouse, WarehouseError, Write

Kind = Literal["table", "view"]

_VIEWS = (
    "view",
    "materialized_view",
    "dynamic_table",
    "streaming_table",
    "metric_view",
    "dictionary",
    "interactive_table",
)
"""Relation types, and materializations of the same names, that follow their inputs without a build."""
_FIXED_COLUMNS = ("bigquery", "duckdb", "postgres", "redshift", "snowflake")
"""Here a table gains columns only through `on_schema_change`. Other warehouses may evolve its schema."""
_TABLE_KINDS = ("model", "snapshot", "seed")


class AdapterWarehouse(Warehouse):
    """`building` are the ids of the nodes that the run will write."""

    connected = True

    def __init__(
        self,
        config: Any,
        manifest: Any,
        connection: SideConnection,
        nodes: Mapping[str, Node],
        building: Collection[str] = (),
    ) -> None:
        self.notices: list[str] = []
        self.built: set[str] = set()
        """The ids of the nodes whose writes have succeeded."""
        self._manifest, self._flags = manifest, config.args
        tables = [node for node in nodes.values() if node.kind in _TABLE_KINDS and not node.ephemeral]
        sources = [node for node in nodes.values() if node.kind == "source"]
        self._target = f"schemas of {config.project_name} in {config.credentials.schema}"
        self._building = {node.id for node in tables if node.id in building}
        self._files = {node.relation.folded() for node in sources if node.location}
        self._own = {node.relation.folded() for node in tables}
        self._own_schemas = {schema_of(node.relation): node.relation for node in tables}
        entries = ((node.relation, manifest.expect(node.id)) for node in (*tables, *sources))
        self._schemas = Schemas(get_adapter(config), connection, entries)
        self._columns = TableColumns(self._schemas)
        self._records: dict[Relation, SchemaRecord] = {}
        self._written: dict[Relation, Kind | None] = {}
        """Each table that the run has begun to write, with its kind once a write has succeeded."""
        self.copies = Copies(self._schemas, self._own, self._notice)
        self.has_grants = self._schemas.adapter.type() in ADAPTERS_WITH_GRANTS
        self._grantees: dict[Relation, tuple[str, ...]] = {}
        self._writing: dict[str, Write] = {}
        self._views: dict[Relation, Sequence[Write]] | None = None
        self._lock = threading.RLock()

    def expect(self, relations: Iterable[Relation]) -> None:
        self._columns.expect(each for each in relations if each.folded() not in self._files)

    def columns(self, relation: Relation) -> tuple[str, ...] | None:
        key = relation.folded()
        is_unbuilt = key in self._own and key not in self._written and not self._schemas.find(relation)
        return None if is_unbuilt or key in self._files or not key.schema else self._columns.of(relation)

    def columns_after(self, node: Node, selected: Sequence[str]) -> tuple[str, ...] | None:
        if node.id not in self._building or node.relation.folded() in self._written:
            return None
        kept = () if self.replaces(node) else self.columns(node.relation) or ()
        on_schema_change = self._on_schema_change(node)
        if kept and on_schema_change in ("ignore", "fail") and self._schemas.adapter.type() in _FIXED_COLUMNS:
            return kept
        if on_schema_change == "sync_all_columns":
            kept = tuple(name for name in kept if name.lower() in map(str.lower, selected))
        return (*kept, *(name for name in selected if name.lower() not in map(str.lower, kept)))

    def fields(self, relation: Relation) -> tuple[str, ...]:
        return self._columns.fields(relation) if self.columns(relation) else ()

    def kind(self, relation: Relation) -> Kind | None:
        if relation.folded() in self._files:
            return None
        found = self._schemas.find(relation)
        return self._written.get(relation.folded()) or (_kind_of(found) if found else None)

    def builds(self, node: Node) -> bool:
        return node.id in self._building

    def is_bypassed(self, node: Node) -> bool:
        favors_state = all(getattr(self._flags, name, False) for name in ("DEFER", "FAVOR_STATE"))
        return favors_state and bool(node.production) and node.id not in self._building

    def replaces(self, node: Node) -> bool:
        if node.id not in self._building:
            return False
        entry = self._manifest.expect(node.id)
        # dbt-trino can be told to leave an existing table as it is.
        is_skipped = node.materialized == "table" and entry.config.get("on_table_exists") == "skip"
        existing = self._schemas.find(node.relation)
        if not existing or (node.materialized == "incremental" and existing.is_view):
            return True
        if not (node.accumulates or is_skipped or _feeding_views(existing)):
            return True
        if node.kind == "snapshot" or is_skipped or getattr(entry, "previous_batch_results", None):
            return False
        configured = entry.config.full_refresh
        return bool(getattr(self._flags, "FULL_REFRESH", False) if configured is None else configured)

    def record(self, relation: Relation) -> Sequence[Write]:
        if relation.folded() in self._files:
            return ()
        try:
            existed = bool(self._schemas.find(relation))
        except WarehouseError as error:
            if schema_of(relation) in self._own_schemas:
                raise
            self._notice(f"{error}. What earlier builds left in that schema's tables is NOT CHECKED.")
            return ()
        copies = [replace(each, complete=False) for each in self.copies.of(relation)]
        if not existed and relation.folded() not in self._written:
            return copies
        return [*self._record_of(relation).of(relation.name, existed), *copies]

    def views(self) -> Mapping[Relation, Sequence[Write]]:
        """The mapping is never changed: a write that affects it makes a new one."""
        with self._lock:
            if self._views is None:
                views = (
                    schema._replace(name=name)
                    for schema in (*self._own_schemas.values(), *self._former_schemas())
                    for name, found in self._schemas.listing(schema).items()
                    if _kind_of(found[0]) == "view"
                )
                self._views = self._with_views({}, [*views, *self._written])
            return self._views

    def grantees(self, relation: Relation) -> tuple[str, ...]:
        key = relation.folded()
        if self.has_grants and key not in self._grantees and (found := self._schemas.find(relation)):
            try:
                self._grantees[key] = grantees(self._schemas, found)
            except WarehouseError as error:
                self._notice(f"{error}. Who can already read it is NOT CHECKED.")
        return self._grantees.get(key, ())

    def keeps_grants(self, node: Node) -> bool:
        config = self._manifest.expect(node.id).config
        if config.get("grants"):  # dbt revokes all that are not listed.
            return False
        # dbt empties a seed's table, and Databricks replaces a table in place.
        is_in_place = node.kind == "seed" or self._schemas.adapter.type() == "databricks"
        return is_in_place or bool(config.get("copy_grants")) or not self.replaces(node)

    def begin_write(self, node: Node, write: Write) -> None:
        """Call this before the node's table is written. It returns once what is sensitive is on record."""
        self._record_of(node.relation).begin(node.relation.name, write)
        with self._lock:
            self._writing[node.id] = write
            self._written.setdefault(node.relation.folded(), None)

    def end_write(self, node: Node, *, succeeded: bool, first_batch: bool) -> None:
        """Call this after a node or a batch has run. One that failed may still have changed the table."""
        key, write = node.relation.folded(), self._writing.get(node.id)
        if not write:
            return
        with self._lock:
            if succeeded:
                self.built.add(node.id)
                self._written[key] = "view" if write.sql else _kind(node.materialized)
            if succeeded and write.complete and first_batch:
                self._record_of(key).rebuilt(key.name)
            if self._views is not None and (key in self._views or self._written[key] == "view"):
                self._views = self._with_views(self._views, [key])
        self._columns.forget(key)
        if not (succeeded and write.complete):
            self._forget_missing_columns(node.relation)

    def kept_sensitive_rows(self, node: Node) -> bool:
        """Whether a write has failed to remove other sensitive data, which readers are judged without."""
        write = self._writing.get(node.id)
        if not write or not (write.complete or self._on_schema_change(node) == "sync_all_columns"):
            return False
        earlier = (replace(old, complete=write.complete) for old in self.record(node.relation))
        return any(old.sensitive and old != write for old in earlier)

    def save_copies(self, succeeded: Collection[str]) -> None:
        """Call this after the last hook, with the ids of the nodes, hooks and operations that succeeded."""
        for view, write in self.copies.views():
            for read in write.reads if schema_of(view) not in self._own_schemas else ():
                with suppress(WarehouseError):
                    if read in self._own and (read in self._written or self._schemas.find(read)):
                        self._note_schemas(self.copies.record_of(self._own_schemas[schema_of(read)]), [view])
        self.copies.save(succeeded)

    def drop_view(self, relation: Relation) -> None:
        """Drop a view that would otherwise go on serving sensitive data, and say so."""
        adapter = self._schemas.adapter
        problem = f"The view {relation} was not rebuilt, and its old definition"

        def drop() -> None:
            adapter.connections.begin()
            adapter.drop_relation(self._schemas.find(relation))
            adapter.commit_if_has_connection()

        try:
            self._schemas.ask("drop it", drop)
            self._notice(f"{problem} served sensitive data that this run wrote, so the gate dropped it.")
        except WarehouseError as error:
            self._notice(f"{problem} SERVES SENSITIVE DATA that this run wrote. {error}")

    def forget_columns(self) -> None:
        self._columns.forget()

    def save(self) -> None:
        """Call this when all writes have ended."""
        if len(self._own_schemas) > 1:
            self._note_schemas_with_views()
        for record in self._records.values():
            record.save()

    def _on_schema_change(self, node: Node) -> str:
        """Empty unless the setting alone decides the table's columns. A hook may alter them too."""
        if node.materialized != "incremental" or node.has_hooks:
            return ""
        return str(self._manifest.expect(node.id).config.get("on_schema_change") or "ignore")

    def _forget_missing_columns(self, relation: Relation) -> None:
        """`on_schema_change` may have dropped a column, or ignored a new one."""
        with suppress(WarehouseError):
            has_changed = len({frozenset(write.columns) for write in self.record(relation)}) > 1
            if has_changed and self.kind(relation) == "table" and (names := self.columns(relation)):
                self._record_of(relation).keep_columns(relation.name, {name.lower() for name in names})

    def _note_schemas_with_views(self) -> None:
        """Each schema names the others that have views, to find them after the project leaves one."""
        views = [self._own_schemas[schema_of(name)] for name, kind in self._written.items() if kind == "view"]
        for schema in {schema_of(name) for name, kind in self._written.items() if kind}:
            with suppress(WarehouseError):
                self._note_schemas(
                    self._records[schema], [each for each in views if schema_of(each) != schema]
                )

    def _note_schemas(self, record: SchemaRecord, views: Iterable[Relation]) -> None:
        noted = self._noted_schemas(record)
        if new := {each._replace(name="") for each in views if schema_of(each) not in noted}:
            record.begin(NAME, Write(node=self._target, reads=tuple(sorted(new))))

    def _former_schemas(self) -> Iterator[Relation]:
        """Those in which this target has views, and builds no model now. Its other schemas name them."""
        noted: dict[Relation, Relation] = {}
        for neighbour in self._own_schemas.values():
            noted |= self._noted_schemas(self._record_of(neighbour))
        for key, schema in noted.items():
            with suppress(WarehouseError):  # It may have been dropped.
                if key not in self._own_schemas and self._schemas.listing(schema):
                    yield schema

    def _noted_schemas(self, record: SchemaRecord) -> dict[Relation, Relation]:
        writes = record.of(NAME, existed=True)
        return {
            schema_of(each): each for write in writes if write.node == self._target for each in write.reads
        }

    def _notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)

    def _record_of(self, relation: Relation) -> SchemaRecord:
        schema = schema_of(relation)
        with self._lock:
            if schema not in self._records:
                self._records[schema] = SchemaRecord(RecordTable(self._schemas, relation), self._notice)
            return self._records[schema]

    def _with_views(
        self, views: Mapping[Relation, Sequence[Write]], changed: Iterable[Relation]
    ) -> dict[Relation, Sequence[Write]]:
        updated = dict(views)
        for relation in changed:
            updated.pop(relation.folded(), None)
            if self.kind(relation) == "view" and (writes := self.record(relation)):
                updated[relation.folded()] = writes
        return updated


def _feeding_views(relation: Any) -> list[str]:
    """ClickHouse's materialized views that insert into the table. dbt keeps such a table's rows."""
    return [view["name"] for view in getattr(relation, "mvs_pointing_to_it", ())]


def _kind_of(relation: Any) -> Kind:
    """dbt-clickhouse builds a materialized view as a table, fed by views that are named after it."""
    has_own_view = any(name.startswith(f"{relation.identifier}_") for name in _feeding_views(relation))
    return "view" if has_own_view else _kind(relation.type)


def _kind(type_: object) -> Kind:
    return "view" if type_ in _VIEWS else "table"
