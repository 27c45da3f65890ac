"""Which entities stand for a relation or a dbt model."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from dbt_grounded.catalog.aspects import Entity, Siblings
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import DeniedError
from dbt_grounded.catalog.urns import parse_dataset, twin_candidates, warehouse_candidates
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError


class Locator:
    """Each method gives a group: the dataset itself, then its live siblings. Empty means absent."""

    def __init__(self, cache: EntityCache, source: CatalogSource) -> None:
        self._cache = cache
        self._source = source
        self._databases = {name.lower(): mapped for name, mapped in source.databases.items()}
        self._groups: dict[Relation, list[Entity]] = {}

    def candidates(self, relation: Relation) -> list[str]:
        spellers = (warehouse_candidates, twin_candidates)
        urns = (
            urn for name in self._names(relation) for spell in spellers for urn in spell(name, self._source)
        )
        return list(dict.fromkeys(urns))

    def prepare(self, relations: Iterable[Relation]) -> None:
        """Read in two batches nearly all that locating these relations will look at."""
        tried = {
            name: warehouse_candidates(name, self._source) for each in relations for name in self._names(each)
        }
        self._cache.read(urn for urns in tried.values() for urn in urns)
        twins: list[str] = []
        for name, urns in tried.items():
            with suppress(CatalogError):
                own = self._first(urns)
                twins += (own and own[Siblings].siblings) or twin_candidates(name, self._source)
        self._cache.read(twins)

    def relation(self, relation: Relation) -> list[Entity]:
        if relation not in self._groups:
            self._groups[relation] = next(filter(None, map(self._unmapped, self._names(relation))), [])
        return self._groups[relation]

    def own(self, relation: Relation) -> Entity | None:
        """That very relation: not what `databases` maps it to, nor the family that a shard belongs to."""
        for dataset in self._unmapped(relation)[:1]:
            name = parse_dataset(dataset.urn).relation.name
            if relation.name.lower().rpartition(".")[2] == name.lower():
                return dataset
        return None

    def prepare_urns(self, urns: Sequence[str]) -> None:
        """Read in one batch nearly all that `at` will look at."""
        twins = (
            twin
            for urn in urns
            if (name := self._name_at(urn))
            for twin in twin_candidates(name, self._source)
        )
        self._cache.read([*urns, *twins])

    def at(self, urn: str) -> list[Entity]:
        """The dataset that lineage names, on any platform."""
        dataset = self._cache[urn]
        if (name := self._name_at(urn)) and (dataset.live or not dataset.aspects):
            return self._with_twin(name, dataset if dataset.live else None)
        return self.with_siblings([dataset]) if dataset.live else []

    def _name_at(self, urn: str) -> Relation | None:
        """None for a dataset outside this warehouse."""
        name = parse_dataset(urn, self._source.platform_instance).relation
        return name if urn in warehouse_candidates(name, self._source) else None

    def model(self, unique_id: str) -> list[Entity]:
        """Where several datasets claim a model, all are merged: a label too many beats one too few."""
        instance = self._source.platform_instance
        found = [
            dataset
            for dataset in self._cache.model(unique_id)
            if parse_dataset(dataset.urn).env == self._source.env.upper()
        ]
        ours = [each for each in found if parse_dataset(each.urn, instance).platform_instance == instance]
        group = self.with_siblings(sorted(ours or found, key=lambda dataset: dataset.urn))
        return sorted(group, key=lambda dataset: parse_dataset(dataset.urn).platform == "dbt")

    def with_siblings(self, datasets: Sequence[Entity]) -> list[Entity]:
        group = list(dict.fromkeys(datasets))
        for member in group:
            for sibling in map(self._cache.__getitem__, member[Siblings].siblings):
                if sibling.live and sibling not in group:
                    group.append(sibling)
        return group

    def _unmapped(self, relation: Relation) -> list[Entity]:
        own = self._first(warehouse_candidates(relation, self._source))
        if own and not own.live:
            return []
        return self._with_twin(relation, own)

    def _with_twin(self, relation: Relation, own: Entity | None) -> list[Entity]:
        if own and own[Siblings].siblings:
            return self.with_siblings([own])
        # A server links siblings some time after ingestion, and a file from a recipe never has the link.
        try:
            twin = self._first(twin_candidates(relation, self._source))
        except DeniedError:
            if not own:
                raise
            twin = None
        group = [own] if own else []
        if twin and twin.live and self._is_in_this_warehouse(twin):
            group.append(twin)
        return self.with_siblings(group)

    def _names(self, relation: Relation) -> list[Relation]:
        mapped = self._databases.get(relation.database.lower())
        return [relation] if mapped is None else [relation._replace(database=mapped), relation]

    def _first(self, urns: Sequence[str]) -> Entity | None:
        """The first live dataset, else a soft-deleted one. A failure counts only if none is live."""
        self._cache.read(urns)
        removed, failure = None, None
        for urn in urns:
            try:
                dataset = self._cache[urn]
            except CatalogError as error:
                failure = error
                continue
            if dataset.live:
                return dataset
            if dataset.aspects:
                removed = dataset
        if failure:
            raise failure
        return removed

    def _is_in_this_warehouse(self, twin: Entity) -> bool:
        if twin.custom_property("materialization") == "ephemeral":
            return False
        platforms, instance = self._source.platforms, self._source.platform_instance.lower()
        siblings = [parse_dataset(urn, instance) for urn in twin[Siblings].siblings]
        return not siblings or any(
            each.platform in platforms and instance in ("", each.platform_instance.lower())
            for each in siblings
        )
