"""The store over a catalog file, which is read when first needed."""

import json
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from dbt_grounded.catalog import aspects
from dbt_grounded.catalog.aspects import Entity, destinations
from dbt_grounded.catalog.associations import label_urns
from dbt_grounded.catalog.file.reader import read_aspects
from dbt_grounded.catalog.file.snapshot import HEADER_URN, read_header
from dbt_grounded.catalog.store import DeniedError, Lookup
from dbt_grounded.catalog.urns import parse_field
from dbt_grounded.errors import CatalogError


class _Content:
    def __init__(self, path: Path) -> None:
        found = read_aspects(path)
        self.time: float | None = None
        self.unreadable: dict[str, str] = {}
        if HEADER_URN in found:
            try:
                header = read_header(found.pop(HEADER_URN))
                self.time, self.unreadable = header.time, json.loads(header.unreadable)
            except (ValueError, KeyError) as error:
                raise CatalogError(f"The header of the snapshot {path} is damaged: {error}.") from None
        self.entities = {urn: Entity(urn, each) for urn, each in found.items() if each}


class FileStore:
    remote = False

    def __init__(self, path: Path) -> None:
        self.description = str(path)
        self._path = path

    def read(
        self, entity_type: str, urns: Sequence[str], *, needed: bool = True
    ) -> dict[str, Entity | CatalogError]:
        content = self._loaded
        if isinstance(content, CatalogError):
            return dict.fromkeys(urns, content)
        found: dict[str, Entity | CatalogError] = {}
        for urn in urns:
            if urn in content.unreadable:
                found[urn] = DeniedError(f"When the snapshot was taken: {content.unreadable[urn]}")
            elif urn in content.entities:
                found[urn] = content.entities[urn]
        return found

    def look_up(self, lookup: Lookup, datasets: Sequence[str]) -> list[str]:
        return [urn for dataset in datasets for urn in self._belonging.get((lookup, dataset.lower()), ())]

    def count_datasets(self) -> int:
        return self.list_urns("dataset")[1]

    def defined_labels(self, limit: int | None = None) -> list[str]:
        return [
            urn for kind in ("tag", "glossaryTerm", "structuredProperty") for urn in self.list_urns(kind)[0]
        ]

    def list_urns(
        self, entity_type: str, *, platform: str = "", text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        prefix = f"urn:li:{entity_type}:" + (f"(urn:li:dataPlatform:{platform}," if platform else "")
        urns = [entity.urn for entity in self._starting(prefix) if entity.live]
        return urns, len(urns)

    def models(self, unique_ids: Sequence[str]) -> list[str]:
        for unique_id in unique_ids:
            self._repeat_failure(unique_id)
        return [urn for unique_id in unique_ids for urn in self._by_unique_id.get(unique_id, ())]

    def containing_terms(self) -> list[str]:
        self._repeat_failure("hasRelatedTerms")
        terms = self._starting("urn:li:glossaryTerm:")
        return [term.urn for term in terms if term[aspects.GlossaryRelatedTerms].has_related_terms]

    def used_labels(self, *, needed: bool = True) -> set[str]:
        return {urn for entity in self._starting("") if entity.live for urn in label_urns(entity)}

    def downstream(self, urn: str) -> dict[str, int]:
        hops = {urn.lower(): (urn, 0)}
        queue = [urn.lower()]
        for current in queue:
            for reader in self._readers.get(current, ()):
                if reader.lower() not in hops:
                    hops[reader.lower()] = (reader, hops[current][1] + 1)
                    queue.append(reader.lower())
        return dict(list(hops.values())[1:])

    def interrupt(self) -> None:
        pass

    def notices(self) -> list[str]:
        if (taken := self.snapshot_time()) is None:
            return []
        hours = max(0, int(time.time() - taken) // 3600)
        count, unit = (hours // 24, "day") if hours >= 24 else (hours, "hour")
        age = f"{count} {unit}{'s' * (count != 1)}" if count else "under an hour"
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(taken))
        return [f"The catalog snapshot {self.description} is {age} old (taken {when})."]

    def snapshot_time(self) -> float | None:
        return None if isinstance(self._loaded, CatalogError) else self._loaded.time

    @cached_property
    def _loaded(self) -> _Content | CatalogError:
        try:
            return _Content(self._path)
        except CatalogError as error:
            return error

    @property
    def _content(self) -> _Content:
        if isinstance(self._loaded, CatalogError):
            raise self._loaded.with_traceback(None)
        return self._loaded

    def _starting(self, prefix: str) -> Iterator[Entity]:
        return (entity for urn, entity in self._content.entities.items() if urn.startswith(prefix))

    def _repeat_failure(self, search: str) -> None:
        if search in self._content.unreadable:
            raise CatalogError(f"When the snapshot was taken: {self._content.unreadable[search]}")

    @cached_property
    def _belonging(self) -> dict[tuple[Lookup, str], list[str]]:
        """By lookup, and by a dataset's URN in lower case."""
        index: dict[tuple[Lookup, str], list[str]] = defaultdict(list)
        for urn in self._content.entities:
            if urn.startswith("urn:li:dataset:"):
                index["spellings", urn.lower()].append(urn)
        for urn in (*self._content.entities, *self._content.unreadable):
            if urn.startswith("urn:li:schemaField:"):
                index["fields", parse_field(urn)[0].lower()].append(urn)
        for job in self._starting("urn:li:dataJob:"):
            for output in job[aspects.DataJobInputOutput].outputs:
                index["jobs", output.lower()].append(job.urn)
        return index

    @cached_property
    def _by_unique_id(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for dataset in self._starting("urn:li:dataset:"):
            if unique_id := dataset.custom_property("dbt_unique_id"):
                index[unique_id].append(dataset.urn)
        return index

    @cached_property
    def _readers(self) -> dict[str, list[str]]:
        readers = defaultdict(list)
        for entity in self._starting(""):
            if entity.live:
                for upstream, downstream in lineage_edges(entity):
                    readers[upstream.lower()].append(downstream)
        return readers


def lineage_edges(entity: Entity) -> Iterator[tuple[str, str]]:
    """The lineage that an entity records, as pairs of upstream and downstream."""
    lineage, job = entity[aspects.UpstreamLineage], entity[aspects.DataJobInputOutput]
    chart, dashboard = entity[aspects.ChartInfo], entity[aspects.DashboardInfo]
    inputs = [
        *(upstream.dataset for upstream in lineage.upstreams),
        *(field.schema_field_urn for field in entity[aspects.InputFields].fields),
        *map(aspects.unwrap, chart.inputs or ()),
        *destinations(None, chart.input_edges),
        *job.inputs,
        *destinations(dashboard.charts, dashboard.chart_edges),
        *destinations(dashboard.datasets, dashboard.dataset_edges),
        *destinations(None, dashboard.dashboards),
    ]
    yield from ((urn, entity.urn) for urn in inputs)
    yield from ((entity.urn, urn) for urn in job.outputs)
    for columns in (*(lineage.fine_grained_lineages or ()), *(job.fine_grained_lineages or ())):
        yield from ((up, down) for up in columns.upstreams or () for down in columns.downstreams or ())
