"""Turns dbt's nodes into ours. The plugin and the manifest reader both come through here."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from dbt_grounded.common.names import Relation
from dbt_grounded.project.access import grantees_of, masked_columns, with_grants
from dbt_grounded.project.artifact import (
    Config,
    DeferRelation,
    ManifestColumn,
    ManifestExposure,
    ManifestNode,
)
from dbt_grounded.project.config import package_folder
from dbt_grounded.project.materializations.known import materialization_named
from dbt_grounded.project.model import EPHEMERAL_PREFIX, DeclaredColumn, Exposure, Kind, Node, Placement

_SECTIONS = {"model": "models", "snapshot": "snapshots", "seed": "seeds"}


def matters(node: ManifestNode) -> bool:
    """Whether it is a table, or runs SQL that can write one."""
    if node.resource_type == "test":
        return bool(node.config.store_failures or node.relation_name)
    return node.resource_type in ("model", "snapshot", "seed", "source", "operation", "function")


def node_from(node: ManifestNode, root: str, project_config: Mapping[str, Any], adapter: str) -> Node:
    """`root` is the root project's name, and `project_config` its dbt_project.yml, unrendered."""
    config = node.config
    package = "" if node.package_name == root else node.package_name
    path = node.original_file_path.replace("\\", "/").removeprefix("./")
    ephemeral = config.materialized == "ephemeral" and node.resource_type == "model"
    relation, rendered = relation_of(node), node.relation_name or ""
    is_source = node.resource_type == "source"
    production = _relation(node.defer_relation, node.name) if node.defer_relation else None
    is_elsewhere = production and production.folded() != relation.folded() and node.language != "python"
    if node.resource_type == "model" and package and not path and not node.raw_code:
        # Another project's model, as dbt Mesh and dbt-loom inject it, is read like a source.
        return Node(id=node.unique_id, name=node.name, kind="source", relation=relation, package=package)
    known = materialization_named(adapter, config.materialized or "table")
    keeps_rows = not known or known.keeps_rows or config.copy_materialization == "incremental"
    return Node(
        id=node.unique_id,
        name=node.name,
        kind=cast(Kind, node.resource_type),
        relation=Relation("", "", EPHEMERAL_PREFIX + relation.name) if ephemeral else relation,
        production=production,
        production_sql=(is_elsewhere and node.defer_relation and node.defer_relation.compiled_code) or "",
        package=package,
        path=path,
        file=f"{package_folder(project_config, package)}/{path}" if package else path,
        code=node.raw_code or "",
        parents=tuple(node.depends_on.nodes) if node.depends_on else (),
        version="" if node.version is None else str(node.version),
        fqn=tuple(node.fqn),
        tags=tuple(node.tags),
        ephemeral=ephemeral,
        python=node.language == "python",
        columns=tuple(map(_declared, node.columns.values())) if node.columns else (),
        placement=_placement(node, project_config, package),
        has_hooks=bool(config.pre_hook or config.post_hook or config.sql_header),
        delimiter=config.delimiter or ",",
        added_columns=_snapshot_columns(config) if node.resource_type == "snapshot" else (),
        declared=_as_declared(node, relation) if is_source else None,
        materialized=config.materialized or "",
        access=node.access or "",
        grantees=grantees_of(node),
        masked_columns=masked_columns(node, adapter, project_config),
        is_view=bool(known and known.follows_inputs),
        accumulates=node.resource_type == "snapshot" or (node.resource_type == "model" and keeps_rows),
        location=rendered if is_source and rendered.startswith(("'", "read_")) else "",
    )


def exposures_from(entries: Mapping[str, ManifestExposure]) -> dict[str, Exposure]:
    return {
        id_: Exposure(
            each.name,
            each.owner.name or ", ".join(_listed(each.owner.email or [])),
            tuple(each.depends_on.nodes),
        )
        for id_, each in entries.items()
    }


def relation_of(node: ManifestNode) -> Relation:
    return _relation(node, node.identifier or node.name)


def own_query(node: ManifestNode) -> str:
    return without_ephemerals(node.compiled_code or "", (cte.sql or "" for cte in node.extra_ctes or ()))


def without_ephemerals(sql: str, injected: Iterable[str]) -> str:
    """Undo dbt's inlining, so that an ephemeral model is analysed, and blamed, once."""
    ctes = ", ".join(injected)
    head, found, tail = sql.partition(ctes) if ctes else (sql, "", "")
    if found and tail.startswith(", "):
        return head + tail[2:]
    if found and head.endswith("with"):
        return head.removesuffix("with") + tail.removeprefix(" ")
    return sql


