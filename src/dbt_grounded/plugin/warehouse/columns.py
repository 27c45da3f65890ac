"""The columns that tables have now."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any

from dbt.adapters.capability import Capability

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.warehouse.schemas import Schemas
from dbt_grounded.project.warehouse import WarehouseError

_DESCRIBED_ALONE = 4
"""A catalog query costs about as much as describing this many tables, and many runs ask about fewer."""
_BULK_SIZE = 100

_LATE_BINDING_VIEWS = ("bigquery", "duckdb")
"""Here a `select *` view serves its inputs' new columns, and its metadata still lists the old ones."""
_NO_BULK = ("bigquery", "duckdb")
"""BigQuery bills a catalog query and DuckDB's binds every view. Describing a table is cheap in both."""


class TableColumns:
    def __init__(self, schemas: Schemas) -> None:
        self._schemas, self._adapter = schemas, schemas.adapter
        self._known: dict[Relation, tuple[str, ...] | None] = {}
        self._fields: dict[Relation, tuple[str, ...]] = {}
        self._expected: dict[Relation, None] = {}
        self._late_views: set[Relation] = set()
        """The views whose columns a write to another table may change."""
        self._lock = threading.Lock()

    def expect(self, relations: Iterable[Relation]) -> None:
        with self._lock:
            self._expected.update(dict.fromkeys(relations))

    def of(self, relation: Relation) -> tuple[str, ...] | None:
        key = relation.folded()
        with self._lock:
            if key not in self._known and self._expected and len(self._known) >= _DESCRIBED_ALONE:
                self._fetch_expected()
            if key not in self._known:
                self._known[key] = self._describe(relation)
            return self._known[key]

    def fields(self, relation: Relation) -> tuple[str, ...]:
        """Only dbt-bigquery and dbt-duckdb describe the fields of a struct."""
        key, named = relation.folded(), self._schemas.find(relation) or self._schemas.named(relation)

        def flattened() -> tuple[str, ...]:
            columns = self._adapter.get_columns_in_relation(named)
            return tuple(leaf.name for column in columns for leaf in column.flatten() if "." in leaf.name)

        with self._lock:
            if key not in self._fields and hasattr(self._adapter.Column, "flatten"):
                self._fields[key] = self._schemas.ask(f"read the fields of {relation}", flattened)
            return self._fields.get(key, ())

    def forget(self, relation: Relation | None = None) -> None:
        """The columns of one table and of the views that may follow it, or those of all."""
        with self._lock:
            if relation:
                for key in (relation.folded(), *self._late_views):
                    self._known.pop(key, None)
                self._late_views.clear()
            else:
                self._known.clear()

    def _describe(self, relation: Relation) -> tuple[str, ...] | None:
        found = self._schemas.find(relation)
        named, purpose = found or self._schemas.named(relation), f"read the columns of {relation}"

        def selected() -> tuple[str, ...]:
            return tuple(self._adapter.execute(f"select * from {named} limit 0", fetch=True)[1].column_names)

        def listed() -> tuple[str, ...] | None:
            return tuple(column.name for column in self._adapter.get_columns_in_relation(named)) or None

        is_duckdb = self._adapter.type() == "duckdb"
        if self._binds_late(named):
            self._late_views.add(relation.folded())
            with suppress(WarehouseError):
                return self._schemas.ask(purpose, selected)
            # A change to its inputs has broken the view, so it serves nothing. DuckDB cannot describe it.
            if is_duckdb:
                return None
        try:
            return self._schemas.ask(purpose, selected if is_duckdb else listed)
        except WarehouseError:
            # A hook or a materialization may have created or dropped it since its schema was listed.
            if found and self._schemas.exists_now(relation):
                raise
            return None

    def _fetch_expected(self) -> None:
        """A table that this misses is described alone, which reports any error."""
        expected, self._expected = [each for each in self._expected if each.folded() not in self._known], {}
        can = (
            self._adapter.supports(Capability.SchemaMetadataByRelations)
            and self._adapter.type() not in _NO_BULK
        )
        by_database: dict[str, dict[tuple[str, str], tuple[Relation, Any]]] = {}
        for relation in expected if can and len(expected) > _DESCRIBED_ALONE else ():
            with suppress(WarehouseError):
                if (found := self._schemas.find(relation)) and not self._binds_late(found):
                    tables = by_database.setdefault(relation.database.lower(), {})
                    tables[found.schema.lower(), found.identifier] = relation, found
        for tables in by_database.values():
            relations = [found for _, found in tables.values()]
            for start in range(0, len(relations), _BULK_SIZE):
                with suppress(WarehouseError):
                    work = partial(self._catalog, relations[start : start + _BULK_SIZE])
                    for name, columns in self._schemas.ask("read the catalog", work).items():
                        if name in tables:
                            self._known[tables[name][0].folded()] = tuple(columns)

    def _catalog(self, relations: list[Any]) -> dict[tuple[str, str], list[str]]:
        """What `dbt docs generate` asks, by schema and table."""
        arguments = {"information_schema": relations[0].information_schema_only(), "relations": relations}
        table = self._adapter.execute_macro("get_catalog_relations", kwargs=arguments)
        names = [name.lower() for name in table.column_names]
        schema, name, index, column = map(
            names.index, ("table_schema", "table_name", "column_index", "column_name")
        )
        columns: dict[tuple[str, str], list[str]] = {}
        for row in sorted((row.values() for row in table.rows), key=lambda row: int(row[index])):
            columns.setdefault((row[schema].lower(), row[name]), []).append(row[column])
        return columns

    def _binds_late(self, relation: Any) -> bool:
        return bool(relation.is_view) and self._adapter.type() in _LATE_BINDING_VIEWS
