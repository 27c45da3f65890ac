"""DataHub's search index and lineage graph, through GraphQL. Both trail writes by a few seconds."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from dbt_grounded.catalog.server.connection import Connection, RequestTimeoutError
from dbt_grounded.catalog.store import IncompleteLineageError
from dbt_grounded.common.names import split_words
from dbt_grounded.errors import CatalogError

Filter = dict[str, Any]

SCROLL = """query groundedScroll($input: ScrollAcrossEntitiesInput!) {
  scrollAcrossEntities(input: $input) { nextScrollId total searchResults { entity { urn } } }
}"""
LINEAGE = """query groundedLineage($input: ScrollAcrossLineageInput!) {
  scrollAcrossLineage(input: $input) { nextScrollId total isPartial searchResults { degree entity { urn } } }
}"""
FACETS = """query groundedFacets($input: AggregateAcrossEntitiesInput!) {
  aggregateAcrossEntities(input: $input) { facets { field aggregations { value count } } }
}"""

TOTAL_LIMIT = 10_000
"""A search's `total` never exceeds this, however many entities match."""
_PAGE = 1000
_FLAGS = {"skipCache": True, "skipHighlighting": True, "skipAggregates": True}
_LIVE = {"field": "removed", "values": ["true"], "negated": True}


class _Urn(Struct):
    urn: str


class _Hit(Struct):
    entity: _Urn
    degree: int = 0


class _Page(Struct, rename="camel"):
    search_results: list[_Hit]
    next_scroll_id: str | None = None
    total: int = 0
    is_partial: bool | None = None


class _Bucket(Struct):
    value: str
    count: int = 0


class _Facet(Struct):
    aggregations: list[_Bucket]
    field: str = ""


class _Facets(Struct):
    facets: list[_Facet] | None


class SearchIndex:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lineage = LINEAGE

    def search(
        self,
        entity_types: Sequence[str],
        any_of: Sequence[Filter] = (),
        *,
        text: str = "",
        limit: int | None = None,
    ) -> tuple[list[str], int]:
        """Live entities, and at least how many match: more than the list holds, if it was cut short."""
        request = _request(entity_types, any_of, text)
        if not text:
            request["sortInput"] = {"sortCriteria": [{"field": "urn", "sortOrder": "ASCENDING"}]}
        urns: list[str] = []
        total = 0
        # Asking for one more than the limit shows whether there are more.
        for page in self._pages(SCROLL, request, min(_PAGE, limit + 1) if limit else _PAGE):
            urns += [hit.entity.urn for hit in page.search_results]
            total = max(total, page.total, len(urns))
            if limit and len(urns) >= limit and total > limit:
                return urns[:limit], total
        return urns, len(urns)

    def facets(self, entity_type: str, fields: Sequence[str]) -> dict[str, int]:
        """The commonest values of these fields, each with its exact count."""
        request = _request([entity_type], (), "") | {"facets": fields, "searchFlags": {"maxAggValues": 1000}}
        facets = self._connection.graphql(FACETS, {"input": request}, _Facets).facets or ()
        return {
            each.value: each.count
            for facet in facets
            if facet.field in ("", *fields)
            for each in facet.aggregations
        }

    def downstream(self, urn: str) -> dict[str, int]:
        depths = {"field": "degree", "values": ["1", "2", "3+"]}
        request = {"urn": urn, "direction": "DOWNSTREAM", "query": "*", "orFilters": [{"and": [depths]}]}
        hops: dict[str, int] = {}
        partial, total, received = False, 0, 0
        try:
            # The server walks the whole graph for the first page, so a smaller page would be no faster.
            for page in self._pages(self._lineage, request, _PAGE, self._connection.patience):
                hops |= {hit.entity.urn: hit.degree for hit in page.search_results}
                partial = partial or bool(page.is_partial)
                total, received = max(total, page.total), received + len(page.search_results)
        except CatalogError as error:
            if "isPartial" in str(error) and "isPartial" in self._lineage:
                # Older servers lack the field. They fail where newer ones return a part.
                self._lineage = LINEAGE.replace(" isPartial", "")
                return self.downstream(urn)
            raise IncompleteLineageError(str(error), hops) from None
        if partial or received < total:
            raise IncompleteLineageError(f"DataHub cut the lineage of {urn} short.", hops)
        return hops

    def _pages(
        self, document: str, request: dict[str, Any], size: int, timeout: float = 0
    ) -> Iterator[_Page]:
        request = request | {"count": size, "searchFlags": _FLAGS}
        seen = set()
        while True:
            try:
                page = self._connection.graphql(document, {"input": request}, _Page, timeout)
            except RequestTimeoutError:
                self._connection.allow_retry()
                request["count"] = (request["count"] + 1) // 2
                continue
            yield page
            if not page.next_scroll_id:
                return
            if page.next_scroll_id in seen:
                raise CatalogError(
                    f"DataHub at {self._connection.server} lost its place in a list of results."
                )
            seen.add(page.next_scroll_id)
            request["scrollId"] = page.next_scroll_id


def _request(entity_types: Sequence[str], any_of: Sequence[Filter], text: str) -> dict[str, Any]:
    return {
        "types": ["_".join(split_words(each)).upper() for each in entity_types],
        "query": text or "*",
        "orFilters": [{"and": [each, _LIVE]} for each in any_of] or [{"and": [_LIVE]}],
    }
