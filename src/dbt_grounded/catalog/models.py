"""Finds the datasets that DataHub's dbt source made of a model, by their `dbt_unique_id` property."""

from collections.abc import Iterable

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.errors import CatalogError

_MOST_DENIED = 10
"""With more unreadable datasets than this, it is not worth finding out which models they belong to."""


class ModelIndex:
    def __init__(self, cache: EntityCache) -> None:
        self._cache = cache
        self._searches: dict[str, tuple[list[str], list[str]]] = {}
        """For a model whose datasets are not read yet: all the models of its search, and the URNs found."""
        self._known: dict[str, list[Entity] | CatalogError] = {}

    def search(self, unique_ids: Iterable[str]) -> list[str]:
        """The URNs that the search finds for the models that were not searched for before. Never raises."""
        wanted = [each for each in unique_ids if each not in self._known and each not in self._searches]
        try:
            urns = self._cache.store.models(wanted) if wanted else []
        except CatalogError as error:
            self._known.update(dict.fromkeys(wanted, error))
            return []
        self._searches.update(dict.fromkeys(wanted, (wanted, urns)))
        return urns

    def datasets(self, unique_id: str) -> list[Entity]:
        """The live ones."""
        self.search([unique_id])
        while unique_id in self._searches:
            self._assign(*self._searches[unique_id])
        found = self._known[unique_id]
        if isinstance(found, CatalogError):
            raise found.with_traceback(None)
        return found

    def failures(self) -> dict[str, CatalogError]:
        while self._searches:
            self._assign(*next(iter(self._searches.values())))
        return {key: each for key, each in self._known.items() if isinstance(each, CatalogError)}

    def _assign(self, unique_ids: list[str], urns: list[str]) -> None:
        self._cache.read(urns)
        found: dict[str, list[Entity]] = {each: [] for each in unique_ids}
        failures = []
        for urn in urns:
            try:
                if (dataset := self._cache[urn]).live:
                    found.get(dataset.custom_property("dbt_unique_id"), []).append(dataset)
            except CatalogError as error:
                failures.append(error)
        for unique_id in unique_ids:
            del self._searches[unique_id]
        self._known.update((key, datasets) for key, datasets in found.items() if datasets or not failures)
        unmatched = [each for each in unique_ids if each not in self._known]
        if len(failures) < min(len(unmatched), _MOST_DENIED):
            # Only the search knows which model an unreadable dataset belongs to, so ask it about each half.
            self.search(unmatched[::2])
            self.search(unmatched[1::2])
        elif unmatched:
            self._known.update(dict.fromkeys(unmatched, failures[0]))
