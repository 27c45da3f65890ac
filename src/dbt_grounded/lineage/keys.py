"""Evidence of how tables join: DataHub's foreign keys and column lineage, and `relationships` tests."""

from collections.abc import Iterator
from typing import NamedTuple

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.lineage.columns import reads
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.table import Place, Table
from dbt_grounded.project.project import Project

Name = tuple[Relation, FieldPath]
"""A column under one of its table's names, in lower case."""

_MOST_KIN = 500
_LONGEST_CHAIN = 24


class Key(NamedTuple):
    table: Relation
    pairs: tuple[tuple[FieldPath, FieldPath], ...]
    """Each of its columns, with the target's."""
    target: Relation
    target_id: str = ""
    """The target's node, for a `relationships` test."""


class Keys:
    def __init__(self, project: Project, catalog: Catalog, graph: Graph) -> None:
        self._project, self._catalog, self.graph = project, catalog, graph
        self._copied_from: dict[tuple[str, FieldPath], tuple[Place, ...]] = {}
        self._known: dict[tuple[str, tuple[Relation, ...]], list[Key]] = {}

    def of(self, table: Table) -> list[Key]:
        name = (table.node.id if table.node else "", table.names)
        if name not in self._known:
            self._known[name] = self._declared(table)
        return self._known[name]

    def copies(self, place: Place) -> tuple[Place, ...]:
        """A column, then the column that it is a plain copy of, and so on."""
        chain, unknown = [place], []
        while len(chain) <= _LONGEST_CHAIN and (trace := self.graph.maker(place.table)):
            key = (trace.node.id, place.path)
            if key in self._copied_from:
                chain += self._copied_from[key]
                break
            unknown.append(key)
            found = [read for read in reads(trace, place.path) if read.place.table.node is not trace.node]
            if (
                not found
                or trace.presumed
                or not all(read.copied and _same(read.place, found[0].place) for read in found)
            ):
                break
            chain.append(place := found[0].place)
        for start, key in enumerate(unknown, 1):
            self._copied_from[key] = tuple(chain[start : start + _LONGEST_CHAIN])
        return tuple(chain)

    def forget(self) -> None:
        self._copied_from.clear()

    def upstream(self, place: Place) -> list[Name]:
        """A column's inputs in DataHub's lineage. Empty for a model, whose SQL is more reliable."""
        if self.graph.builder(place.table):
            return []
        return [
            (column.relation.folded(), column.path)
            for dataset in place.table.datasets
            for column in self._catalog.upstream_columns(dataset, place.path)
        ]

    def kin(self, start: Place) -> set[Name] | None:
        """Every column whose values this one may hold. None when that is not known."""
        kin: set[Name] = set()
        queue = [start]
        for place in queue:
            if (place.table.names[0], place.path) in kin:
                continue
            kin.update((name, place.path) for name in place.table.names)
            if self.graph.builder(place.table):
                trace = self.graph.maker(place.table)
                if not trace or trace.opaque:
                    return None
                queue += (read.place for read in reads(trace, place.path))
            if place.table.uncertainties or len(kin) > _MOST_KIN:
                return None
            queue += self._declared_kin(place)
        return kin

    def _declared(self, table: Table) -> list[Key]:
        own = table.names[0]
        keys = [
            Key(own, tuple(zip(key.columns, key.target_columns, strict=False)), key.target.folded())
            for dataset in table.datasets
            for key in dataset.foreign_keys
        ]
        for test in self._project.relationships.get(table.node.id, ()) if table.node else ():
            if target := self._project.nodes.get(test.target):
                keys.append(Key(own, ((test.column, test.field),), target.relation.folded(), target.id))
        return keys

    def _declared_kin(self, place: Place) -> Iterator[Place]:
        for key in self.of(place.table):
            for column, field in key.pairs:
                if column == place.path:
                    node = self._project.nodes.get(key.target_id)
                    yield Place(self.graph.table(node) if node else self.graph.named(key.target), field)
        for relation, path in self.upstream(place):
            yield Place(self.graph.named(relation), path)


def _same(one: Place, other: Place) -> bool:
    return one.path == other.path and one.table.relation == other.table.relation
