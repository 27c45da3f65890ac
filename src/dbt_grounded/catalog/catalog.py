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
from dbt_grounded.catalog.derivation import Derivation, derivation_of
from dbt_grounded.catalog.downstream import Downstream, DownstreamFinder, upstream_columns
from dbt_grounded.catalog.entities import EntityCache
from dbt_grounded.catalog.file.snapshot import write_snapshot
from dbt_grounded.catalog.file.store import FileStore
from dbt_grounded.catalog.glossary import Glossary
from dbt_grounded.catalog.labels import LabelResolver
from dbt_grounded.catalog.locate import Locator
from dbt_grounded.catalog.model import ColumnRef, Dataset, DatasetName, Label
from dbt_grounded.catalog.models import ModelIndex
from dbt_grounded.catalog.preload import Preloader
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import DeniedError, Store
from dbt_grounded.catalog.urns import id_of, parse_dataset, type_of
from dbt_grounded.catalog.wildcards import WildcardIndex
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.errors import CatalogError

_MOST_LISTED = 10_000
_MOST_SEARCHED = 2_000
_LABEL_TYPES = ("tag", "glossaryTerm", "structuredProperty")


def open_catalog(source: CatalogSource) -> "Catalog":
    """Nothing is read yet, and no request is made."""
    if source.file:
        return Catalog(FileStore(source.file), source)
    from dbt_grounded.catalog.server.store import open_server

    return Catalog(open_server(source), source)


