"""Writes the tables and views of a DuckDB file as a catalog in DataHub's file format.

python benchmarks/warehouse_catalog.py shop.duckdb --output catalog.json --pii '*.email' --pii '*.phone*'
"""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import click
import duckdb
from duckdb.sqltypes import DuckDBPyType

PLATFORM = "urn:li:dataPlatform:duckdb"
PII = "urn:li:tag:pii"
KINDS = {
    "BooleanType": ("boolean",),
    "NumberType": ("int", "integer", "float", "double", "decimal"),
    "DateType": ("date",),
    "TimeType": ("time", "time zone", "timestamp", "_s", "_ms", "_ns"),
    "BytesType": ("blob",),
    "ArrayType": ("list", "array"),
    "RecordType": ("struct",),
    "MapType": ("map",),
}
"""DataHub's kinds of field, by how DuckDB's type names end. The rest are strings."""

Tables = dict[tuple[str, str, str], dict[str, DuckDBPyType]]


def read_tables(database: Path) -> Tables:
    """The columns of each table and view, in order."""
    tables: Tables = {}
    with duckdb.connect(database, read_only=True) as connection:
        columns = connection.execute(
            "select database_name, schema_name, table_name, column_name, data_type from duckdb_columns()"
            " where not internal order by database_name, schema_name, table_name, column_index"
        ).fetchall()
        types = {name: connection.sqltype(name) for name in {column[-1] for column in columns}}
    for catalog, schema, table, column, type_name in columns:
        tables.setdefault((catalog, schema, table), {})[column] = types[type_name]
    return tables


def field_paths(path: str, type_: DuckDBPyType) -> Iterator[tuple[str, DuckDBPyType]]:
    """A column, then the members of its struct or of its array's elements."""
    yield path, type_
    while type_.id in KINDS["ArrayType"]:
        type_ = type_.children[0][1]
    if type_.id == "struct":
        for name, member in type_.children:
            yield from field_paths(f"{path}.{name}", member)


def schema_field(path: str, type_: DuckDBPyType, personal: bool) -> dict[str, Any]:
    kind = next((kind for kind, endings in KINDS.items() if type_.id.endswith(endings)), "StringType")
    field = {
        "fieldPath": path,
        "nativeDataType": str(type_),
        "type": {"type": {f"com.linkedin.schema.{kind}": {}}},
    }
    return field | {"globalTags": {"tags": [{"tag": PII}]}} if personal else field


def proposal(urn: str, aspect_name: str, aspect: dict[str, Any]) -> dict[str, Any]:
    return {
        "entityType": urn.split(":")[2],
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": aspect_name,
        "aspect": {"json": aspect},
    }


def proposals(tables: Tables, pii: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    yield proposal(PII, "tagProperties", {"name": "pii"})
    for relation, columns in tables.items():
        name = ".".join(relation)
        fields = [
            schema_field(path, type_, any(fnmatchcase(f"{name}.{path}".lower(), p.lower()) for p in pii))
            for column in columns.items()
            for path, type_ in field_paths(*column)
        ]
        schema = {
            "schemaName": name,
            "platform": PLATFORM,
            "version": 0,
            "hash": "",
            "platformSchema": {"com.linkedin.schema.OtherSchema": {"rawSchema": ""}},
            "fields": fields,
        }
        yield proposal(f"urn:li:dataset:({PLATFORM},{name},PROD)", "schemaMetadata", schema)


@click.command(help=__doc__)
@click.argument("database", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--output", type=click.Path(dir_okay=False, path_type=Path), default="catalog.json")
@click.option("--pii", multiple=True, metavar="GLOB", help="Tag each database.schema.table.field it matches.")
def main(database: Path, output: Path, pii: tuple[str, ...]) -> None:
    tables = read_tables(database)
    output.write_text(json.dumps(list(proposals(tables, pii))), encoding="utf-8")
    click.echo(f"{output}: {len(tables)} datasets, {sum(map(len, tables.values()))} columns")


if __name__ == "__main__":
    main()
