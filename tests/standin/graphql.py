"""GraphQL, answered by operation name. An operation takes the state and the variables, and gives `data`."""

import json
import re
import time
from collections import Counter, defaultdict

from msgspec import Raw

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.file.store import lineage_edges
from tests.standin.state import ACTOR, entity_type


class GraphQLError(Exception):
    def __init__(self, message, code=500, path=None):
        self.error = {"message": message, "path": path, "extensions": {"code": code}}


def answer(state, body, operations):
    """Failures come with HTTP 200."""
    named = re.search(r"(?:query|mutation)\s+(\w+)", body["query"])
    name = body.get("operationName") or (named[1] if named else "")
    try:
        if name not in operations or name in state.lacks:
            raise GraphQLError(f"The stand-in has no operation `{name}`", 400)
        return {"data": operations[name](state, body.get("variables") or {})}
    except GraphQLError as failure:
        return {"data": None, "errors": [failure.error]}


def matching(state, request):
    """The live URNs that a search's types, text and filters select."""
    for rule in (rule for each in request.get("orFilters") or () for rule in each["and"]):
        if rule["field"] in state.lacks:
            raise GraphQLError(f"Cannot filter on {rule['field']}", 400)
    types = {each.replace("_", "").lower() for each in request.get("types") or ()}
    words = [] if request["query"] == "*" else request["query"].lower().split()
    alternatives = [
        [(rule, _comparable(rule, rule.get("values") or ())) for rule in each["and"]]
        for each in request.get("orFilters") or ()
    ]
    return [
        urn
        for urn, aspects in sorted(state.entities.items())
        if (not types or entity_type(urn).lower() in types)
        and state.is_live(urn)
        and urn not in state.unindexed
        and all(word in f"{urn} {json.dumps(aspects)}".lower() for word in words)
        and any(all(_holds(*rule, urn, aspects) for rule in each) for each in alternatives or [[]])
    ]


def reachable(state, start, direction="DOWNSTREAM"):
    """By URN, the number of hops."""
    neighbours = defaultdict(list)
    for urn, aspects in state.entities.items():
        entity = Entity(urn, {name: Raw(json.dumps(value).encode()) for name, value in aspects.items()})
        for edge in lineage_edges(entity):
            near, far = edge if direction == "DOWNSTREAM" else reversed(edge)
            neighbours[near].append(far)
    hops, queue = {start: 0}, [start]
    for urn in queue:
        for each in neighbours[urn]:
            if each not in hops:
                hops[each] = hops[urn] + 1
                queue.append(each)
    del hops[start]
    return hops


def _holds(rule, values, urn, aspects):
    held = _INDEXED[rule["field"].removesuffix(".keyword")](urn, aspects)
    found = (
        bool(held) if rule.get("condition") == "EXISTS" else not values.isdisjoint(_comparable(rule, held))
    )
    return found != bool(rule.get("negated"))


def _comparable(rule, values):
    return set(map(str.lower, values) if rule.get("condition") == "IEQUAL" else values)


_INDEXED = {
    "urn": lambda urn, aspects: [urn],
    "parent": lambda urn, aspects: [urn[len("urn:li:schemaField:(") :].rpartition(",")[0]],
    "outputs": lambda urn, aspects: aspects.get("dataJobInputOutput", {}).get("outputDatasets") or [],
    "outputDatasetEdges": lambda urn, aspects: [
        edge["destinationUrn"]
        for edge in aspects.get("dataJobInputOutput", {}).get("outputDatasetEdges") or ()
    ],
    "_entityType": lambda urn, aspects: [entity_type(urn).upper()],
    "platform": lambda urn, aspects: re.findall(r"urn:li:dataPlatform:[^,]+", urn),
    "removed": lambda urn, aspects: [str(aspects.get("status", {}).get("removed", False)).lower()],
    "hasRelatedTerms": lambda urn, aspects: (
        aspects.get("glossaryRelatedTerms", {}).get("hasRelatedTerms") or []
    ),
    "customProperties": lambda urn, aspects: [
        f"{key}={value}"
        for key, value in aspects.get("datasetProperties", {}).get("customProperties", {}).items()
    ],
}


def _page(state, request, results):
    start = int(request.get("scrollId") or 0)
    end = start + min(request["count"], state.page_size)
    following = str(end) if end < len(results) else None
    return {
        "nextScrollId": following,
        "total": min(len(results), state.total_limit),
        "searchResults": results[start:end],
    }


