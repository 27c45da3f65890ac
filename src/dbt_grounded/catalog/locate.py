"""Which DataHub datasets stand for a relation or a dbt model."""

from collections.abc import Iterable, Sequence

from dbt_grounded.catalog.aspects import Entity, Siblings
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.models import ModelIndex
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import DeniedError
from dbt_grounded.catalog.urns import parse_dataset, twin_candidates, warehouse_candidates
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError


class Locator:
    """A table is a group of datasets, with the table's own first. An empty group means that it is absent.

    The others are its live siblings, and the datasets whose URNs differ only in letter case, as DataHub has
    after a connector's casing option changed. A "twin" is the dataset that DataHub's dbt source made.
    """

    def __init__(self, cache: EntityCache, models: ModelIndex, source: CatalogSource) -> None:
        self._cache, self._models, self._source = cache, models, source
        self._databases = {name.lower(): mapped for name, mapped in source.databases.items()}
        self._groups: dict[Relation, list[Entity]] = {}

    def candidates(self, relation: Relation) -> list[str]:
        spellers = (warehouse_candidates, twin_candidates)
        urns = (
            urn for name in self._names(relation) for spell in spellers for urn in spell(name, self._source)
        )
        return list(dict.fromkeys(urns))

    def twins_of(self, urn: str) -> list[str]:
        """The URNs that the twin of a dataset in this warehouse may have. None for any other dataset."""
        name = parse_dataset(urn, self._source.platform_instance).relation
        is_ours = urn.lower() in map(str.lower, warehouse_candidates(name, self._source))
        return twin_candidates(name, self._source) if is_ours else []

    def relation(self, relation: Relation) -> list[Entity]:
        if relation not in self._groups:
            self._groups[relation] = next(filter(None, map(self._unmapped, self._names(relation))), [])
        return self._groups[relation]

    def own(self, relation: Relation) -> Entity | None:
        """Exactly this relation: not what `databases` maps it to, nor the table that a shard belongs to."""
        for dataset in self._unmapped(relation)[:1]:
            name = parse_dataset(dataset.urn).relation.name
            if relation.name.lower().rpartition(".")[2] == name.lower():
                return dataset
        return None

    def at(self, urn: str) -> list[Entity]:
        """The table that lineage names, on any platform."""
        return self._group([urn], self.twins_of(urn))

    def model(self, unique_id: str) -> list[Entity]:
        """Where several datasets claim a model, all are merged, so that no label is lost."""
        instance = self._source.platform_instance
        found = [
            dataset
            for dataset in self._models.datasets(unique_id)
            if parse_dataset(dataset.urn).env == self._source.env.upper()
        ]
        ours = [each for each in found if parse_dataset(each.urn, instance).platform_instance == instance]
        group = self._extended(sorted(ours or found, key=lambda dataset: dataset.urn))
        return sorted(group, key=lambda dataset: parse_dataset(dataset.urn).platform == "dbt")

    def _names(self, relation: Relation) -> list[Relation]:
        mapped = self._databases.get(relation.database.lower())
        return [relation] if mapped is None else [relation._replace(database=mapped), relation]

    def _unmapped(self, relation: Relation) -> list[Entity]:
        return self._group(
            warehouse_candidates(relation, self._source), twin_candidates(relation, self._source)
        )

    def _group(self, candidates: Sequence[str], twins: Sequence[str]) -> list[Entity]:
        own = self._first(candidates)
        if own and not own.live:
            return []
        group = self._extended([own] if own else [])
        if any(member[Siblings].siblings for member in group):
            return group
        # A server links siblings some time after ingestion, and a file from a recipe never has the link.
        try:
            twin = self._first(twins)
        except DeniedError:
            if not own:
                raise
            return group
        return (
            self._extended([*group, twin])
            if twin and twin.live and self._is_in_this_warehouse(twin)
            else group
        )

    def _extended(self, datasets: Iterable[Entity]) -> list[Entity]:
        group = list(dict.fromkeys(datasets))
        for member in group:
            for urn in (member.urn, *member[Siblings].siblings):
                for other in map(self._cache.__getitem__, self._cache.spellings(urn)):
                    if other.live and other not in group:
                        group.append(other)
        return group

    def _first(self, candidates: Sequence[str]) -> Entity | None:
        """The first live dataset, else a soft-deleted one. A failure counts only if none is live."""
        removed, failure = None, None
        spellings = (each for candidate in candidates for each in self._cache.spellings(candidate))
        for urn in dict.fromkeys([*candidates, *spellings]):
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
