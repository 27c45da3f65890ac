"""Who a model's config lets read it, and which of its columns the warehouse masks."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from dbt_grounded.project.artifact import Hook, ManifestColumn, ManifestNode

_READS = re.compile(r"select|all|owner|read|viewer|editor|admin|control", re.IGNORECASE)
_EVERYONE = re.compile(
    r"(\w+:)?(public|all|users|account users|allusers|allauthenticatedusers)", re.IGNORECASE
)
_MASK = re.compile(r"\bmask(ing\s+policy)?\s+\S", re.IGNORECASE)


def gives_read(privileges: Iterable[str]) -> bool:
    """`metadataViewer` and the like show only the schema."""
    return any(_READS.search(each) and "metadata" not in each.lower() for each in privileges)


def is_everyone(grantee: str) -> bool:
    return _EVERYONE.fullmatch(grantee) is not None


def grantees_of(node: ManifestNode) -> tuple[str, ...]:
    """Those whom `grants` gives a privilege that reads the rows."""
    grants = node.config.grants or {}
    given = (names for privilege, names in grants.items() if names and gives_read([privilege]))
    names = (str(each) for listed in given for each in (listed if isinstance(listed, list) else [listed]))
    return tuple(dict.fromkeys(name.strip().strip('"`') for name in names))


def masked_columns(node: ManifestNode, adapter: str, project_config: Mapping[str, Any]) -> tuple[str, ...]:
    """Only what dbt really applies counts: each adapter ignores a mask unless something else is set too."""
    columns = (node.columns or {}).values()
    return tuple(each.name.lower() for each in columns if _is_masked(each, node, adapter, project_config))


def _is_masked(
    column: ManifestColumn, node: ManifestNode, adapter: str, project_config: Mapping[str, Any]
) -> bool:
    config = node.config
    if column.policy_tags and adapter == "bigquery":
        return bool((config.persist_docs or {}).get("columns")) and config.materialized != "view"
    if column.column_mask and adapter == "databricks":
        flags = project_config.get("flags") or {}
        return bool(flags.get("use_materialization_v2")) and config.materialized != "view"
    if any(_MASK.search(each.expression or "") for each in column.constraints or ()):
        return bool((config.contract or {}).get("enforced")) and config.materialized != "view"
    # This is how the dbt_snow_mask package declares a policy, which its hook then applies.
    if any(holder and (holder.meta or {}).get("masking_policy") for holder in (column, column.config)):
        hooks = (each.sql if isinstance(each, Hook) else each for each in config.post_hook or ())
        return any("masking_policy" in hook for hook in hooks)
    return False


def with_grants(inherited: Mapping[str, Any] | None, given: object) -> dict[str, Any]:
    """As in dbt, `select` replaces the inherited grantees and `+select` adds to them."""
    grants = dict(inherited or {})
    for key, names in given.items() if isinstance(given, dict) else ():
        kept = grants.get(key[1:], []) if key.startswith("+") else []
        both = ([each] if isinstance(each, str) else each or [] for each in (kept, names))
        grants[key.removeprefix("+")] = [name for each in both for name in each]
    return grants
