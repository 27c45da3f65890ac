"""What the stand-in holds, and the OpenAPI routes over it."""

import copy
import json
import re
from collections import Counter
from pathlib import Path

from dbt_grounded.catalog.file.reader import read_aspects

_URN = re.compile(
    r"urn:li:(dataset:\(urn:li:dataPlatform:[^,()]+,[^,()]+,[A-Z_]+\)"
    r"|schemaField:\(urn:li:\w+:\(.+\),[^,()]+\)"
    r"|(?!dataset:|schemaField:)\w+:.+)",
    re.DOTALL,
)
_KEY_FIELDS = {
    "dataset": ["platform", "name", "origin"],
    "schemaField": ["parent", "fieldPath"],
    "chart": ["dashboardTool", "chartId"],
    "dashboard": ["dashboardTool", "dashboardId"],
    "tag": ["name"],
    "glossaryTerm": ["name"],
    "glossaryNode": ["name"],
}
ACTOR = "urn:li:corpuser:builder"


class Refusal(Exception):
    def __init__(self, status, error, message=None):
        self.status = status
        self.body = {"error": error} | ({"message": message} if message else {})


def entity_type(urn):
    return urn.split(":")[2]


class State:
    def __init__(self):
        self.entities = {}
        """By URN, then by aspect name: plain JSON values."""
        self.versions = Counter()
        self.unreadable = set()
        self.unwritable = set()
        self.read_only = False
        self.can_patch = True
        """False is a server before 1.1.0."""
        self.lacks = set()
        """GraphQL operations and search filters that it refuses."""
        self.page_size = 10_000
        self.total_limit = 10_000
        """A search's `total` stops here."""
        self.scoped_token = False
        """Its policy names owners, domains or URNs. Up to 1.7.0, OpenAPI then refuses every write."""
        self.assertion_lag = 0
        """How many reports fail after an assertion is defined, as up to 1.6.0 while its index trails."""
        self.lagging_assertions = Counter()
        self.unindexed = set()
        """URNs that the search index does not have yet."""
        self.partial_lineage = False
        self.assertion_results = {}
        """By assertion URN, then by time."""

    def load(self, catalog):
        """Add a catalog file, a folder of them or a `CatalogFile`."""
        if isinstance(catalog, str | Path):
            entities = {
                urn: {name: json.loads(bytes(raw)) for name, raw in aspects.items()}
                for urn, aspects in read_aspects(Path(catalog)).items()
            }
        else:
            entities = copy.deepcopy(catalog.entities)
        for urn, aspects in entities.items():
            for name, value in aspects.items():
                self.put(urn, name, value)
        return self

    def put(self, urn, name, value):
        """As on a real server, a write to an unknown URN creates the entity."""
        if urn not in self.entities:
            self.entities[urn] = _key_aspect(urn)
        self.entities[urn][name] = value
        self.versions[urn, name] += 1

    def delete(self, urn):
        for name in self.entities.pop(urn, {}):
            del self.versions[urn, name]

    def links(self, urn):
        elements = self.entities[urn].get("institutionalMemory", {}).get("elements", [])
        return [(link["url"], link["description"]) for link in elements]

    def is_live(self, urn):
        return urn in self.entities and not self.entities[urn].get("status", {}).get("removed")

    def batch_get(self, body, with_metadata):
        _check(body, self.unreadable, "READ")
        reply = {}
        for item in body:
            urn = item["urn"]
            held = self.entities.get(urn, {})
            for name in held.keys() & (item.keys() - {"urn"} or held.keys()):
                metadata = {"systemMetadata": {"version": str(self.versions[urn, name])}}
                envelope = {"value": held[name]} | (metadata if with_metadata else {})
                reply.setdefault(urn, {"urn": urn})[name] = envelope
        return list(reply.values())

    def patch(self, body):
        if not self.can_patch:
            raise Refusal(405, "Method Not Allowed")
        self._check_entity_type("UPDATE")
        _check(body, self.unwritable, "UPDATE")
        try:
            self._commit(
                (urn, name, _patched(self.entities.get(urn, {}).get(name, {}), envelope["value"]))
                for urn, name, envelope in _aspects(body)
            )
        except KeyError:
            raise Refusal(500, "Internal server error occurred") from None
        return body

    def replace(self, body):
        self._check_entity_type("CREATE")
        return self._replace(body)

    def ingest(self, proposal):
        """Rest.li's `ingestProposal`, which asks only for rights on the URN."""
        aspect = {"value": json.loads(proposal["aspect"]["value"]), "headers": proposal.get("headers", {})}
        try:
            self._replace([{"urn": proposal["entityUrn"], proposal["aspectName"]: aspect}])
        except Refusal as refusal:
            refusal.status = 422 if refusal.status == 412 else refusal.status
            raise
        return {"value": proposal["entityUrn"]}

    def _check_entity_type(self, operation):
        if self.scoped_token:
            raise Refusal(403, f"{ACTOR} is unauthorized to {operation} entities.")

    def _replace(self, body):
        _check(body, self.unwritable, "CREATE")
        for urn, name, envelope in _aspects(body):
            actual = str(self.versions[urn, name] or -1)
            expected = envelope.get("headers", {}).get("If-Version-Match", actual)
            if expected != actual:
                raise Refusal(
                    412, "Validation Error", f"Expected version {expected}, actual version {actual}"
                )
        self._commit((urn, name, envelope["value"]) for urn, name, envelope in _aspects(body))
        return body

    def _commit(self, changes):
        for change in list(changes):
            if not self.read_only:
                self.put(*change)


def _key_aspect(urn):
    kind = entity_type(urn)
    fields = _KEY_FIELDS.get(kind, ["id"])
    identifier = urn.split(":", 3)[3]
    parts = identifier[1:-1].rsplit(",", len(fields) - 1) if len(fields) > 1 else [identifier]
    return {f"{kind}Key": dict(zip(fields, parts, strict=False))}


def _check(body, denied, operation):
    """One URN that is malformed or denied fails the whole call."""
    for item in body:
        if not _URN.fullmatch(item["urn"]):
            raise Refusal(400, f"Invalid urn: {item['urn']}")
    if any(item["urn"] in denied for item in body):
        raise Refusal(403, f"{ACTOR} is unauthorized to {operation} entities.")


def _aspects(body):
    return [(item["urn"], name, item[name]) for item in body for name in item if name != "urn"]


def _patched(aspect, patch):
    """The generic patch: arrays become maps by key, so elements that share a key are merged."""
    aspect = copy.deepcopy(aspect)
    for name, keys in patch["arrayPrimaryKeys"].items():
        tree = {}
        for element in aspect.get(name, []):
            _parent(tree, [element[key] for key in keys], create=True)[element[keys[-1]]] = element
        aspect[name] = tree
    operations = [
        (each, [part.replace("~1", "/").replace("~0", "~") for part in each["path"].split("/")[1:]])
        for each in patch["patch"]
    ]
    for operation, path in operations:
        parent = _parent(aspect, path, create=True)
        if operation["op"] == "remove":
            parent.setdefault(path[-1], {})
    for operation, path in operations:
        if operation["op"] == "remove":
            del _parent(aspect, path)[path[-1]]
        else:
            _parent(aspect, path)[path[-1]] = operation["value"]
    for name, keys in patch["arrayPrimaryKeys"].items():
        level = [aspect[name]]
        for _ in keys:
            level = [child for node in level for child in node.values()]
        aspect[name] = level
    return aspect


def _parent(node, path, create=False):
    for part in path[:-1]:
        node = node.setdefault(part, {}) if create else node[part]
    return node
