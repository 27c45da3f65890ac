"""Parses one of dbt's YAML files into an entry for each model, seed, snapshot and source table."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
import yaml

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import ManifestColumn
from dbt_grounded.project.relationships import tested_column

Properties = dict[str, Any]

_KINDS = {"models": "model", "seeds": "seed", "snapshots": "snapshot"}
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_HARMLESS = {
    *("name", "description", "columns", "tests", "data_tests", "tags", "meta", "docs", "constraints"),
    *("contract", "persist_docs", "deprecation_date", "unique_key", "on_schema_change", "column_types"),
    *("partition_by", "cluster_by", "indexes", "labels", "incremental_strategy", "event_time", "time_spine"),
    *("loader", "freshness", "loaded_at_field", "loaded_at_query", "quoting", "sort", "dist", "transient"),
}
"""Properties and configs that are applied here or cannot change a verdict. Any other needs dbt."""
_SOURCE_NAMING = {"database", "schema", "identifier"}


def parse(content: bytes, file: str) -> dict[tuple[str, str], Properties]:
    """By kind and name. A source table is named `source.table`, and inherits its source's properties."""
    try:
        document = yaml.load(as_text(content, file), _LOADER) or {}
        sections = {key: document.get(key) or [] for key in (*_KINDS, "sources")}
        entries = {(kind, each["name"]): each for key, kind in _KINDS.items() for each in sections[key]}
        for source in sections["sources"]:
            shared = {key: value for key, value in source.items() if key not in ("tables", "description")}
            for table in source.get("tables") or ():
                config = (source.get("config") or {}) | (table.get("config") or {})
                entry = {"schema": source["name"], **shared, **table, "config": config}
                entries["source", f"{source['name']}.{table['name']}"] = entry
    except yaml.YAMLError as error:
        raise GroundedError(" ".join(str(error).replace('in "<unicode string>", ', "at ").split())) from None
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise GroundedError("each section must be a list of entries that have a `name`") from None
    return entries


def columns_of(entry: Properties) -> dict[str, ManifestColumn]:
    try:
        columns = msgspec.convert(entry.get("columns") or [], list[ManifestColumn], strict=False)
    except msgspec.ValidationError as error:
        raise GroundedError(f"the columns of `{entry['name']}` are not valid: {error}") from None
    return {column.name: column for column in columns}


def tags_of(entry: Properties) -> list[str]:
    given = (holder.get("tags") or [] for holder in (entry, _mapping(entry.get("config"))))
    return [str(tag) for tags in given for tag in (tags if isinstance(tags, list) else [tags])]


def tests_of(entry: Properties) -> Iterator[tuple[str, str, Properties]]:
    """Each enabled test on a column: the column in lower case, the test's name and its arguments."""
    holders = [(None, entry), *((each.get("name"), each) for each in entry.get("columns") or ())]
    for column, holder in holders:
        for test in holder.get("data_tests") or holder.get("tests") or ():
            if isinstance(test, dict) and test:
                name, given = (test["test_name"], test) if "test_name" in test else next(iter(test.items()))
            else:
                name, given = test, {}
            given = given if isinstance(given, dict) else {}
            arguments = _mapping(given.get("config")) | given | _mapping(given.get("arguments"))
            if (tested := tested_column(column or arguments.get("column_name"))) and arguments.get(
                "enabled", True
            ):
                yield tested, str(name).rpartition(".")[2], arguments


def needs_dbt(kind: str, old: Properties, new: Properties) -> str:
    """The name of a changed property that only dbt can apply, if there is one."""
    before, after = _settings(kind, old), _settings(kind, new)
    changed = sorted(key for key in before.keys() | after.keys() if before.get(key) != after.get(key))
    if changed:
        return changed[0]
    labels = [[_labels(column) for column in entry.get("columns") or ()] for entry in (old, new)]
    return "columns" if any(re.search(r"\{[{%]", each) for each in {*labels[0]} ^ {*labels[1]}) else ""


def _settings(kind: str, entry: Properties) -> Properties:
    given = entry | _mapping(entry.get("config"))
    if given.get("materialized") in ("view", "table"):
        del given["materialized"]
    applied = {"config", *_HARMLESS, *(_SOURCE_NAMING if kind == "source" else ())}
    settings = {str(key): value for key, value in given.items() if key not in applied}
    # dbt-duckdb reads such a source from a file.
    return settings | {
        "external_location": _mapping(given.get("meta")).get("external_location")
        or settings.get("external_location")
    }


def _labels(column: Properties) -> str:
    config = _mapping(column.get("config"))
    holders = (each.get(key) for each in (column, config) for key in ("name", "tags", "meta", "policy_tags"))
    return " ".join(map(str, holders))


def _mapping(value: object) -> Properties:
    return value if isinstance(value, dict) else {}
