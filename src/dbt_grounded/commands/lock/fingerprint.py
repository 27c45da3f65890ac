"""The fingerprints in the lock.

macros/lock/fingerprint.sql has the same functions, in the same order. Both read a node as dbt's `graph` and
manifest.json give it, and use only what is the same in every target and every version of dbt.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from hashlib import md5
from typing import Any

from dbt_grounded.project.model import SEMANTIC_KINDS

GraphNode = Mapping[str, Any]

# dbt 1 and dbt 2 disagree on which of these words YAML reads as booleans.
_SPELLINGS = {
    **dict.fromkeys(("true", "yes", "on"), "true"),
    **dict.fromkeys(("false", "no", "off"), "false"),
    "none": "none",
}
_NOT_POLICY = ("audit", "evidence", "impact", "lock", "write_back")
_CONFIG = (
    "alias",
    "database",
    "delimiter",
    "hard_deletes",
    "materialized",
    "schema",
    "snapshot_meta_column_names",
    "sql_header",
    "unique_key",
)
_DEFINITION = (
    "defaults",
    "dimensions",
    "entities",
    "filter",
    "primary_entity",
    "query_params",
    "type_params",
)
_DEFINING_KEYS = """
    agg agg_time_dimension alias base_measure base_metric conversion_measure conversion_metric
    conversion_type_params cumulative_type_params denominator expr filter group_by measure metric
    metric_aggregation_params metrics name numerator semantic_model type where where_filters
    where_sql_template
""".split()  # noqa: SIM905


def digest(value: object) -> str:
    return _hash(_canonical(value))


def policy_digest(settings: Mapping[str, Any]) -> str:
    """A digest of `vars.grounded` before rendering, which is how Jinja sees it."""
    return digest({key: value for key, value in settings.items() if key not in _NOT_POLICY})


def variable_digest(name: str, declared: Mapping[str, Any]) -> str:
    """A digest of the variable's values in every scope of dbt_project.yml."""
    scopes = {"": declared, **declared}
    return digest(
        {scope: held[name] for scope, held in scopes.items() if type(held) is dict and name in held}
    )


def node_digest(
    node: GraphNode, selectors: Collection[str], root: str, graph: Mapping[str, GraphNode]
) -> str:
    """`selectors` are the keys used in `allow` entries. Tags and masks count only if they are used."""
    parts: dict[str, Any] = {"labels": column_labels(node)}
    if "masking_policy" in selectors:
        parts["masks"] = column_masks(node)
    if node["resource_type"] == "source":
        parts |= {key: node.get(key) for key in ("identifier", "unrendered_database", "unrendered_schema")}
    elif node["resource_type"] in SEMANTIC_KINDS:
        parts["definition"] = semantic_definition(node, graph)
    elif not node.get("test_metadata"):  # A generic test's id holds its arguments.
        parts |= outer_config(node) | {"code": node.get("raw_code")}
    if node["package_name"] == root:
        parts["path"] = node["original_file_path"].replace("\\", "/")
    if "tags" in selectors and node["resource_type"] not in SEMANTIC_KINDS:
        parts["tags"] = sorted(set(node.get("tags", ())))
    if node["resource_type"] == "model":
        parts |= {"group": node.get("group"), "access": node.get("access")}
    return digest({key: value for key, value in parts.items() if value})


def outer_config(node: GraphNode) -> dict[str, Any]:
    """The configuration that comes from YAML.

    dbt renders an inline `config()` for one target, so its keys are left out: the code's digest covers them.
    """
    code = re.sub(r"(?s)[{]#.*?#[}]", "", node.get("raw_code") or "")
    calls = " ".join(re.findall(r"(?s)\bconfig\s*[(].*?[)]\s*-?[%}][}]", code))
    inline = re.findall(r"""(\w+)["']?\s*[=:]""", calls.replace("-hook", "_hook"))
    inline += ["sql_header"] if "set_sql_header" in code else []
    written = node.get("unrendered_config") or {}
    config = {key: written[key] for key in _CONFIG if key in written and key not in inline}
    # Hooks from YAML and from `config()` accumulate, and the inline one comes last.
    return config | {key: hooks[:-1] if key in inline else hooks for key, hooks in hooks_of(node).items()}


def hooks_of(node: GraphNode) -> dict[str, list[str]]:
    config = node.get("config") or {}
    return {
        key: [hook if isinstance(hook, str) else hook["sql"] for hook in listed(hooks)]
        for key, spelling in (("pre_hook", "pre-hook"), ("post_hook", "post-hook"))
        if (hooks := config.get(spelling) or config.get(key))
    }


