"""All that has been read from a store. Nothing is asked for twice, and failures are remembered."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import READ, Entity
from dbt_grounded.catalog.associations import field_rows, label_urns
from dbt_grounded.catalog.store import Store
from dbt_grounded.catalog.urns import field_urn, parse_field, type_of
from dbt_grounded.errors import CatalogError

_ABSENT = Entity("", {})
_MOST_TRACED = 10


class EntityCache:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._entities: dict[str, Entity | CatalogError] = {}
        self._followed: set[str] = set()
        self._glossary_failure: CatalogError | None = None
        self._models: dict[str, list[Entity] | CatalogError] = {}

    def __getitem__(self, urn: str) -> Entity:
        """An unknown URN gives an entity with no aspects."""
        if urn not in self._entities:
            self.read([urn])
        entity = self._entities[urn]
        if isinstance(entity, CatalogError):
            raise entity.with_traceback(None)
        return entity

    def read(self, urns: Iterable[str]) -> None:
        """Ask in batches for those not seen yet."""
        by_type = defaultdict(list)
        for urn in dict.fromkeys(urns):
            if urn not in self._entities:
                by_type[type_of(urn)].append(urn)
        for entity_type, wanted in by_type.items():
            found = self.store.read(entity_type, wanted) if entity_type in READ else {}
            self._entities.update((urn, found.get(urn, _ABSENT)) for urn in wanted)

    def follow(self, urns: Iterable[str]) -> None:
        """Read entities and all that their labels depend on, so that no later look-up needs a request."""
        pending: dict[str, list[str]] = {entity_type: [] for entity_type in READ}

        def add(urns: Iterable[str]) -> None:
            for urn in urns:
                if urn not in self._followed:
                    self._followed.add(urn)
                    pending.get(type_of(urn), []).append(urn)

        add(urns)
        while entity_type := next((each for each in pending if pending[each]), None):
            batch, pending[entity_type] = pending[entity_type], []
            if entity_type == "glossaryTerm":
                # One request serves both these terms and those that have parts.
                self.read([*batch, *self._containing_terms])
            self.read(batch)
            for urn in batch:
                if self._entities[urn] is not _ABSENT or entity_type == "glossaryTerm":
                    # Whoever needs what failed will meet the same error.
                    with suppress(CatalogError):
                        add(self._links(urn))

    def wholes(self, term: str) -> list[str]:
        """The terms that have this one as a part. DataHub records that only on their side."""
        return self._wholes.get(term, [])

    def find_models(self, unique_ids: Iterable[str]) -> None:
        wanted = [each for each in unique_ids if each not in self._models]
        try:
            urns = self.store.models(wanted) if wanted else []
        except CatalogError as error:
            self._models.update(dict.fromkeys(wanted, error))
            return
        self.read(urns)
        found: dict[str, list[Entity]] = {each: [] for each in wanted}
        failures = []
        for urn in urns:
            try:
                if self[urn].live:
                    found.get(self[urn].custom_property("dbt_unique_id"), []).append(self[urn])
            except CatalogError as error:
                failures.append(error)
        self._models.update((key, datasets) for key, datasets in found.items() if datasets or not failures)
        unmatched = [each for each in wanted if each not in self._models]
        if len(failures) < min(len(unmatched), _MOST_TRACED):
            # Only the search knows whose an unreadable dataset is, so it is asked about each half.
            self.find_models(unmatched[::2])
            self.find_models(unmatched[1::2])
        elif unmatched:
            self._models.update(dict.fromkeys(unmatched, failures[0]))

    def model(self, unique_id: str) -> list[Entity]:
        """The live datasets with this `dbt_unique_id`."""
        self.find_models([unique_id])
        found = self._models[unique_id]
        if isinstance(found, CatalogError):
            raise found.with_traceback(None)
        return found

    def entities(self) -> list[Entity]:
        found = {each.urn: each for each in self._entities.values() if isinstance(each, Entity)}
        return [entity for entity in found.values() if entity.aspects]

    def labels_met(self) -> set[str]:
        """Those that were read so far. A search may not know them yet."""
        return {
            urn for urn in self._followed if type_of(urn) in ("tag", "glossaryTerm", "structuredProperty")
        }

    def failures(self) -> dict[str, str]:
        """By URN, by a model's unique id, or under `hasRelatedTerms`."""
        outcomes = self._entities | self._models | {"hasRelatedTerms": self._glossary_failure}
        return dict(
            sorted((key, str(each)) for key, each in outcomes.items() if isinstance(each, CatalogError))
        )

    @cached_property
    def _containing_terms(self) -> list[str]:
        try:
            return self.store.containing_terms()
        except CatalogError as error:
            self._glossary_failure = error
            return []

    @cached_property
    def _wholes(self) -> dict[str, list[str]]:
        self.read(self._containing_terms)
        if self._glossary_failure:
            raise self._glossary_failure.with_traceback(None)
        wholes = defaultdict(list)
        for urn in self._containing_terms:
            if self[urn].live:
                for part in self[urn][aspects.GlossaryRelatedTerms].has_related_terms or ():
                    wholes[part].append(urn)
        return wholes

    def _links(self, urn: str) -> Iterator[str]:
        entity = self[urn]
        match type_of(urn):
            case "glossaryTerm":
                yield from entity[aspects.GlossaryRelatedTerms].is_related_terms or ()
                yield entity[aspects.GlossaryTermInfo].parent_node or urn
                yield from self.wholes(urn)
            case "glossaryNode":
                yield entity[aspects.GlossaryNodeInfo].parent_node or urn
            case _ if entity.live and entity.aspects.keys() != {"status"}:
                yield from entity[aspects.Siblings].siblings
                yield from (field_urn(urn, field.field_path) for field, _ in field_rows(entity))
                yield from label_urns(entity)
                if parent := entity[aspects.LogicalParent].parent:
                    yield from (parent.destination_urn, parse_field(parent.destination_urn)[0])
                if attribute := entity[aspects.BusinessAttributes].business_attribute:
                    yield attribute.business_attribute_urn
