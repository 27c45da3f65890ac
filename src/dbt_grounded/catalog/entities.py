"""Everything that has been read from a store. Nothing is asked for twice, and failures are remembered."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import READ, Entity
from dbt_grounded.catalog.associations import field_rows
from dbt_grounded.catalog.parallel import in_parallel
from dbt_grounded.catalog.store import Lookup, Store
from dbt_grounded.catalog.urns import UPPER_CASE_PLATFORMS, field_urn, parse_dataset, parse_field, type_of
from dbt_grounded.errors import CatalogError

Task = Callable[[], object]

_ABSENT = Entity("", {})
_MISSED: dict[Lookup, str] = {
    "spellings": "datasets whose names differ from a table's only in letter case",
    "fields": "labelled columns that a dataset's schema does not list",
    "jobs": "the column lineage of data jobs",
}


class EntityCache:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._entities: dict[str, Entity | CatalogError] = {}
        self._searched: dict[Lookup, set[str]] = defaultdict(set)
        self._found: dict[Lookup, dict[str, dict[str, None]]] = {
            lookup: defaultdict(dict) for lookup in _MISSED
        }
        """For each lookup, the URNs that belong to a dataset, by the dataset's URN in lower case."""
        self._unread_jobs: list[str] = []
        self._failed_lookups: dict[Lookup, CatalogError] = {}

    def __getitem__(self, urn: str) -> Entity:
        """An unknown URN gives an entity with no aspects."""
        if urn not in self._entities:
            self.read([urn])
        entity = self._entities[urn]
        if isinstance(entity, CatalogError):
            raise entity.with_traceback(None)
        return entity

    def read(self, urns: Iterable[str]) -> None:
        """Ask in batches for those that were not asked for yet."""
        self._run(self.reading(urns))

    def load(self, urns: Sequence[str], *, traced: Sequence[str] = (), also: Iterable[Task] = ()) -> None:
        """Like `read`, and at the same time search for what belongs to the datasets among them.

        Jobs are searched for only for the `traced` datasets, and are read by the next call.
        """
        datasets = [urn for urn in urns if urn.startswith("urn:li:dataset:")]
        jobs, self._unread_jobs = self._unread_jobs, []
        searches = (*self._searching("spellings", datasets), *self._searching("fields", datasets))
        self._run([*self.reading([*urns, *jobs]), *searches, *self._searching("jobs", traced), *also])
        self._index_jobs(jobs)

    def reading(self, urns: Iterable[str], *, needed: bool = True) -> Iterator[Task]:
        """The requests that would read these. Failures are remembered only if the entities are `needed`."""
        by_type = defaultdict(list)
        for urn in dict.fromkeys(urns):
            if urn not in self._entities:
                by_type[type_of(urn)].append(urn)
        return (partial(self._read, entity_type, wanted, needed) for entity_type, wanted in by_type.items())

    def spellings(self, dataset: str) -> list[str]:
        """This URN, then those of the datasets that differ from it only in letter case."""
        return list(dict.fromkeys([dataset, *self._look_up("spellings", dataset)]))

    def field_urns(self, dataset: Entity) -> list[str]:
        """The `schemaField` entities that a dataset may have."""
        found = self._look_up("fields", dataset.urn)
        if not self.store.remote:
            return found
        # The search index trails writes, so the URNs that can be guessed are read whether it has them or not.
        paths = [row.field_path for row, _ in field_rows(dataset)]
        if parse_dataset(dataset.urn).platform in UPPER_CASE_PLATFORMS:
            # The connector lower-cases a schema's paths, but not the URNs that carry Snowflake's tags.
            paths += [path.upper() for path in paths]
        return list(dict.fromkeys([*(field_urn(dataset.urn, path) for path in paths), *found]))

    def jobs(self, dataset: str) -> list[Entity]:
        """The data jobs that write a dataset."""
        self._run(self._searching("jobs", [dataset]))
        if self._unread_jobs:
            self.load([])
        return [self[urn] for urn in self._found["jobs"].get(dataset.lower(), ())]

    def entities(self) -> list[Entity]:
        return [each for each in self._entities.values() if isinstance(each, Entity) and each.aspects]

    def failures(self) -> dict[str, CatalogError]:
        return {urn: each for urn, each in self._entities.items() if isinstance(each, CatalogError)}

    def notices(self) -> list[str]:
        """Failed searches. An outage fails them all, and is reported on the models instead."""
        if not any(isinstance(each, Entity) for each in self._entities.values()):
            return []
        by_cause = defaultdict(list)
        for lookup, missed in _MISSED.items():
            if lookup in self._failed_lookups:
                by_cause[str(self._failed_lookups[lookup])].append(missed)
        return [
            f"{cause} So this run may have missed {', and '.join(missed)}."
            for cause, missed in by_cause.items()
        ]

    def _run(self, tasks: Iterable[Task]) -> None:
        if self.store.remote:
            in_parallel(tasks)
        else:
            for task in tasks:
                task()

    def _read(self, entity_type: str, urns: list[str], needed: bool) -> None:
        found = self.store.read(entity_type, urns, needed=needed) if entity_type in READ else {}
        for urn in urns:
            outcome = found.get(urn, _ABSENT)
            if needed or isinstance(outcome, Entity):
                self._entities.setdefault(urn, outcome)

    def _look_up(self, lookup: Lookup, dataset: str) -> list[str]:
        if not self.store.remote:
            return self.store.look_up(lookup, [dataset])
        for search in self._searching(lookup, [dataset]):
            search()
        return list(self._found[lookup].get(dataset.lower(), ()))

    def _searching(self, lookup: Lookup, datasets: Sequence[str]) -> list[Task]:
        keys = map(str.lower, datasets) if lookup == "spellings" else datasets
        wanted = [urn for urn in dict.fromkeys(keys) if urn not in self._searched[lookup]]
        self._searched[lookup].update(wanted)
        return (
            [partial(self._search, lookup, wanted)] if wanted and lookup not in self._failed_lookups else []
        )

    def _search(self, lookup: Lookup, datasets: list[str]) -> None:
        try:
            urns = self.store.look_up(lookup, datasets)
        except CatalogError as error:
            self._failed_lookups[lookup] = error
            return
        if lookup == "jobs":  # Only a job itself says which of the datasets it writes.
            self._unread_jobs += urns
        else:
            for urn in urns:
                self._found[lookup][parse_field(urn)[0].lower()][urn] = None

    def _index_jobs(self, urns: Iterable[str]) -> None:
        for urn in urns:
            try:
                outputs = self[urn][aspects.DataJobInputOutput].outputs if self[urn].live else []
            except CatalogError as error:
                self._failed_lookups.setdefault("jobs", error)
                continue
            for output in outputs:
                self._found["jobs"][output.lower()][urn] = None
