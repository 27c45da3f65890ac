"""The operations that mcp-server-datahub sends, with the fields of theirs that its eight read tools use."""

from tests.standin import graphql
from tests.standin.state import entity_type


def _entity(urn):
    kind = entity_type(urn)
    return {"urn": urn, "type": "SCHEMA_FIELD" if kind == "schemaField" else kind.upper()}


def _labels(state, holder):
    def named(urn, aspect):
        name = state.entities.get(urn, {}).get(aspect, {}).get("name")
        return {"urn": urn, "properties": name and {"name": name}}

    tags, terms = (
        holder.get("globalTags", {}).get("tags", ()),
        holder.get("glossaryTerms", {}).get("terms", ()),
    )
    return {
        "tags": {"tags": [{"tag": named(each["tag"], "tagProperties")} for each in tags]},
        "glossaryTerms": {"terms": [{"term": named(each["urn"], "glossaryTermInfo")} for each in terms]},
    }


def _fields(state, rows):
    kept = ("fieldPath", "nativeDataType", "description")
    return [{key: row.get(key) for key in kept} | _labels(state, row) for row in rows]


def _details(state, variables):
    urn = variables["urn"]
    aspects = state.entities.get(urn, {})
    edited = aspects.get("editableSchemaMetadata", {}).get("editableSchemaFieldInfo", ())
    details = {
        "properties": {"description": aspects.get("datasetProperties", {}).get("description")},
        "deprecation": aspects.get("deprecation"),
        "schemaMetadata": {"fields": _fields(state, aspects.get("schemaMetadata", {}).get("fields", ()))},
        "editableSchemaMetadata": {"editableSchemaFieldInfo": _fields(state, edited)},
    }
    return {"entity": {"urn": urn} | details | _labels(state, aspects)}


def _page(request, results, key="searchResults"):
    start = request.get("start") or 0
    page = results[start : start + request["count"]]
    return {"start": start, "count": len(page), "total": len(results), key: page}


def _search(state, variables, **fixed):
    request = variables | {"query": variables["query"].removeprefix("/q ")} | fixed
    results = [{"entity": {"urn": urn}} for urn in graphql.matching(state, request)]
    return {"searchAcrossEntities": _page(request, results) | {"facets": []}}


def _lineage(state, variables):
    request = variables["input"]
    start, direction = request["urn"], request["direction"]
    hops = graphql.reachable(state, start, direction)
    degrees = next(rule["values"] for rule in request["orFilters"][0]["and"] if rule["field"] == "degree")

    def path(urn):
        if hops[urn] == 1:
            return [start, urn]
        nearer = (each for each in hops if hops[each] == hops[urn] - 1)
        return [*path(next(n for n in nearer if graphql.reachable(state, n, direction).get(urn) == 1)), urn]

    results = [
        {"entity": _entity(urn), "degree": n, "paths": [{"path": [_entity(u) for u in path(urn)]}]}
        for urn, n in hops.items()
        if (str(n) if n < 3 else "3+") in degrees
    ]
    return {"searchAcrossLineage": _page(request, results)}


def _queries(state, variables):
    request = variables["input"]
    wanted = next(rule["values"] for rule in request["orFilters"][0]["and"] if rule["field"] == "entities")
    queries = [
        {"urn": urn, "properties": {"statement": aspects["queryProperties"]["statement"]}}
        for urn, aspects in state.entities.items()
        if any(each["entity"] in wanted for each in aspects.get("querySubjects", {}).get("subjects", ()))
    ]
    return {"listQueries": _page(request, queries, "queries")}


def _documents(state, variables):
    found = {urn: state.entities.get(urn, {}).get("documentInfo") for urn in variables["urns"]}
    return {"entities": [info and {"urn": urn, "info": info} for urn, info in found.items()]}


OPERATIONS = {
    "search": _search,
    "GetEntity": _details,
    "getRelatedDocuments": lambda state, variables: {"entity": {"relatedDocuments": None}},
    "GetEntityLineage": _lineage,
    "listQueries": _queries,
    "documentSearch": lambda state, variables: _search(state, variables, types=["DOCUMENT"]),
    "documentContent": _documents,
}
