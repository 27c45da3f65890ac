"""Finds the table and the column that a person means."""

from typing import NamedTuple

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import FieldPath, Relation, nearest
from dbt_grounded.errors import GroundedError
from dbt_grounded.lineage.table import Table
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.rules import RULES
from dbt_grounded.rules.subject import either


class Target(NamedTuple):
    table: Node | Relation
    """A relation is a table outside the project."""
    path: FieldPath


def find_target(project: Project, catalog: Catalog, text: str) -> Target:
    """The longest prefix that names a table is the table, and the rest is a column."""
    parts = [part.strip('"`') for part in text.strip().replace("\\", "/").lower().split(".")]
    by_name: dict[str, list[Node]] = {}
    for node in project.nodes.values():
        for name in _names(node):
            by_name.setdefault(name.lower(), []).append(node)
    for length in range(len(parts), 0, -1):
        name = ".".join(parts[:length])
        if nodes := by_name.get(name):
            return Target(_only(name, nodes), tuple(parts[length:]))
    for length in (3, 2):
        relation = Relation(*["", "", *parts[:length]][-3:])
        if len(parts) >= length and catalog.dataset(relation):
            return Target(relation, tuple(parts[length:]))
    qualified = [name for name in by_name if name.startswith(f"{parts[0]}.")]
    titles = [*RULES, *(node.title for node in project.nodes.values())]
    close = nearest(text, qualified) if qualified else nearest(parts[0], titles)
    raise GroundedError(f"`{text}` names no model, table or rule.{_did_you_mean(close)}")


def require_column(table: Table, path: FieldPath) -> None:
    """Any field is accepted in a struct whose fields are not known."""
    if table.shape is None:
        raise GroundedError(f"`{table.title}` is not in the catalog. `dbt-grounded check` helps to find it.")
    columns = table.shape.columns
    for depth, part in enumerate(path):
        found = next((column for column in columns if column.name.lower() == part), None)
        if not found and columns and not table.shape.open:
            close = nearest(part, (column.name for column in columns))
            holder = ".".join((table.title, *path[:depth]))
            raise GroundedError(f"`{holder}` has no column `{part}`.{_did_you_mean(close)}")
        columns = found.fields if found else ()


def _names(node: Node) -> set[str]:
    if node.is_semantic:
        return {node.id, node.name, *(str(export.relation) for export in node.exports)}
    names = {node.id, node.title, node.name, str(node.relation), str(node.relation._replace(database=""))}
    return names | {node.id.split(".", 2)[-1] if node.kind == "source" else node.file}


def _only(name: str, nodes: list[Node]) -> Node:
    """A model is preferred to a source with the same name."""
    built = [node for node in nodes if node.kind != "source"] or nodes
    built = [node for node in built if node.title.lower() == name] or built
    if len({node.relation for node in built}) > 1:
        raise GroundedError(f"`{name}` could be {either(node.id for node in built)}. Name one of those.")
    return built[0]


def _did_you_mean(names: list[str]) -> str:
    return f" Did you mean {either(names)}?" if names else ""