def column_labels(node: GraphNode) -> dict[str, Any]:
    """Each column's own tags and `meta`."""
    labels = {}
    for name, column in (node.get("columns") or {}).items():
        config = column.get("config") or {}
        # dbt 2 copies a table's tags to each column whose `config` has none.
        untagged = "config" in column and "tags" not in config
        inherited = untagged and set(listed(column.get("tags"))) <= set(node.get("tags", ()))
        tagged = (not inherited and column.get("tags"), config.get("tags"), column.get("policy_tags"))
        tags = sorted({tag for some in tagged for tag in listed(some)})
        meta = (column.get("meta") or {}) | (config.get("meta") or {})
        meta = {key: value for key, value in meta.items() if not isinstance(value, dict)}
        if tags or meta:
            labels[name] = [tags, meta]
    return labels


def column_masks(node: GraphNode) -> dict[str, list[str]]:
    """The ways in which dbt masks each column. A mask's own name may differ by target."""
    config, masks = node.get("config") or {}, {}
    for name, column in (node.get("columns") or {}).items():
        constraints = " ".join(each.get("expression") or "" for each in column.get("constraints") or ())
        ways = {
            "column_mask": column.get("column_mask"),
            "constraint": (config.get("contract") or {}).get("enforced")
            and re.findall(r"(?i)\bmask(?:ing\s+policy)?\s+\S", constraints),
            "policy_tags": (config.get("persist_docs") or {}).get("columns") and column.get("policy_tags"),
        }
        if used := [way for way, is_used in ways.items() if is_used]:
            masks[name] = sorted(used)
    return masks


def semantic_definition(node: GraphNode, graph: Mapping[str, GraphNode]) -> list[str]:
    """Each value that decides what a semantic model, a metric or a saved query reads, and where it goes.

    What only dbt 2 spells out is left out: the defaults, and a measure for each simple metric.
    """
    parent = graph.get(next(iter(node["depends_on"]["nodes"]), ""), {})
    time = (parent.get("defaults") or {}).get("agg_time_dimension")

    def values(place: str, value: Any) -> list[str]:
        if isinstance(value, Mapping):
            defaults = {"expr": value.get("name", node["name"]), "agg_time_dimension": time}
            is_copy = place.endswith("metric_aggregation_params")
            keys = (key for key in _DEFINING_KEYS if value.get(key) != defaults.get(key))
            keys = (key for key in keys if not (is_copy and key == "expr"))
            return [each for key in keys for each in values(f"{place}.{key}", value.get(key))]
        if isinstance(value, list | tuple):
            return [each for item in value for each in values(f"{place}.{_name_of(item)}", item)]
        return [] if value is None else [f"{place}={digest(value)}"]

    found = [each for key in _DEFINITION for each in values(key, node.get(key))]
    for measure in node.get("measures") or ():
        metric = graph.get(f"metric.{node['package_name']}.{measure['name']}", {}).get("type_params", {})
        if metric.get("measure") or not metric.get("metric_aggregation_params"):
            found += values("measures", [measure])
    for export in node.get("exports") or ():
        written = {**(node.get("unrendered_config") or {}), **(export.get("unrendered_config") or {})}
        place = [written.get(key) for key in ("database", "schema", "schema_name", "alias")]
        found.append(f"{export['name']}={digest(place)}")
    return sorted(found)


def seal(line: Mapping[str, Any], parents: Iterable[str], lock: Mapping[str, Any]) -> str:
    """Ties an entry to those it depends on, since git can merge two valid locks into an unverified one."""
    parts = [line["own"], line["facts"], line["status"], line.get("expires", ""), lock["policy"]]
    parts += [lock[key] for key in lock["everywhere"] + line.get("uses", [])]
    for id_ in sorted(set(parents)):
        parts += [id_, lock[id_]["facts"] if id_ in lock else ""]
    return _hash(" ".join(parts))


def listed(value: Any) -> list[Any]:
    return [] if not value else [value] if isinstance(value, str | dict) else list(value)


def _name_of(item: object) -> str:
    return str(item.get("name", "")) if isinstance(item, Mapping) else ""


def _canonical(value: object) -> str:
    if isinstance(value, Mapping):
        pairs = sorted(value.items(), key=lambda pair: str(pair[0]))
        return f"({''.join(_canonical(key) + _canonical(inner) for key, inner in pairs)})"
    if isinstance(value, list | tuple):
        return f"[{''.join(map(_canonical, value))}]"
    text = str(value).replace("\r", "").strip()
    text = _SPELLINGS.get(text.lower(), text)
    return f"{len(text)}:{text}"


def _hash(text: str) -> str:
    """MD5 is the only hash that dbt's Jinja has."""
    return md5(text.encode(), usedforsecurity=False).hexdigest()[:16]
