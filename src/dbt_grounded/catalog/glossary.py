"""The lists of labels that only a search can give."""

from collections import defaultdict
from contextlib import suppress

from dbt_grounded.catalog.aspects import GlossaryRelatedTerms
from dbt_grounded.catalog.entities import EntityCache, Task
from dbt_grounded.errors import CatalogError

_SMALL = 500
"""Reading this many labels at once is quicker than following their parents one request at a time."""


class Glossary:
    def __init__(self, cache: EntityCache) -> None:
        self._cache, self._store = cache, cache.store
        self._asked_ahead = False
        self._defined: list[str] | None = None
        self._used: set[str] | None = None
        self._containing: list[str] | CatalogError | None = None
        self._containers: dict[str, list[str]] | None = None

    def searches(self) -> list[Task]:
        """What is worth asking along with a run's first request."""
        asked, self._asked_ahead = self._asked_ahead, True
        return [] if asked else [self._list_if_small, self._list_used, self.containing_terms]

    def likely_labels(self) -> list[str]:
        """Those that the searches found: every label of a small catalog, and the commonest of a large one."""
        return [*(self._defined or ()), *sorted(self._used or ())]

    def all_labels(self) -> set[str]:
        if self._defined is None:
            self._defined = self._store.defined_labels()
        if self._used is None:
            self._used = self._store.used_labels()
        return set(self.likely_labels())

    def containing_terms(self) -> list[str]:
        """Empty if the search fails. `containers` then raises."""
        if self._containing is None:
            try:
                self._containing = self._store.containing_terms()
            except CatalogError as error:
                self._containing = error
        return [] if isinstance(self._containing, CatalogError) else self._containing

    def containers(self, term: str) -> list[str]:
        """The terms that contain this one. DataHub records that only on their side."""
        if self._containers is None:
            self._cache.read(self.containing_terms())
            if isinstance(self._containing, CatalogError):
                raise self._containing.with_traceback(None)
            # A term that was read anyway may have been changed since it was indexed.
            read = [each for each in self._cache.entities() if "glossaryRelatedTerms" in each.aspects]
            containers = defaultdict(list)
            for container in dict.fromkeys([*map(self._cache.__getitem__, self.containing_terms()), *read]):
                for part in (container.live and container[GlossaryRelatedTerms].has_related_terms) or ():
                    containers[part].append(container.urn)
            self._containers = containers
        return self._containers.get(term, [])

    def failures(self) -> dict[str, CatalogError]:
        return {"hasRelatedTerms": self._containing} if isinstance(self._containing, CatalogError) else {}

    def _list_if_small(self) -> None:
        with suppress(CatalogError):
            self._defined = self._defined or self._store.defined_labels(_SMALL)

    def _list_used(self) -> None:
        with suppress(CatalogError):
            self._used = self._used or self._store.used_labels(needed=False)
