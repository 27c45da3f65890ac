"""Asks the catalog early and in bulk. Only speed depends on it: what it misses is fetched on demand."""

import re
from collections.abc import Iterable

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Dataset
from dbt_grounded.common.names import Relation
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project

_PART = r"""(?:[\w$*-]+|"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\])"""
_MENTION = re.compile(rf"\b(?:from|join|into|update|using)\s+({_PART}(?:\.{_PART}){{0,2}})", re.IGNORECASE)


def prefetch(catalog: Catalog, nodes: Iterable[Node]) -> None:
    tables = table_nodes(nodes)
    catalog.fetch(
        [
            relation
            for node in tables
            if not node.ephemeral
            for relation in (node.relation, node.production)
            if relation
        ],
        {node.id: node.relation for node in tables if node.declared != node.relation},
        # Another project's model, as dbt-loom adds it, has no code here.
        [
            node.relation
            for node in tables
            if node.kind == "source" or (node.kind == "model" and not node.code)
        ],
    )


def table_nodes(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.kind in ("source", "model", "snapshot", "seed")]


def project_datasets(catalog: Catalog, node: Node) -> list[Dataset]:
    """The node's dataset in this target, then the one that DataHub's dbt source made of it in production."""
    own = None if node.ephemeral else catalog.dataset(node.relation)
    production = catalog.production_dataset(node.id) if node.declared != node.relation else None
    return list({each.urn: each for each in (own, production) if each}.values())


def mentioned_relations(project: Project) -> set[Relation]:
    """Names that look like tables. In a dbt model, one with no qualifier is nearly always a CTE."""
    relations = set()
    for node in project.nodes.values():
        for mention in _MENTION.findall(node.code):
            parts = re.sub(r'["`\[\]]', "", mention).split(".")
            if len(parts) <= 3 and (len(parts) > 1 or node.kind == "file"):
                relations.add(Relation(*(project.database, project.schema)[: 3 - len(parts)], *parts))
    return relations
