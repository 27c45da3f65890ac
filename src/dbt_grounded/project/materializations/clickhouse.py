"""ClickHouse's materializations that read or write another table than their body says."""

import re

from msgspec.structs import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.project.materializations.model import MaterializedModel
from dbt_grounded.project.model import Compiled

TARGET_MACRO = "materialization_target_table"

# dbt-clickhouse finds both with these patterns.
_TARGET = re.compile(rf"--\s*{TARGET_MACRO}:\s*(.+?)\s*$", re.MULTILINE)
_VIEW = re.compile(r"--\s?([^:\s]+):begin(.*)--\s?\1:end", re.DOTALL)

_COMPUTED_FIELD = re.compile(
    r"\bexpression\s+(.+?)(\s+(hierarchical|injective|is_object_id))*\s*$", re.IGNORECASE
)
_ENGINE = re.compile(r"\s*(\w+)\s*\((.*)\)", re.DOTALL)
_PROXY_ENGINES = {"Distributed": slice(1, 3), "Buffer": slice(2), "Alias": slice(2), "Dictionary": slice(1)}
"""Engines that stand for another table, with the arguments that name it."""


def table(compiled: Compiled, model: MaterializedModel) -> Compiled:
    """With a proxy engine, the model serves another table's rows, and its own are inserted there."""
    engine = _ENGINE.match(str(model.option("engine") or ""))
    if engine and engine[1] == "Merge":
        reason = "its `Merge` engine reads every table that matches a pattern"
        return replace(compiled, unread=(*compiled.unread, reason))
    if not engine or engine[1] not in _PROXY_ENGINES:
        return compiled
    *database, name = (
        each.strip(" \n'\"`") for each in engine[2].split(",")[_PROXY_ENGINES[engine[1]]] or [""]
    )
    other = _qualified(name, "" if database in ([], ["currentDatabase()"]) else database[0], model)
    return replace(_also_inserted(compiled, other), queries=(*compiled.queries, f"select * from {other}"))


def materialized_view(compiled: Compiled, model: MaterializedModel) -> Compiled:
    """Each marked part of the body is a view of its own. A comment may name the table that they fill."""
    body = compiled.queries[0]
    if target := _TARGET.search(body):
        schema, name = (part.strip("`'\"") for part in target[1].split("."))
        return replace(_also_inserted(compiled, target[1]), feeds=Relation("", schema, name))
    return table(replace(compiled, queries=(body, *(view for _, view in _VIEW.findall(body)))), model)


def dictionary(compiled: Compiled, model: MaterializedModel) -> Compiled:
    """The body is ignored when the config names a table or a URL."""
    if model.option("source_type") == "http":
        return replace(compiled, queries=())
    if model.option("table") is None:
        return compiled
    fields = ", ".join(
        f"{computed[1]} as {name}" if (computed := _COMPUTED_FIELD.search(kind)) else name
        for name, kind in model.option("fields")
    )
    database = (model.option("connection_overrides") or {}).get("database")
    return replace(
        compiled, queries=(f"select {fields} from {_qualified(model.option('table'), database, model)}",)
    )


def _also_inserted(compiled: Compiled, target: str) -> Compiled:
    inserts = (f"insert into {target} by name\n{query}" for query in compiled.queries)
    return replace(compiled, after=(*inserts, *compiled.after))


def _qualified(name: str, database: str | None, model: MaterializedModel) -> str:
    if not database:
        database, _, name = name.rpartition(".")
    return f"`{database or model.schema}`.`{name}`"
