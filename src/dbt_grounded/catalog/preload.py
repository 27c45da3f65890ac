"""Reads ahead everything that later look-ups will need, in as few rounds of requests as possible.

Each round asks at once for all that the round before it named. Only speed depends on this module: whatever it
misses is read on demand, and whoever needs an entity that failed meets the same error then.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.associations import label_urns
from dbt_grounded.catalog.derivation import job_edges, own_edges, upstream_urns, viewed_tables
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.glossary import Glossary
from dbt_grounded.catalog.locate import Locator
from dbt_grounded.catalog.models import ModelIndex
from dbt_grounded.catalog.urns import parse_field, type_of
from dbt_grounded.errors import CatalogError


class Preloader:
    def __init__(self, cache: EntityCache, glossary: Glossary, models: ModelIndex, locator: Locator) -> None:
        self._cache, self._glossary, self._models, self._locator = cache, glossary, models, locator
        self.followed: set[str] = set()
        self._traced: set[str] = set()
        self._labels_asked: set[str] = set()

    def load(self, urns: Iterable[str], *, traced: Iterable[str] = (), models: Iterable[str] = ()) -> None:
        """Read entities with all that their labels depend on, and the `traced` datasets with all upstream."""
        tracing = _unseen(traced, self._traced)
        reading = _unseen([*urns, *tracing], self.followed)
        unique_ids = list(models)
        written: list[str] = []
        while reading or tracing or written or unique_ids:
            model_urns = self._round(reading, tracing, unique_ids)
            upstream = [*_each(self._upstream, tracing), *_each(self._job_inputs, written)]
            named = [*model_urns, *upstream, *_each(self._links, reading)]
            # The jobs that this round found are read in the next.
            written, unique_ids = tracing, []
            tracing = _unseen((urn for urn in upstream if type_of(urn) == "dataset"), self._traced)
            reading = _unseen(named, self.followed)

    def _round(self, reading: list[str], tracing: list[str], unique_ids: list[str]) -> list[str]:
        model_urns: list[str] = []
        also = [lambda: model_urns.extend(self._models.search(unique_ids))] if unique_ids else []
        likely: list[str] = []
        if self._cache.store.remote:
            likely = _unseen(
                (each for each in self._glossary.likely_labels() if each not in self.followed),
                self._labels_asked,
            )
        if any(urn.startswith("urn:li:glossaryTerm:") for urn in reading):
            reading = [*reading, *self._glossary.containing_terms()]
        searches = self._glossary.searches() if self._cache.store.remote else []
        self._cache.load(
            reading, traced=tracing, also=[*also, *searches, *self._cache.reading(likely, needed=False)]
        )
        return model_urns

    def _links(self, urn: str) -> Iterator[str]:
        if type_of(urn) == "dataset":
            yield from self._cache.spellings(urn)
        entity = self._cache[urn]
        match type_of(urn):
            case "glossaryTerm":
                yield from entity[aspects.GlossaryRelatedTerms].is_related_terms or ()
                yield entity[aspects.GlossaryTermInfo].parent_node or urn
                yield from self._glossary.containers(urn)
            case "glossaryNode":
                yield entity[aspects.GlossaryNodeInfo].parent_node or urn
            case kind if entity.live:
                yield from entity[aspects.Siblings].siblings
                yield from self._cache.field_urns(entity) if kind == "dataset" else ()
                yield from label_urns(entity)
                if parent := entity[aspects.LogicalParent].parent:
                    yield from (parent.destination_urn, parse_field(parent.destination_urn)[0])
                if attribute := entity[aspects.BusinessAttributes].business_attribute:
                    yield attribute.business_attribute_urn

    def _upstream(self, urn: str) -> Iterator[str]:
        yield from self._cache.spellings(urn)
        if (dataset := self._cache[urn]).live:
            yield from dataset[aspects.Siblings].siblings
            yield from self._sources(own_edges(dataset), viewed_tables(dataset))

    def _job_inputs(self, urn: str) -> Iterator[str]:
        return self._sources(job_edges(self._cache, urn))

    def _sources(self, edges: list[aspects.FineGrainedLineage], tables: Iterable[str] = ()) -> Iterator[str]:
        yield from (edge.query for edge in edges if edge.query)
        for urn in (*upstream_urns(edges), *tables):
            yield from (urn, *self._locator.twins_of(urn))


def _unseen(urns: Iterable[str], seen: set[str]) -> list[str]:
    """Those that are not in `seen`, which they are added to."""
    fresh = [urn for urn in dict.fromkeys(urns) if urn not in seen]
    seen.update(fresh)
    return fresh


def _each(links: Callable[[str], Iterable[str]], urns: Iterable[str]) -> Iterator[str]:
    for urn in urns:
        with suppress(CatalogError):
            yield from links(urn)
