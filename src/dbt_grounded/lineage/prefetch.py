"""Asks the catalog early and in bulk. Only speed depends on it: what it misses is fetched on demand."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Dataset
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project

_PART = r"""(?:[\w$*-]+|"[^"\n]+"|`[^`\n]+`|\[[^\]\n]+\])"""
_MENTION = re.compile(rf"\b(?:from|join|into|update|using)\s+({_PART}(?:\.{_PART}){{0,2}})", re.IGNORECASE)


def prefetch(catalog: Catalog, nodes: Iterable[Node]) -> None:
    tables = table_nodes(nodes)
    sources = [node for node in tables if node.kind == "source"]
    catalog.fetch(
        [
            relation
            for node in tables
            if not node.ephemeral
            for relation in (node.relation, node.production)
            if relation
        ],
        {node.id: node.relation for node in tables if node.declared != node.relation},
        upstream_of=[node.relation for node in sources],
    )
    datasets: list[Dataset] = []
    for node in sources if catalog.remote else ():
        with suppress(CatalogError):
            datasets += project_datasets(catalog, node)
    _prefetch_upstream(catalog, datasets)


def _prefetch_upstream(catalog: Catalog, datasets: list[Dataset]) -> None:
    """A view that has SQL and no lineage names its inputs only in that SQL."""
    while datasets:
        catalog.fetch_upstream(datasets)
        named: set[Relation] = set()
        for dataset in datasets:
            with suppress(CatalogError):
                derivation = catalog.derivation(dataset)
                for sql in () if derivation.upstreams else derivation.definitions:
                    named.update(_mentions(sql, dataset.relation.database, dataset.relation.schema))
        fresh = sorted(relation for relation in named if not catalog.loaded(relation))
        catalog.fetch(fresh, upstream_of=fresh)
        datasets = []
        for relation in fresh:
            with suppress(CatalogError):
                datasets += filter(None, [catalog.dataset(relation)])


def table_nodes(nodes: Iterable[Node]) -> list[Node]:
    return [node for node in nodes if node.kind in ("source", "model", "snapshot", "seed")]


def project_datasets(catalog: Catalog, node: Node) -> list[Dataset]:
    """The node's dataset in this target, then the one that DataHub's dbt source made of it in production."""
    own = None if node.ephemeral else catalog.dataset(node.relation)
    production = catalog.production_dataset(node.id) if node.declared != node.relation else None
    return list({each.urn: each for each in (own, production) if each}.values())


def mentioned_relations(project: Project) -> set[Relation]:
    """Names that look like tables. In a dbt model, one with no qualifier is nearly always a CTE."""
    return {
        relation
        for node in project.nodes.values()
        for relation in _mentions(
            node.code, project.database, project.schema, 1 if node.kind == "file" else 2
        )
    }


def _mentions(sql: str, database: str, schema: str, fewest_parts: int = 1) -> Iterator[Relation]:
    for mention in _MENTION.findall(sql):
        parts = re.sub(r'["`\[\]]', "", mention).split(".")
        if fewest_parts <= len(parts) <= 3:
            yield Relation(*(database, schema)[: 3 - len(parts)], *parts)
