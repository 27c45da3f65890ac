"""What is declared of how tables join: DataHub's foreign keys and column lineage, dbt's `relationships`."""

from collections.abc import Iterator
from typing import NamedTuple

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.lineage.columns import Lineage, Place, reads
from dbt_grounded.lineage.table import Table
from dbt_grounded.project.model import Project

Name = tuple[Relation, FieldPath]
"""A column under one of its table's names, in lower case."""

_MOST_KIN = 500


class Key(NamedTuple):
    table: Relation
    pairs: tuple[tuple[FieldPath, FieldPath], ...]
    """Each of its columns, with the target's."""
    target: Relation
    target_id: str = ""
    """The target's node, for a `relationships` test."""


class Keys:
    def __init__(self, project: Project, catalog: Catalog, lineage: Lineage) -> None:
        self._project, self._catalog, self.lineage = project, catalog, lineage
        self._known: dict[tuple[str, tuple[Relation, ...]], list[Key]] = {}

    def of(self, table: Table) -> list[Key]:
        name = (table.node.id if table.node else "", table.names)
        if name not in self._known:
            self._known[name] = self._declared(table)
        return self._known[name]

    def upstream(self, place: Place) -> list[Name]:
        """What DataHub's lineage makes a column from. For a model, its SQL knows better."""
        if self.lineage.inputs.builder(place.table):
            return []
        return [
            (column.relation.folded(), column.path)
            for dataset in place.table.datasets
            for column in self._catalog.upstream_columns(dataset, place.path)
        ]

    def kin(self, start: Place) -> set[Name] | None:
        """Every column whose values this one may hold. None when that cannot be told."""
        kin: set[Name] = set()
        queue = [start]
        for place in queue:
            if (place.table.names[0], place.path) in kin:
                continue
            kin.update((name, place.path) for name in place.table.names)
            if self.lineage.inputs.builder(place.table):
                trace = self.lineage.maker(place.table)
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
        inputs = self.lineage.inputs
        for key in self.of(place.table):
            for column, field in key.pairs:
                if column == place.path:
                    node = self._project.nodes.get(key.target_id)
                    yield Place(inputs.table(node) if node else inputs.named(key.target), field)
        for relation, path in self.upstream(place):
            yield Place(inputs.named(relation), path)
