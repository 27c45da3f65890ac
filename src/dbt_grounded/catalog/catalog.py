"""The catalog as the rest of the program sees it."""

import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from threading import RLock

from msgspec import Raw, json

from dbt_grounded.catalog import search
from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.assemble import Assembler
from dbt_grounded.catalog.associations import label_urns
from dbt_grounded.catalog.derivation import Derivation, describe, query_urns, upstream_urns
from dbt_grounded.catalog.downstream import Downstream, Readers, upstream_columns
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.file.snapshot import write_snapshot
from dbt_grounded.catalog.file.store import FileStore
from dbt_grounded.catalog.labels import LabelResolver
from dbt_grounded.catalog.locate import Locator
from dbt_grounded.catalog.model import ColumnRef, Dataset, DatasetName, Label
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import DeniedError, Store
from dbt_grounded.catalog.urns import id_of, parse_dataset, type_of
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.errors import CatalogError

_MOST_LISTED = 10_000
_MOST_SEARCHED = 2_000


def open_catalog(source: CatalogSource) -> "Catalog":
    """Nothing is read yet, and no request is made."""
    if source.file:
        return Catalog(FileStore(source.file), source)
    from dbt_grounded.catalog.server.store import open_server

    return Catalog(open_server(source), source)


class Catalog:
    """One run's view of DataHub: what it has read once, it keeps. Threads may share it.

    A method raises `CatalogError` when DataHub cannot say, unless it says otherwise.
    """

    def __init__(self, store: Store, source: CatalogSource) -> None:
        self.store = store
        self.source = source
        self.description = store.description
        self.remote = store.remote
        self._lock = RLock()
        self._opened = time.time()
        self._cache = EntityCache(store)
        self._labels = LabelResolver(self._cache)
        self._locator = Locator(self._cache, source)
        self._assembler = Assembler(self._cache, self._labels, source)
        self._readers = Readers(self._cache, self._labels, source.platform_instance)
        self._fetched: set[Relation] = set()
        self._models: dict[str, Relation] = {}
        self._datasets: dict[Relation, Dataset | None] = {}
        self._browsed: dict[str, Dataset] = {}
        self._assembled: dict[tuple[Entity, ...], Dataset] = {}
        self._upstreams: dict[str, dict[FieldPath, tuple[ColumnRef, ...]]] = {}
        self._undefined_labels: list[str] = []
        self._derivations: dict[str, Derivation] = {}
        self._traced: set[str] = set()

    def fetch(self, relations: Iterable[Relation], models: Mapping[str, Relation] = {}) -> None:
        """Load in batches. `models` maps dbt's unique ids to their relations in this run. Never raises."""
        with self._lock:
            self._models.update(models)
            if not self.store.remote:
                return
            wanted = [each for each in (*relations, *models.values()) if each not in self._fetched]
            self._locator.prepare(wanted)
            found: list[Entity] = []
            for relation in wanted:
                with suppress(CatalogError):
                    found += self._locator.relation(relation)
            elsewhere = [unique_id for unique_id in models if not self._own_group(unique_id)]
            self._cache.find_models(elsewhere)
            for unique_id in elsewhere:
                with suppress(CatalogError):
                    found += self._cache.model(unique_id)
            self._cache.follow(dataset.urn for dataset in found)
            self._fetched.update(wanted)

    def fetch_upstream(self, datasets: Iterable[Dataset]) -> None:
        """Load all that these datasets are made from, one level of lineage at a time. Never raises."""
        with self._lock:
            level = [self._group(dataset) for dataset in datasets] if self.store.remote else []
            while level := [group for group in level if group and group[0].urn not in self._traced]:
                urns: list[str] = []
                queries: list[str] = []
                for group in level:
                    self._traced.add(group[0].urn)
                    with suppress(CatalogError):
                        urns += upstream_urns(group)
                        queries += query_urns(group)
                self._locator.prepare_urns(urns)
                self._cache.follow([*urns, *queries])
                level = []
                for urn in dict.fromkeys(urns):
                    with suppress(CatalogError):
                        level.append(self._locator.at(urn))
                self._cache.follow(member.urn for group in level for member in group)

    def derivation(self, dataset: Dataset) -> Derivation:
        """The datasets, the column lineage and the SQL that a dataset is made from, one step up."""
        with self._lock:
            if dataset.urn not in self._derivations:
                group = self._group(dataset)
                found = {urn: self._assemble(self._locator.at(urn)) for urn in upstream_urns(group)}
                own = {member.urn for member in group}
                upstreams = {urn: each for urn, each in found.items() if each and each.urn not in own}
                self._derivations[dataset.urn] = describe(self._cache, group, upstreams)
            return self._derivations[dataset.urn]

    def interrupt(self) -> None:
        """Make no further request. Any thread may call this, also while another one is reading."""
        self.store.interrupt()

    def require_file(self) -> None:
        """Fail now on a catalog file that cannot be read, rather than once for each model."""
        if not self.store.remote:
            self.store.list_urns("tag")

    def loaded(self, relation: Relation) -> bool:
        """Whether `dataset` needs no request. Never waits."""
        return not self.store.remote or relation in self._fetched

    def dataset(self, relation: Relation) -> Dataset | None:
        """None when it is absent or soft-deleted. Waits for a `fetch` that is under way."""
        if relation not in self._datasets:
            with self._lock:
                self.fetch([relation])
                self._datasets[relation] = self._assemble(self._locator.relation(relation))
        return self._datasets[relation]

    def production_dataset(self, unique_id: str) -> Dataset | None:
        """The dataset that DataHub's dbt source made of a model, wherever this run builds it."""
        with self._lock:
            group = self._own_group(unique_id) or self._locator.model(unique_id)
            if self.store.remote:
                self._cache.follow(dataset.urn for dataset in group)
            return self._assemble(group)

    def own_urns(self, relations: Sequence[Relation]) -> dict[Relation, str | CatalogError]:
        """Where those very relations are datasets, with no mapping: the only URNs to write to."""
        found: dict[Relation, str | CatalogError] = {}
        with self._lock:
            self._locator.prepare(relations)
            for relation in relations:
                try:
                    if own := self._locator.own(relation):
                        found[relation] = own.urn
                except CatalogError as error:
                    found[relation] = error
        return found

    def vocabulary(self) -> list[Label]:
        """Every tag, term and structured property, also those that are used and not defined."""
        with self._lock:
            urns = {urn for kind in ("tag", "glossaryTerm") for urn in self.store.list_urns(kind)[0]}
            urns |= self.store.used_labels() | self._cache.labels_met()
            with suppress(CatalogError):  # An older server has no such type.
                urns.update(self.store.list_urns("structuredProperty")[0])
            self._cache.follow(urns)
            labels, denied = [], None
            for urn in sorted(urns):
                try:
                    labels.append(self._labels[urn])
                except DeniedError as error:
                    denied = error
            if denied and not labels:
                raise denied
            self._undefined_labels = [each.urn for each in labels if not self._cache[each.urn].aspects]
            return labels

    def candidates(self, relation: Relation) -> list[str]:
        """The URNs that are tried, in order."""
        return self._locator.candidates(relation)

    def similar(self, relation: Relation) -> list[Relation]:
        """The real tables that a missing one could be a slip for. Never raises."""
        with self._lock:
            return search.similar(relation, self._relations)

    def near_urns(self, relation: Relation) -> list[DatasetName]:
        """Datasets with this table name under any platform, instance, database or env, likeliest first."""
        with self._lock:
            urns, _ = self.store.list_urns("dataset", text=relation.name, limit=_MOST_SEARCHED)
        wanted = relation.folded()
        names = (parse_dataset(urn, self.source.platform_instance) for urn in urns)
        return sorted(
            (name for name in names if name.relation.name.lower() == wanted.name),
            key=lambda name: (
                name.relation.schema.lower() != wanted.schema,
                name.platform != self.source.platform,
                name.relation.database.lower() != wanted.database,
                name.platform == "dbt",
                name.urn,
            ),
        )

    def search(self, text: str) -> search.SearchResult:
        """Search the names and descriptions of tables and columns, on every platform."""
        with self._lock:
            live, skipped = self._searchable(text)
            return search.search(text, live, self.source.platform_instance, skipped)

    def browse(self, text: str) -> tuple[list[Dataset], int]:
        """The datasets that `search` would look through, without their siblings, and how many it skips.

        A server is not asked about each column, so labels that are set on schemaField entities are missing.
        """
        with self._lock:
            live, skipped = self._searchable(text)
            fresh = [entity for entity in live if entity.urn not in self._browsed]
            self._cache.follow(urn for entity in fresh for urn in label_urns(entity))
            for entity in fresh:
                with suppress(DeniedError):
                    self._browsed[entity.urn] = self._assembler.dataset([entity], not self.remote)
            found = [self._browsed[entity.urn] for entity in live if entity.urn in self._browsed]
            return found, skipped + len(live) - len(found)

    def downstream(self, dataset: Dataset, columns: Iterable[FieldPath] = ()) -> Downstream:
        """Every dataset, chart and dashboard downstream. A failure is a gap in the answer, not an error."""
        with self._lock:
            return self._readers.of(self._group(dataset), columns)

    def upstream_columns(self, dataset: Dataset, column: FieldPath) -> tuple[ColumnRef, ...]:
        """What DataHub's lineage says that a column is made from, one step up. Needs no request."""
        with self._lock:
            if dataset.urn not in self._upstreams:
                found = upstream_columns(self._group(dataset), self.source.platform_instance)
                self._upstreams[dataset.urn] = found
            return self._upstreams[dataset.urn].get(column, ())

    def snapshot(self) -> bytes:
        """All that was read or fetched so far, as a catalog file that gives the same answers."""
        with self._lock:
            keys = [
                Entity(urn, {f"{type_of(urn)}Key": Raw(json.encode({"name": id_of(urn)}))})
                for urn in self._undefined_labels
            ]
            taken = self.store.snapshot_time() or self._opened
            return write_snapshot([*self._cache.entities(), *keys], self._cache.failures(), taken)

    def notices(self) -> list[str]:
        """What a run should say about its catalog. Never raises."""
        with self._lock:
            taken = self.store.snapshot_time()
        if taken is None:
            return []
        hours = max(0, int(time.time() - taken) // 3600)
        count, unit = (hours // 24, "day") if hours >= 24 else (hours, "hour")
        age = f"{count} {unit}{'s' * (count != 1)}" if count else "under an hour"
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(taken))
        return [f"The catalog snapshot {self.description} is {age} old (taken {when})."]

    def _searchable(self, text: str) -> tuple[list[Entity], int]:
        urns, total = self.store.list_urns("dataset", limit=_MOST_SEARCHED)
        if total > len(urns):
            picked, _ = self.store.list_urns("dataset", text=text, limit=_MOST_SEARCHED)
            urns = list(dict.fromkeys(picked + urns))[:_MOST_SEARCHED]
        self._cache.read(urns)
        read = []
        for urn in urns:
            with suppress(DeniedError):
                read.append(self._cache[urn])
        return [dataset for dataset in read if dataset.live], total - len(read)

    def _assemble(self, group: Sequence[Entity]) -> Dataset | None:
        key = tuple(group)
        if key and key not in self._assembled:
            self._assembled[key] = self._assembler.dataset(group)
        return self._assembled.get(key)

    def _group(self, dataset: Dataset) -> list[Entity]:
        return [self._cache[urn] for urn in (dataset.urn, *dataset.siblings)]

    def _own_group(self, unique_id: str) -> list[Entity]:
        """The model's relation in this run, if DataHub knows it as that model.

        A warehouse connector also ingests development schemas, and those copies have no labels.
        """
        with suppress(CatalogError):
            group = self._locator.relation(self._models[unique_id]) if unique_id in self._models else []
            if any(dataset.custom_property("dbt_unique_id") == unique_id for dataset in group):
                return group
        return []

    @cached_property
    def _relations(self) -> list[Relation]:
        with suppress(CatalogError):
            for platform in (*self.source.platforms, "dbt"):
                urns, _ = self.store.list_urns("dataset", platform=platform, limit=_MOST_LISTED)
                names = [parse_dataset(urn, self.source.platform_instance) for urn in urns]
                names = [name for name in names if name.env == self.source.env.upper()]
                instance = self.source.platform_instance.lower()
                ours = [name for name in names if name.platform_instance.lower() == instance]
                if relations := [name.relation for name in (names if platform == "dbt" else ours)]:
                    return relations
        return []