def _relation(node: ManifestNode | DeferRelation, name: str) -> Relation:
    parts = (node.database, node.schema, node.alias or name)
    return Relation(*((part or "").strip('"`[]') for part in parts))


def _as_declared(source: ManifestNode, relation: Relation) -> Relation:
    """A source that names no database is in the target's."""
    fixed_database = source.unrendered_database and "{" not in source.unrendered_database
    fixed_schema = "{" not in (source.unrendered_schema or "")
    return Relation(
        relation.database if fixed_database else "", relation.schema if fixed_schema else "", source.name
    )


def _declared(column: ManifestColumn) -> DeclaredColumn:
    name = column.name[1:-1] if column.name[:1] + column.name[-1:] in ('""', "``", "[]") else column.name
    tags = list(column.policy_tags or ())
    properties: list[tuple[str, str]] = []
    for holder in (column, column.config):
        if holder and holder.tags:
            tags += _listed(holder.tags)
        if holder and holder.meta:
            for key, value in _leaves(holder.meta):
                if str(value).lower() in ("true", "yes"):
                    tags.append(key)
                if type(value) is str:
                    properties.append((key, value))
                    tags += [value] if key == "tags" else []
    if not tags and not properties:
        return DeclaredColumn(name)
    return DeclaredColumn(name, tuple(dict.fromkeys(tags)), tuple(dict.fromkeys(properties)))


def _leaves(meta: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each value under its innermost key, as in `governance: {pii: true}` or `datahub: {tags: [pii]}`."""
    for key, value in meta.items():
        for item in _listed(value):
            yield from _leaves(item) if isinstance(item, dict) else [(str(key), item)]


def _snapshot_columns(config: Config) -> tuple[tuple[str, str], ...]:
    time = config.updated_at or ""
    columns = {"dbt_scd_id": " ".join([*_listed(config.unique_key or []), time])}
    columns |= dict.fromkeys(("dbt_updated_at", "dbt_valid_from", "dbt_valid_to"), time)
    if config.hard_deletes == "new_record":
        columns["dbt_is_deleted"] = ""
    renamed = config.snapshot_meta_column_names or {}
    return tuple((renamed.get(name) or name, made_of) for name, made_of in columns.items())


def folder_config(node: ManifestNode, project_config: Mapping[str, Any]) -> tuple[list[str], dict[str, Any]]:
    """The tags and the other configs that the root dbt_project.yml gives a node, unrendered."""
    tags: list[str] = []
    given: dict[str, Any] = {"access": "protected"}
    level = project_config.get(_SECTIONS.get(node.resource_type, ""))
    for part in (*node.fqn, ""):
        if not isinstance(level, dict):
            break
        for key in ("tags", "database", "schema", "group", "access", "materialized"):
            value = level.get(f"+{key}", level.get(key))
            if value is None or isinstance(value, dict):
                continue
            if key == "tags":
                tags += map(str, _listed(value))
            else:
                given[key] = value
        if isinstance(grants := level.get("+grants", level.get("grants")), dict):
            given["grants"] = with_grants(given.get("grants"), grants)
        level = level.get(part)
    return tags, given


def _placement(node: ManifestNode, project_config: Mapping[str, Any], package: str) -> Placement:
    """A value counts while it is the one that the root project gave: a model cannot permit itself."""
    tags, given = folder_config(node, project_config)
    schema_was_given = _was_given(node, given, "database") and _was_given(node, given, "schema")
    schemas = tuple(filter(None, (node.schema, node.config.schema)))
    return Placement(
        tags=tuple(tags),
        schemas=schemas if schema_was_given else (),
        # An installed package has a dbt_project.yml of its own, which gives its models their schemas.
        moved_to=() if schema_was_given or package else _moved_to(node, given, schemas),
        group=node.group if node.group and node.group == given.get("group") else "",
        access=node.access if node.access and node.access == given["access"] else "",
    )


def _moved_to(node: ManifestNode, given: Mapping[str, Any], schemas: tuple[str, ...]) -> tuple[str, ...]:
    """In another database, the same schema's name is another place."""
    return schemas if _was_given(node, given, "database") else tuple(f"{node.database}.{s}" for s in schemas)


def _was_given(node: ManifestNode, given: Mapping[str, Any], key: str) -> bool:
    return given.get(key) in (getattr(node.config, key), getattr(node.unrendered_config, key, None) or "")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
