"""The warehouse's columns as `dbt docs generate` last saw them, for commands that have no connection."""

from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from dbt_grounded.common.names import Relation
from dbt_grounded.project.warehouse import Warehouse, WarehouseError


class _Name(Struct, gc=False):
    schema: str
    name: str
    database: str | None = None


class _Column(Struct, gc=False):
    name: str
    index: int


class _Table(Struct, gc=False):
    metadata: _Name
    columns: dict[str, _Column]


class _File(Struct):
    nodes: dict[str, _Table] = {}
    sources: dict[str, _Table] = {}


class CatalogJson(Warehouse):
    def __init__(self, file: Path) -> None:
        self._file = file

    def columns(self, relation: Relation) -> tuple[str, ...] | None:
        table = self._tables.get(relation.folded())
        if table is None:
            return None
        names = [each.name for each in sorted(table.columns.values(), key=lambda column: column.index)]
        # BigQuery also lists the fields of a struct.
        return tuple(name for name in names if name.partition(".")[0] not in table.columns or "." not in name)

    def fields(self, relation: Relation) -> tuple[str, ...]:
        table = self._tables.get(relation.folded())
        return tuple(name for name in (table.columns if table else ()) if "." in name)

    @cached_property
    def _tables(self) -> dict[Relation, _Table]:
        if not self._file.is_file():
            return {}
        try:
            # A DataHub file of the same name is an array.
            file = msgspec.json.decode(self._file.read_text("utf-8-sig"), type=_File | list[msgspec.Raw])
        except (ValueError, OSError) as error:
            raise WarehouseError(f"{self._file} cannot be read ({error}). Run `dbt docs generate`.") from None
        tables = (*file.nodes.values(), *file.sources.values()) if isinstance(file, _File) else ()
        return {
            Relation(t.metadata.database or "", t.metadata.schema, t.metadata.name).folded(): t
            for t in tables
        }
