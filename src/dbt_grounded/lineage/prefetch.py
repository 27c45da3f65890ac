"""Asks the catalog early and in bulk. Only speed depends on it: what it misses is fetched on demand."""

import re
from collections.abc import Iterable
from contextlib import suppress

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project

_PART = r"""(?:[\w$*-]+|"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\])"""
_MENTION = re.compile(rf"\b(?:from|join|into|update|using)\s+({_PART}(?:\.{_PART}){{0,2}})", re.IGNORECASE)


def prefetch(catalog: Catalog, nodes: Iterable[Node]) -> None:
    tables = [node for node in nodes if node.kind in ("source", "model", "snapshot", "seed")]
    catalog.fetch(
        [
            relation
            for node in tables
            if not node.ephemeral
            for relation in (node.relation, node.production)
            if relation
        ],
        {node.id: node.relation for node in tables if node.declared != node.relation},
    )
    # Another project's model, as dbt-loom adds it, has no code here.
    outside = []
    for node in tables if catalog.remote else ():
        if node.kind == "source" or (node.kind == "model" and not node.code):
            with suppress(CatalogError):
                outside.append(catalog.dataset(node.relation))
    catalog.fetch_upstream(filter(None, outside))


def mentioned_relations(project: Project) -> set[Relation]:
    """Names that look like tables. In a dbt model, one with no qualifier is nearly always a CTE."""
    relations = set()
    for node in project.nodes.values():
        for mention in _MENTION.findall(node.code):
            parts = re.sub(r'["`\[\]]', "", mention).split(".")
            if len(parts) <= 3 and (len(parts) > 1 or node.kind == "file"):
                relations.add(Relation(*(project.database, project.schema)[: 3 - len(parts)], *parts))
    return relations
