"""The store over a DataHub server: OpenAPI for aspects, GraphQL for search and lineage."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.catalog.aspects import READ, Entity, GlossaryRelatedTerms
from dbt_grounded.catalog.associations import label_urns
from dbt_grounded.catalog.server.connection import Connection, RefusedError
from dbt_grounded.catalog.server.credentials import Credentials
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import DeniedError, IncompleteLineageError
from dbt_grounded.catalog.urns import type_of
from dbt_grounded.errors import CatalogError

Item = TypeVar("Item")

SCROLL = """query groundedScroll($input: ScrollAcrossEntitiesInput!) {
  scrollAcrossEntities(input: $input) { nextScrollId total searchResults { entity { urn } } }
}"""
LINEAGE = """query groundedLineage($input: ScrollAcrossLineageInput!) {
  scrollAcrossLineage(input: $input) { nextScrollId total isPartial searchResults { degree entity { urn } } }
}"""
FACETS = """query groundedFacets($input: AggregateAcrossEntitiesInput!) {
  aggregateAcrossEntities(input: $input) { facets { aggregations { value } } }
}"""

_BATCH = 800
_LIGHT_BATCH = 5000
"""For replies that stay small: those without schemas, and those on columns, few of which are entities."""
_PAGE = 2000
_MOST_SCANNED = 10_000
_MOST_SPLITS = 100
_FLAGS = {"skipCache": True, "skipHighlighting": True, "skipAggregates": True}
_LIVE = {"field": "removed", "values": ["true"], "negated": True}
_LABEL_FACETS = [
    *("tags", "fieldTags", "editedFieldTags"),
    *("glossaryTerms", "fieldGlossaryTerms", "editedFieldGlossaryTerms"),
]
_GRAPHQL_TYPES = {
    "dataset": "DATASET",
    "tag": "TAG",
    "glossaryTerm": "GLOSSARY_TERM",
    "structuredProperty": "STRUCTURED_PROPERTY",
}


class _Metadata(Struct):
    version: str | None = None


class _Envelope(Struct, rename="camel", gc=False):
    value: Raw
    system_metadata: _Metadata | None = None


class Urn(Struct):
    urn: str


class _Result(Struct):
    entity: Urn
    degree: int = 0


class _Page(Struct, rename="camel"):
    search_results: list[_Result]
    next_scroll_id: str | None = None
    total: int = 0
    is_partial: bool | None = None


class _Bucket(Struct):
    value: str


class _Facet(Struct):
    aggregations: list[_Bucket]


class _Facets(Struct):
    facets: list[_Facet] | None


class _Release(Struct):
    version: str = ""


class _Config(Struct):
    versions: dict[str, _Release] = {}


class VersionedEntity(Entity):
    """With each aspect's version, for a write that must not undo someone else's."""

    def __init__(self, urn: str, envelopes: dict[str, _Envelope]) -> None:
        super().__init__(urn, {name: each.value for name, each in envelopes.items()})
        self.versions = {
            name: each.system_metadata.version for name, each in envelopes.items() if each.system_metadata
        }


def open_server(source: CatalogSource) -> "ServerStore":
    return ServerStore(Connection(Credentials(source.server), source.timeout))


def batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


class ServerStore:
    remote = True

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.description = connection.server
        self._lineage = LINEAGE
        self._everything = cache(self._read_everything)
        self._broken: dict[str, CatalogError] = {}
        """By entity type: a failure that is no single URN's fault, and so not worth another request."""

    def version(self) -> str:
        """Empty when the server does not say, as behind a proxy that wants a token for everything."""
        try:
            config = self.connection.request("GET", "/config", None, _Config)
        except RefusedError as error:
            raise _hint(error) from None
        except CatalogError as error:
            if "HTTP 401" not in str(error):
                raise
            return ""
        return next((release.version for release in config.versions.values()), "")

    def try_token(self) -> None:
        """Raises unless it is accepted. `/config` needs none, so it proves nothing."""
        for outcome in self.read("tag", ["urn:li:tag:pii"]).values():
            if isinstance(outcome, CatalogError) and not isinstance(outcome, DeniedError):
                raise outcome

    def may_have_columns(self, dataset: str) -> bool:
        return True

    def read(self, entity_type: str, urns: Sequence[str]) -> dict[str, Entity | CatalogError]:
        return dict(self.read_aspects(entity_type, urns, READ[entity_type]))

    def read_aspects(
        self,
        entity_type: str,
        urns: Sequence[str],
        names: Sequence[str],
        *,
        versions: bool = False,
        splits: int = _MOST_SPLITS,
    ) -> dict[str, VersionedEntity | CatalogError]:
        path = f"/openapi/v3/entity/{entity_type}/batchGet" + ("?systemMetadata=true" if versions else "")
        wanted: dict[str, object] = {name: {} for name in names}
        found: dict[str, VersionedEntity | CatalogError] = {}
        heavy = "schemaMetadata" in names or "datasetProperties" in names
        pending = list(batches(urns, _BATCH if heavy else _LIGHT_BATCH))
        deadline = None
        while pending:
            batch = pending.pop()
            if entity_type in self._broken:
                found |= dict.fromkeys(batch, self._broken[entity_type])
                continue
            try:
                body = [{"urn": urn} | wanted for urn in batch]
                found |= _entities(self.connection.request("POST", path, body, list[dict[str, Raw]]))
            except RefusedError as error:
                # One URN that is denied or malformed fails its whole batch, which is then halved.
                deadline = deadline or time.monotonic() + self.connection.timeout
                if error.status == 413 and len(batch) > 1:  # A proxy limits the size of a request.
                    pending = [half for each in (*pending, batch) for half in batches(each, len(batch) // 2)]
                elif error.status not in (400, 403):
                    self._broken[entity_type] = _hint(error)
                    pending.append(batch)
                elif len(batch) == 1:
                    found[batch[0]] = DeniedError(f"{batch[0]} cannot be read. {_hint(error)}")
                elif splits and time.monotonic() < deadline:
                    splits -= 1
                    pending += batches(batch, (len(batch) + 1) // 2)
                else:
                    found |= dict.fromkeys(
                        batch, CatalogError(f"Many entities cannot be read. {_hint(error)}")
                    )
            except CatalogError as error:
                found |= dict.fromkeys(batch, error)
        return found

    def list_urns(
        self, entity_type: str, *, platform: str = "", text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        on_platform = {
            "field": "platform.keyword",
            "condition": "EQUAL",
            "values": [f"urn:li:dataPlatform:{platform}"],
        }
        return self._search(entity_type, on_platform if platform else None, text, limit)

    def models(self, unique_ids: Sequence[str]) -> list[str]:
        wanted = set(unique_ids)
        pairs = [f"dbt_unique_id={unique_id}" for unique_id in unique_ids]
        return self._find(
            "dataset",
            "datasetProperties",
            [{"field": "customProperties", "values": batch} for batch in batches(pairs, _PAGE)],
            lambda dataset: dataset.custom_property("dbt_unique_id") in wanted,
        )

    def containing_terms(self) -> list[str]:
        return self._find(
            "glossaryTerm",
            "glossaryRelatedTerms",
            [{"field": "hasRelatedTerms", "condition": "EXISTS", "values": []}],
            lambda term: term[GlossaryRelatedTerms].has_related_terms,
        )

    def used_labels(self) -> set[str]:
        request = {
            "types": ["DATASET"],
            "query": "*",
            "facets": _LABEL_FACETS,
            "searchFlags": {"maxAggValues": 1000},
        }
        with suppress(CatalogError):
            facets = self.connection.graphql(FACETS, {"input": request}, _Facets).facets
            values = (bucket.value for facet in facets or () for bucket in facet.aggregations)
            return {value for value in values if type_of(value) in ("tag", "glossaryTerm")}
        # A server that cannot aggregate still shows them on its datasets.
        datasets = self.read("dataset", self.list_urns("dataset", limit=_PAGE)[0]).values()
        return {urn for each in datasets if isinstance(each, Entity) for urn in label_urns(each)}

    def downstream(self, urn: str) -> dict[str, int]:
        depths = {"field": "degree", "values": ["1", "2", "3+"]}
        request = {"urn": urn, "direction": "DOWNSTREAM", "query": "*", "orFilters": [{"and": [depths]}]}
        hops: dict[str, int] = {}
        partial, total, received = False, 0, 0
        try:
            for page in self._pages(self._lineage, request):
                hops |= {result.entity.urn: result.degree for result in page.search_results}
                partial = partial or bool(page.is_partial)
                total, received = max(total, page.total), received + len(page.search_results)
        except CatalogError as error:
            if "isPartial" in str(error) and "isPartial" in self._lineage:
                # Older servers lack the field, and fail where newer ones cut short.
                self._lineage = LINEAGE.replace(" isPartial", "")
                return self.downstream(urn)
            raise IncompleteLineageError(str(error), hops) from None
        if partial or received < total:
            raise IncompleteLineageError(f"DataHub cut the lineage of {urn} short.", hops)
        return hops

    def interrupt(self) -> None:
        self.connection.interrupt()

    def snapshot_time(self) -> None:
        return None

    def _find(
        self, entity_type: str, aspect: str, filters: list[dict[str, Any]], holds: Callable[[Entity], object]
    ) -> list[str]:
        """The index trails writes, and servers differ in its filters, so it serves only a large catalog."""
        entities = self._everything(entity_type, aspect, _BATCH)
        if entities is None:
            try:
                return [urn for each in filters for urn in self._search(entity_type, each)[0]]
            except CatalogError:
                if (entities := self._everything(entity_type, aspect, _MOST_SCANNED)) is None:
                    raise
        return [entity.urn for entity in entities if holds(entity)]

    def _read_everything(self, entity_type: str, aspect: str, limit: int) -> list[Entity] | None:
        """None when there are more than `limit`, or one cannot be read."""
        urns, total = self._search(entity_type, None, limit=limit)
        if total > limit:
            return None
        found = self.read_aspects(entity_type, urns, [aspect], splits=0).values()
        entities: list[Entity] = [each for each in found if isinstance(each, Entity)]
        return entities if len(entities) == len(found) else None

    def _search(
        self, entity_type: str, where: dict[str, Any] | None, text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        request: dict[str, Any] = {"types": [_GRAPHQL_TYPES[entity_type]], "query": text or "*"}
        request["orFilters"] = [{"and": [where, _LIVE] if where else [_LIVE]}]
        if not text:
            request["sortInput"] = {"sortCriteria": [{"field": "urn", "sortOrder": "ASCENDING"}]}
        urns: list[str] = []
        total = 0
        for page in self._pages(SCROLL, request):
            urns += [result.entity.urn for result in page.search_results]
            total = max(total, page.total)
            if limit and len(urns) >= limit:
                return urns[:limit], max(total, len(urns))
        return urns, len(urns)

    def _pages(self, document: str, request: dict[str, Any]) -> Iterator[_Page]:
        request = request | {"count": _PAGE, "searchFlags": _FLAGS}
        seen = set()
        while True:
            page = self.connection.graphql(document, {"input": request}, _Page)
            yield page
            if not page.next_scroll_id:
                return
            if page.next_scroll_id in seen:
                raise CatalogError(f"DataHub at {self.description} lost its place in a list of results.")
            seen.add(page.next_scroll_id)
            request["scrollId"] = page.next_scroll_id


def _entities(reply: list[dict[str, Raw]]) -> dict[str, VersionedEntity]:
    found = {}
    try:
        for item in reply:
            urn = msgspec.json.decode(item.pop("urn"), type=str)
            envelopes = {name: msgspec.json.decode(raw, type=_Envelope) for name, raw in item.items()}
            found[urn] = VersionedEntity(urn, envelopes)
    except (KeyError, msgspec.DecodeError) as error:
        raise CatalogError(f"DataHub sent entities in a shape that is not its own: {error}.") from None
    return found


def _hint(error: RefusedError) -> CatalogError:
    hints = {
        403: " The token needs the privilege `View Entity Page` or `Get Entity`.",
        404: " Behind the web interface, the address ends in /api/gms.",
    }
    return CatalogError(f"{error}{hints.get(error.status, '')}")
