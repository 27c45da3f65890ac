"""DataHub's JSON patches, which address an array's element by its key fields and not by position."""

from typing import Any

Keys = dict[str, list[str]]

LINK_KEYS: Keys = {"elements": ["url", "description"]}
_BUILT_IN_KEYS: Keys = {
    "editableSchemaFieldInfo": ["fieldPath"],
    "owners": ["owner", "type"],
    "properties": ["propertyUrn"],
    "fields": ["fieldPath"],
    "siblings": [""],
    "tags": ["tag"],
    "terms": ["urn"],
    "upstreams": ["dataset"],
    "inputEdges": ["destinationUrn"],
    "chartEdges": ["destinationUrn"],
    "datasetEdges": ["destinationUrn"],
    "dashboards": ["destinationUrn"],
    "inputDatasetEdges": ["destinationUrn"],
    "outputDatasetEdges": ["destinationUrn"],
}


def pointer(*parts: str) -> str:
    return "".join("/" + part.replace("~", "~0").replace("/", "~1") for part in parts)


def pointer_parts(path: str) -> list[str]:
    return [part.replace("~1", "/").replace("~0", "~") for part in path.split("/")[1:]]


def apply_patch(aspect: dict[str, Any], patch: Any) -> None:
    """Change an aspect by a list of operations, or by an object that also names the arrays' keys."""
    generic = patch if isinstance(patch, dict) else {"patch": patch}
    keys = _BUILT_IN_KEYS | generic.get("arrayPrimaryKeys", {})
    for operation in generic["patch"]:
        if operation["op"] not in ("add", "replace", "remove"):
            raise ValueError(f"the operation `{operation['op']}` is not supported")
        parts = pointer_parts(operation["path"])
        value = None if operation["op"] == "remove" else operation["value"]
        if parts[0] == "schemaFieldInfo":  # The SDK's word for `fields`.
            parts[0] = "fields"
        if parts[0] == "fineGrainedLineages" and len(parts) == 5:
            # The path holds the whole edge: transformation, downstream column, query, upstream column.
            edge = {"upstreams": [parts[4]], "downstreams": [parts[2]]}
            others = [each for each in aspect.get(parts[0]) or [] if each | edge != each]
            aspect[parts[0]] = others if value is None else [*others, edge]
        else:
            _put(aspect, parts, value, keys)


def _put(node: dict[str, Any], parts: list[str], value: Any, keys: Keys) -> None:
    """Set the value at a path, or remove it if the value is None."""
    name, *rest = parts
    if not rest:
        if value is None:
            node.pop(name, None)
        else:
            node[name] = value
    elif name not in keys and not isinstance(node.get(name), list):
        node[name] = node.get(name) or {}
        _put(node[name], rest, value, keys)
    else:
        identity = dict(zip(keys.get(name, ["destinationUrn"]), rest, strict=False))
        rest = rest[len(identity) :]
        elements = node.get(name) or []
        found = [each for each in elements if all(_key(each, key) == part for key, part in identity.items())]
        if not rest:
            node[name] = [each for each in elements if each not in found] + ([] if value is None else [value])
            return
        if not found:
            found = [dict(identity)]
            node[name] = elements + found
        _put(found[0], rest, value, keys)


def _key(element: Any, key: str) -> Any:
    for name in filter(None, key.split("\u241f")):
        element = (element.get(name) if isinstance(element, dict) else element) or ""
    return element
