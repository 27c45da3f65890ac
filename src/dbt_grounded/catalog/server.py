"""The store over a DataHub server: OpenAPI for aspects, GraphQL for search and lineage."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.catalog.aspects import READ, Entity
from dbt_grounded.catalog.connection import Connection, RefusedError
from dbt_grounded.catalog.credentials import Credentials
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
_COLUMN_BATCH = 5000
"""Most columns are no entity of their own, so the reply stays small."""
_PAGE = 2000
_MOST_SPLITS = 100
_FLAGS = {"skipCache": True, "skipHighlighting": True, "skipAggregates": True}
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
    next_scroll_id: str | None
    total: int
    search_results: list[_Result]
    is_partial: bool | None = None


class _Bucket(Struct):
    value: str


class _Facet(Struct):
    aggregations: list[_Bucket]


class _Facets(Struct):
    facets: list[_Facet] | None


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
        self._broken: dict[str, CatalogError] = {}
        """By entity type: a failure that is no single URN's fault, and so not worth another request."""

    def may_have_columns(self, dataset: str) -> bool:
        return True

    def read(self, entity_type: str, urns: Sequence[str]) -> dict[str, Entity | CatalogError]:
        return dict(self.read_aspects(entity_type, urns, READ[entity_type]))

    def read_aspects(
        self, entity_type: str, urns: Sequence[str], names: Sequence[str], *, versions: bool = False
    ) -> dict[str, VersionedEntity | CatalogError]:
        path = f"/openapi/v3/entity/{entity_type}/batchGet" + ("?systemMetadata=true" if versions else "")
        wanted: dict[str, object] = {name: {} for name in names}
        found: dict[str, VersionedEntity | CatalogError] = {}
        pending = list(batches(urns, _COLUMN_BATCH if entity_type == "schemaField" else _BATCH))
        splits = 0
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
                if error.status not in (400, 403):
                    self._broken[entity_type] = _hint(error)
                    pending.append(batch)
                elif len(batch) == 1:
                    found[batch[0]] = DeniedError(f"{batch[0]} cannot be read. {_hint(error)}")
                elif splits < _MOST_SPLITS and time.monotonic() < deadline:
                    splits += 1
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
        on_platform = {"field": "platform", "values": [f"urn:li:dataPlatform:{platform}"]}
        return self._search(entity_type, on_platform if platform else None, text, limit)

    def models(self, unique_ids: Sequence[str]) -> list[str]:
        pairs = [f"dbt_unique_id={unique_id}" for unique_id in unique_ids]
        filters = ({"field": "customProperties", "values": batch} for batch in batches(pairs, _PAGE))
        return [urn for each in filters for urn in self._search("dataset", each)[0]]

    def containing_terms(self) -> list[str]:
        return self._search(
            "glossaryTerm", {"field": "hasRelatedTerms", "condition": "EXISTS", "values": []}
        )[0]

    def used_labels(self) -> set[str]:
        request = {
            "types": ["DATASET"],
            "query": "*",
            "facets": _LABEL_FACETS,
            "searchFlags": {"maxAggValues": 1000},
        }
        facets = self.connection.graphql(FACETS, {"input": request}, _Facets).facets
        values = (bucket.value for facet in facets or () for bucket in facet.aggregations)
        return {value for value in values if type_of(value) in ("tag", "glossaryTerm")}

    def downstream(self, urn: str) -> dict[str, int]:
        depths = {"field": "degree", "values": ["1", "2", "3+"]}
        request = {"urn": urn, "direction": "DOWNSTREAM", "query": "*", "orFilters": [{"and": [depths]}]}
        hops: dict[str, int] = {}
        partial = False
        try:
            for page in self._pages(self._lineage, request):
                hops |= {result.entity.urn: result.degree for result in page.search_results}
                partial = partial or bool(page.is_partial)
        except CatalogError as error:
            if "isPartial" in str(error) and "isPartial" in self._lineage:
                # Older servers lack the field, and fail where newer ones cut short.
                self._lineage = LINEAGE.replace(" isPartial", "")
                return self.downstream(urn)
            raise IncompleteLineageError(str(error), hops) from None
        if partial:
            raise IncompleteLineageError(f"DataHub cut the lineage of {urn} short.", hops)
        return hops

    def snapshot_time(self) -> None:
        return None

    def _search(
        self, entity_type: str, where: dict[str, Any] | None, text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        request: dict[str, Any] = {"types": [_GRAPHQL_TYPES[entity_type]], "query": text or "*"}
        if where:
            request["orFilters"] = [{"and": [where]}]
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
