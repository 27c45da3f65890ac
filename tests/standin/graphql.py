"""GraphQL, answered by operation name. An operation takes the state and the variables, and gives `data`."""

import json
import re
from collections import defaultdict

from msgspec import Raw

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.catalog.file.store import lineage_edges
from tests.standin.state import entity_type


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
        [(rule, set(rule.get("values") or ())) for rule in each["and"]]
        for each in request.get("orFilters") or ()
    ]
    return [
        urn
        for urn, aspects in sorted(state.entities.items())
        if (not types or entity_type(urn).lower() in types)
        and state.is_live(urn)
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
    found = bool(held) if rule.get("condition") == "EXISTS" else not values.isdisjoint(held)
    return found != bool(rule.get("negated"))


_INDEXED = {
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
    return {"nextScrollId": following, "total": len(results), "searchResults": results[start:end]}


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
    text = json.dumps(
        [state.entities[urn] for urn in matching(state, variables["input"])], ensure_ascii=False
    )
    values = sorted(set(re.findall(r'"(urn:li:(?:tag|glossaryTerm):[^"]+)"', text)))
    return {"aggregateAcrossEntities": {"facets": [{"aggregations": [{"value": each} for each in values]}]}}


def _assertions(state, variables):
    """The fields cannot be null, so the first failure ends the operation and blanks all its data."""
    data = {}
    for n in range(len(variables) // 3):
        urn, definition, result = (variables[f"{name}{n}"] for name in ("urn", "input", "result"))
        if definition["entityUrn"] in state.unwritable:
            raise GraphQLError("Unauthorized to perform this action.", 403, [f"define{n}"])
        info = {
            "type": "CUSTOM",
            "customAssertion": {"type": definition["type"], "entity": definition["entityUrn"]},
        }
        state.put(urn, "assertionInfo", info)
        state.assertion_results.setdefault(urn, {})[result["timestampMillis"]] = result
        data |= {f"define{n}": {"urn": urn}, f"report{n}": True}
    return data


OPERATIONS = {
    "groundedScroll": _scroll,
    "groundedLineage": _lineage,
    "groundedFacets": _facets,
    "groundedAssertions": _assertions,
}
