"""The store over a DataHub server."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec import Struct

from dbt_grounded.catalog.aspects import READ, Entity, GlossaryRelatedTerms
from dbt_grounded.catalog.associations import label_urns
from dbt_grounded.catalog.parallel import batches, in_parallel
from dbt_grounded.catalog.server.batch_get import BatchReader, with_advice
from dbt_grounded.catalog.server.connection import Connection, RefusedError
from dbt_grounded.catalog.server.credentials import Credentials
from dbt_grounded.catalog.server.index import TOTAL_LIMIT, Filter, SearchIndex
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import DeniedError, Lookup
from dbt_grounded.catalog.urns import type_of
from dbt_grounded.errors import CatalogError

_MOST_SCANNED = 10_000
_MOST_SAMPLED = 2000
_KEYS_A_SEARCH = 250
"""A search without regard to case makes a clause of each key, and Elasticsearch allows 1,024."""
_LABEL_TYPES = ("tag", "glossaryTerm", "glossaryNode", "structuredProperty")
_LABEL_FACETS = (
    *("tags", "fieldTags", "editedFieldTags"),
    *("glossaryTerms", "fieldGlossaryTerms", "editedFieldGlossaryTerms"),
)


class _Query(NamedTuple):
    entity_type: str
    fields: tuple[str, ...]
    condition: str = "EQUAL"


_LOOKUPS: dict[Lookup, _Query] = {
    "spellings": _Query("dataset", ("urn",), "IEQUAL"),
    "fields": _Query("schemaField", ("parent",)),
    "jobs": _Query("dataJob", ("outputs", "outputDatasetEdges")),
}


class _Release(Struct):
    version: str = ""


class _Config(Struct):
    versions: dict[str, _Release] = {}


def open_server(source: CatalogSource) -> "ServerStore":
    return ServerStore(Connection(Credentials(source.server), source.timeout))


class ServerStore:
    remote = True

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.description = connection.server
        self.reader = BatchReader(connection)
        self._index = SearchIndex(connection)
        self._scans: dict[str, list[Entity] | None] = {}

    def version(self) -> str:
        """Empty when the server does not say, as behind a proxy that wants a token for everything."""
        try:
            config = self.connection.request("GET", "/config", None, _Config)
        except RefusedError as error:
            raise with_advice(error) from None
        except CatalogError as error:
            if "HTTP 401" not in str(error):
                raise
            return ""
        return next((release.version for release in config.versions.values()), "")

    def try_token(self) -> None:
        """Raises unless the token is accepted. `/config` needs none, so reaching it proves nothing."""
        for outcome in self.read("tag", ["urn:li:tag:pii"]).values():
            if isinstance(outcome, CatalogError) and not isinstance(outcome, DeniedError):
                raise outcome

    def read(
        self, entity_type: str, urns: Sequence[str], *, needed: bool = True
    ) -> dict[str, Entity | CatalogError]:
        # Reading a dataset's links now saves write-back a request.
        aspects = (*READ[entity_type], *(["institutionalMemory"] if entity_type == "dataset" else []))
        return dict(self.reader.read(entity_type, urns, aspects, split=needed))

    def look_up(self, lookup: Lookup, datasets: Sequence[str]) -> list[str]:
        return self._search_keys(_LOOKUPS[lookup], datasets)

    def list_urns(
        self, entity_type: str, *, platform: str = "", text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        on_platform = _filter("platform.keyword", "EQUAL", [f"urn:li:dataPlatform:{platform}"])
        return self._index.search([entity_type], [on_platform] if platform else [], text=text, limit=limit)

    def count_datasets(self) -> int:
        _, total = self.list_urns("dataset", limit=1)
        if total < TOTAL_LIMIT:
            return total
        with suppress(CatalogError):
            if (counted := sum(self._index.facets("dataset", ["platform"]).values())) >= total:
                return counted
        return self.list_urns("dataset")[1]

    def models(self, unique_ids: Sequence[str]) -> list[str]:
        wanted = set(unique_ids)
        try:
            pairs = [f"dbt_unique_id={unique_id}" for unique_id in unique_ids]
            return self._search_keys(_Query("dataset", ("customProperties",)), pairs)
        except RefusedError as error:
            return self._scan(
                "dataset",
                "datasetProperties",
                lambda each: each.custom_property("dbt_unique_id") in wanted,
                error,
            )

    def containing_terms(self) -> list[str]:
        try:
            return self._index.search(["glossaryTerm"], [_filter("hasRelatedTerms", "EXISTS", [])])[0]
        except RefusedError as error:
            return self._scan(
                "glossaryTerm",
                "glossaryRelatedTerms",
                lambda each: each[GlossaryRelatedTerms].has_related_terms,
                error,
            )

    def defined_labels(self, limit: int | None = None) -> list[str] | None:
        try:
            urns, total = self._index.search(_LABEL_TYPES, limit=limit)
        except RefusedError:  # An older server has no structured properties.
            urns, total = self._index.search(_LABEL_TYPES[:-1], limit=limit)
        return urns if total == len(urns) else None

    def used_labels(self, *, needed: bool = True) -> set[str]:
        try:
            values = self._index.facets("dataset", _LABEL_FACETS)
            return {value for value in values if type_of(value) in _LABEL_TYPES}
        except CatalogError:
            if not needed:
                raise
        # A server that cannot aggregate still shows the labels on its datasets.
        datasets = self.read("dataset", self.list_urns("dataset", limit=_MOST_SAMPLED)[0]).values()
        return {urn for each in datasets if isinstance(each, Entity) for urn in label_urns(each)}

    def downstream(self, urn: str) -> dict[str, int]:
        return self._index.downstream(urn)

    def interrupt(self) -> None:
        self.connection.interrupt()

    def notices(self) -> list[str]:
        return self.connection.notices()

    def snapshot_time(self) -> None:
        return None

    def _search_keys(self, query: _Query, keys: Sequence[str]) -> list[str]:
        searches = (
            partial(
                self._index.search,
                [query.entity_type],
                [_filter(field, query.condition, batch) for field in query.fields],
            )
            for batch in batches(keys, _KEYS_A_SEARCH)
        )
        return [urn for urns, _ in in_parallel(searches) for urn in urns]

    def _scan(
        self, entity_type: str, aspect: str, holds: Callable[[Entity], object], refusal: CatalogError
    ) -> list[str]:
        """Read every entity in place of a refused filter. It fails on too many, or on a denied one."""
        if entity_type not in self._scans:
            urns, total = self.list_urns(entity_type, limit=_MOST_SCANNED)
            found = (
                self.reader.read(entity_type, urns, [aspect], split=False)
                if total == len(urns)
                else {"": refusal}
            )
            entities: list[Entity] = [each for each in found.values() if isinstance(each, Entity)]
            self._scans[entity_type] = entities if len(entities) == len(found) else None
        if (scanned := self._scans[entity_type]) is None:
            raise refusal
        return [entity.urn for entity in scanned if holds(entity)]


def _filter(field: str, condition: str, values: Sequence[str]) -> Filter:
    return {"field": field, "condition": condition, "values": values}
