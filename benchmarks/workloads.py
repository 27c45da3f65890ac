"""SQL to measure on, with the right answers: a compiled project, labelled cases, or made-up large models."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb
from warehouse_catalog import field_paths

from dbt_grounded.common.names import FieldPath, Relation


class Model(NamedTuple):
    """A valid query."""

    name: str
    sql: str
    columns: list[str]
    leaks: dict[str, set[FieldPath]] | None = None
    """The personal columns that reach each output, where that is known."""


class Workload(NamedTuple):
    name: str
    models: list[Model]
    tables: dict[Relation, dict[str, str]]
    """The type of each column and nested field, by its dotted path. All names are in lower case."""
    dialect: str = "duckdb"
    database: str = "db"
    schema: str = "main"
    personal: frozenset[FieldPath] = frozenset()
    """Each starts with its table's name."""


def compiled_project(folder: Path) -> Workload:
    """The SQL models that the warehouse built, from target/manifest.json and catalog.json."""
    manifest = json.loads((folder / "target" / "manifest.json").read_bytes())
    tables = {}
    for proposal in json.loads((folder / "catalog.json").read_bytes()):
        if proposal["aspectName"] == "schemaMetadata":
            schema = proposal["aspect"]["json"]
            tables[Relation(*schema["schemaName"].lower().split(".", 2))] = {
                field["fieldPath"].lower(): field["nativeDataType"] for field in schema["fields"]
            }
    models, database = [], ""
    for node in manifest["nodes"].values():
        if node["resource_type"] != "model" or node["language"] != "sql":
            continue
        relation = Relation(node["database"], node["schema"], node["alias"]).folded()
        if relation in tables and node["config"]["materialized"] != "ephemeral":
            columns = [path for path in tables[relation] if "." not in path]
            models.append(Model(node["name"], node["compiled_code"], columns))
            database = relation.database
    return Workload(folder.resolve().name, models, tables, manifest["metadata"]["adapter_type"], database)


def labelled_cases(folder: Path) -> Workload:
    """The DuckDB cases of the pii-flow data set."""
    schema = json.loads((folder / "schema.json").read_bytes())
    tables = {
        Relation("db", "main", table): {
            path: str(type_)
            for column, type_name in columns.items()
            for path, type_ in field_paths(column, duckdb.sqltype(type_name))
        }
        for table, columns in schema["tables"].items()
    }
    models = []
    for case in map(json.loads, (folder / "cases.jsonl").read_bytes().splitlines()):
        leaks = {name.lower(): _paths(origins) for name, origins in case["leaks"].items()}
        models.append(Model(case["id"], case["sql"], [name.lower() for name in case["columns"]], leaks))
    return Workload(folder.name, models, tables, personal=frozenset(_paths(schema["pii"])))


def _paths(names: list[str]) -> set[FieldPath]:
    return {tuple(name.split(".")) for name in names}


def _made_up(name: str, sql: str, columns: list[str]) -> Workload:
    source = {Relation("db", "main", "source"): dict.fromkeys(columns, "INTEGER")}
    return Workload(name, [Model(name, sql, columns)], source)


def _chain(steps: list[str]) -> str:
    """CTEs that each read the one before."""
    ctes = (f"s{number + 1} as (select {items} from s{number})" for number, items in enumerate(steps))
    return f"with s0 as (select * from source),\n{', '.join(ctes)}\nselect * from s{len(steps)}"


def wide(size: int) -> Workload:
    """200 CTEs. Most pass every column on with a star, and every tenth spells them all out."""
    columns = [f"c{number}" for number in range(size)]
    spelt_out = ", ".join(f"{column} + 1 as {column}" for column in columns)
    sql = _chain(["*" if step % 10 else spelt_out for step in range(199)])
    return _made_up(f"{size:,} columns, 200 CTEs", sql, columns)


def unions(size: int) -> Workload:
    branches = (f"select a, b + {number} as b, c from source where a = {number}" for number in range(size))
    return _made_up(f"{size:,} unions", "\nunion all ".join(branches), ["a", "b", "c"])


def ctes(size: int) -> Workload:
    return _made_up(f"{size:,} CTEs", _chain(["a, a + b as b, coalesce(c, 0) as c"] * size), ["a", "b", "c"])


LARGE: dict[Callable[[int], Workload], int] = {wide: 2000, unions: 1000, ctes: 500}
"""Sizes that count as ordinary."""
