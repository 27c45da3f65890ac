"""Turns the YAML of a Databricks metric view into a query with the same columns and inputs."""

import re
from collections.abc import Iterator
from typing import Any

import yaml
from msgspec.structs import replace

from dbt_grounded.project.materializations.model import MaterializedModel
from dbt_grounded.project.model import Compiled

# YAML forbids a backtick at the start of a value, so dbt-databricks quotes these first.
_QUOTED_SOURCE = re.compile(r"^( *(?:- +)?source *: +)(`[^`\n]+`(?:\.`[^`\n]+`)*)", re.MULTILINE)
_IS_QUERY = re.compile(r"\s*\(*\s*(select|with|from|values|--|/\*)(?!\w|\.)", re.IGNORECASE)
_NAME = r"(?:\w+|`[^`]+`)"
_TEXT_OR_PATH = re.compile(rf"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|{_NAME}(?:\.{_NAME})*""")

Joins = dict[tuple[str, ...], dict[str, Any]]
"""By the names that lead to the join, such as `("customer", "nation")`."""


def metric_view(compiled: Compiled, model: MaterializedModel) -> Compiled:
    # This loader keeps the key `on` as text. Others read it as true.
    view = yaml.load(_QUOTED_SOURCE.sub(r'\1"\2"', compiled.queries[0]), yaml.BaseLoader)
    joins = dict(_joins(view, ()))
    columns = ",\n".join(
        f"{_resolved(field['expr'], joins)}\n" + (f"as `{field['name']}`" if "name" in field else "")
        for key in ("dimensions", "fields", "measures")
        for field in view.get(key, ())
    )
    conditions = [_resolved(view.get("filter", "true"), joins), *(_condition(path, joins) for path in joins)]
    where = "\n) and (".join(conditions)
    query = f"select\n{columns}\nfrom {_table(view['source'])} as source\nwhere ({where}\n)"
    return replace(compiled, queries=(query,))


def _joins(owner: dict[str, Any], above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], dict[str, Any]]]:
    for join in owner.pop("joins", ()):  # Removed, so that a YAML alias cannot repeat them without end.
        path = (*above, join["name"].lower())
        yield path, join
        yield from _joins(join, path)


def _resolved(expression: str, joins: Joins) -> str:
    """A bare name means the source's column, so each joined column is read in a subquery of its own."""

    def subquery(found: re.Match[str]) -> str:
        parts = re.findall(_NAME, found[0]) if found[0][0] not in "'\"" else []
        for depth in range(len(parts) - 1, 0, -1):
            if join := joins.get(tuple(part.strip("`").lower() for part in parts[:depth])):
                return f"(select joined.{'.'.join(parts[depth:])} from {_table(join['source'])} as joined)"
        return found[0]

    return _TEXT_OR_PATH.sub(subquery, expression)


def _condition(path: tuple[str, ...], joins: Joins) -> str:
    join, left = joins[path], path[-2] if len(path) > 1 else "source"
    on = join.get("on") or " and ".join(f"`{path[-1]}`.{key} = `{left}`.{key}" for key in join["using"])
    tables = ", ".join(
        f"{_table(joins[path[:depth]]['source'])} as `{path[depth - 1]}`" for depth in range(1, len(path) + 1)
    )
    return f"exists (select 1 from {tables} where {on}\n)"


def _table(source: str) -> str:
    return f"({source}\n)" if _IS_QUERY.match(source) else source