def _scroll(state, variables):
    results = [{"entity": {"urn": urn}} for urn in matching(state, variables["input"])]
    return {"scrollAcrossEntities": _page(state, variables["input"], results)}


def _lineage(state, variables):
    request = variables["input"]
    results = [
        {"degree": hops, "entity": {"urn": urn}}
        for urn, hops in reachable(state, request["urn"], request["direction"]).items()
    ]
    return {"scrollAcrossLineage": _page(state, request, results) | {"isPartial": state.partial_lineage}}


def _facets(state, variables):
    urns = matching(state, variables["input"])
    field = variables["input"]["facets"][0]
    if field == "platform":
        values = [platform for urn in urns for platform in _INDEXED[field](urn, {})]
    else:
        text = json.dumps([state.entities[urn] for urn in urns], ensure_ascii=False)
        values = re.findall(r'"(urn:li:(?:tag|glossaryTerm):[^"]+)"', text)
    buckets = [{"value": value, "count": count} for value, count in sorted(Counter(values).items())]
    return {"aggregateAcrossEntities": {"facets": [{"field": field, "aggregations": buckets}]}}


def _numbered(variables):
    """The fields cannot be null, so the first failure ends the operation and blanks all its data."""
    return [(f"m{n}", variables[f"urn{n}"], variables[f"input{n}"]) for n in range(len(variables) // 2)]


def _require_rights(state, urn, field):
    if urn in state.unwritable:
        raise GraphQLError("Unauthorized to perform this action.", 403, [field])


def _define_assertions(state, variables):
    for field, urn, definition in _numbered(variables):
        _require_rights(state, definition["entityUrn"], field)
        if urn not in state.entities:
            state.lagging_assertions[urn] = state.assertion_lag
        custom = {"type": definition["type"], "entity": definition["entityUrn"]}
        state.put(urn, "assertionInfo", {"type": "CUSTOM", "customAssertion": custom})
    return {field: {"urn": urn} for field, urn, _ in _numbered(variables)}


def _report_assertions(state, variables):
    for field, urn, result in _numbered(variables):
        state.lagging_assertions[urn] -= 1
        if urn not in state.entities or state.lagging_assertions[urn] >= 0:
            raise GraphQLError(f"Assertion with urn {urn} does not exist", 500, [field])
        state.assertion_results.setdefault(urn, {})[result["timestampMillis"]] = result
    return {field: True for field, _, _ in _numbered(variables)}


def _links_for(state, request, field):
    _require_rights(state, request["resourceUrn"], field)
    if request["resourceUrn"] not in state.entities:
        raise GraphQLError("Resource does not exist.", 400, [field])
    return state.entities[request["resourceUrn"]].get("institutionalMemory", {}).get("elements", [])


def _add_link(state, variables):
    request = variables["input"]
    links = _links_for(state, request, "addLink")
    if (request["linkUrl"], request["label"]) in state.links(request["resourceUrn"]):
        raise GraphQLError("The link already exists.", 400, ["addLink"])
    link = {
        "url": request["linkUrl"],
        "description": request["label"],
        "createStamp": {"time": int(time.time() * 1000), "actor": ACTOR},
    }
    state.put(request["resourceUrn"], "institutionalMemory", {"elements": [*links, link]})
    return {"addLink": True}


def _remove_link(state, variables):
    """Without a label, every link with the URL goes."""
    request = variables["input"]
    kept = [
        link
        for link in _links_for(state, request, "removeLink")
        if link["url"] != request["linkUrl"] or request.get("label") not in (None, link["description"])
    ]
    state.put(request["resourceUrn"], "institutionalMemory", {"elements": kept})
    return {"removeLink": True}


def _privileges(state, variables):
    return {"dataset": {"privileges": {"canEditLinks": variables["urn"] not in state.unwritable}}}


OPERATIONS = {
    "groundedScroll": _scroll,
    "groundedLineage": _lineage,
    "groundedFacets": _facets,
    "groundedDefineAssertions": _define_assertions,
    "groundedReportAssertions": _report_assertions,
    "groundedAddLink": _add_link,
    "groundedRemoveLink": _remove_link,
    "groundedPrivileges": _privileges,
}