class Catalog:
    """One run's view of DataHub: nothing is read twice. Threads may share it.

    A method raises `CatalogError` when DataHub cannot answer, unless its docstring says that it does not.
    """

    def __init__(self, store: Store, source: CatalogSource) -> None:
        self.store = store
        self.source = source
        self.description = store.description
        self.remote = store.remote
        self._lock = RLock()
        self._opened = time.time()
        self._cache = EntityCache(store)
        self._glossary = Glossary(self._cache)
        self._model_index = ModelIndex(self._cache)
        self._labels = LabelResolver(self._cache, self._glossary)
        self._locator = Locator(self._cache, self._model_index, source)
        self._preloader = Preloader(self._cache, self._glossary, self._model_index, self._locator)
        self._assembler = Assembler(self._cache, self._labels, source)
        self._readers = DownstreamFinder(self._cache, self._preloader, self._labels, source.platform_instance)
        self._wildcards = WildcardIndex(store, source)
        self._fetched: set[Relation] = set()
        self._models: dict[str, Relation] = {}
        self._datasets: dict[Relation, Dataset | None] = {}
        self._browsed: dict[str, Dataset] = {}
        self._assembled: dict[tuple[Entity, ...], Dataset] = {}
        self._upstreams: dict[str, dict[FieldPath, tuple[ColumnRef, ...]]] = {}
        self._undefined_labels: set[str] = set()
        self._derivations: dict[str, Derivation] = {}

    def fetch(
        self,
        relations: Iterable[Relation],
        models: Mapping[str, Relation] = {},
        upstream_of: Iterable[Relation] = (),
    ) -> None:
        """Read ahead in batches. Never raises.

        `models` maps dbt's unique ids to their relations in this run. For the relations in `upstream_of`,
        everything upstream in DataHub's lineage is read too.
        """
        with self._lock:
            self._models.update(models)
            if self.remote:
                wanted = [each for each in (*relations, *models.values()) if each not in self._fetched]
                self._preloader.load(
                    (urn for each in wanted for urn in self.candidates(each)),
                    traced=(urn for each in upstream_of for urn in self.candidates(each)),
                    models=models,
                )
                self._fetched.update(wanted)

    def fetch_upstream(self, datasets: Iterable[Dataset]) -> None:
        """Read ahead all that these datasets are made from, one level of lineage at a time. Never raises."""
        with self._lock:
            if self.remote:
                self._preloader.load(
                    (), traced=(urn for each in datasets for urn in (each.urn, *each.siblings))
                )

    def derivation(self, dataset: Dataset) -> Derivation:
        """The datasets, the column lineage and the SQL that a dataset is made from, one step up."""
        with self._lock:
            if dataset.urn not in self._derivations:
                self._derivations[dataset.urn] = derivation_of(
                    self._cache, self._group(dataset), lambda urn: self._assemble(self._locator.at(urn))
                )
            return self._derivations[dataset.urn]

    def with_source(self, source: CatalogSource) -> "Catalog":
        """The same file or server, with other rules for naming its datasets."""
        return Catalog(self.store, source)

    def interrupt(self) -> None:
        """Make no further request. Any thread may call this, also while another one is reading."""
        self.store.interrupt()

    def require_file(self) -> None:
        """Fail now on a catalog file that cannot be read, rather than once for each model."""
        if not self.remote:
            self.store.list_urns("tag")

    def loaded(self, relation: Relation) -> bool:
        """Whether `dataset` needs no request. Never waits."""
        return not self.remote or relation in self._fetched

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
            if self.remote:
                self._preloader.load(dataset.urn for dataset in group)
            return self._assemble(group)

    def own_urns(self, relations: Sequence[Relation]) -> dict[Relation, str | CatalogError]:
        """The datasets of exactly these relations, with no mapping. Write-back may go to no others."""
        found: dict[Relation, str | CatalogError] = {}
        with self._lock:
            self.fetch(relations)
            for relation in relations:
                try:
                    if own := self._locator.own(relation):
                        found[relation] = own.urn
                except CatalogError as error:
                    found[relation] = error
        return found

    def entity(self, urn: str) -> Entity:
        """The raw aspects, as they were first read in this run."""
        with self._lock:
            return self._cache[urn]

    def entities(self, entity_type: str) -> list[Entity]:
        """Every live entity of a type that can be read. Meant for a file, since a server has too many."""
        found = self.store.read(entity_type, self.store.list_urns(entity_type)[0]).values()
        return [each for each in found if isinstance(each, Entity)]

    def count_datasets(self) -> int:
        return self.store.count_datasets()

    def vocabulary(self) -> list[Label]:
        """Every tag, term and structured property, also those that are used and not defined."""
        with self._lock:
            return self._resolved(self._glossary.all_labels() | self._preloader.followed)

    def common_labels(self) -> list[Label]:
        """The part of `vocabulary` that a server's first answers named. Never raises."""
        with self._lock, suppress(CatalogError):
            return self._resolved(self._glossary.likely_labels())
        return []

    def candidates(self, relation: Relation) -> list[str]:
        """The URNs that are tried, in order."""
        return self._locator.candidates(relation)

    def similar(self, relation: Relation) -> list[Relation]:
        """The real tables that a missing one could be a misspelling of. Never raises."""
        with self._lock:
            return search.similar(relation, self._relations)

    def matching(self, wildcard: Relation) -> list[Relation]:
        """The tables that a BigQuery wildcard such as `events_*` reads."""
        with self._lock:
            return self._wildcards.matching(wildcard)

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
            self._preloader.load(urn for entity in fresh for urn in label_urns(entity))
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
            failures = self._model_index.failures() | self._cache.failures() | self._glossary.failures()
            unreadable = {key: str(failures[key]) for key in sorted(failures)}
            return write_snapshot([*self._cache.entities(), *keys], unreadable, taken)

    def notices(self) -> list[str]:
        """What a run should say about its catalog. Never raises."""
        with self._lock:
            return [*self.store.notices(), *self._cache.notices()]

    def _resolved(self, urns: Iterable[str]) -> list[Label]:
        """The labels among these URNs. Denied ones are left out, unless all are denied."""
        wanted = sorted({urn for urn in urns if type_of(urn) in _LABEL_TYPES})
        self._preloader.load(wanted)
        labels, denied = [], None
        for urn in wanted:
            try:
                labels.append(self._labels[urn])
            except DeniedError as error:
                denied = error
        if denied and not labels:
            raise denied
        self._undefined_labels.update(each.urn for each in labels if not self._cache[each.urn].aspects)
        return labels

    def _searchable(self, text: str) -> tuple[list[Entity], int]:
        urns, total = self.store.list_urns("dataset", limit=_MOST_SEARCHED)
        if total > len(urns):
            total = self.count_datasets()
            picked, _ = self.store.list_urns("dataset", text=text, limit=_MOST_SEARCHED)
            urns = list(dict.fromkeys(picked + urns))[:_MOST_SEARCHED]
        read = self._readable(urns)
        return [dataset for dataset in read if dataset.live], total - len(read)

    def _readable(self, urns: Sequence[str]) -> list[Entity]:
        self._cache.read(urns)
        read = []
        for urn in urns:
            with suppress(DeniedError):
                read.append(self._cache[urn])
        return read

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
