"""dbt's project in memory, as the pipeline sees it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from dbt_grounded.loading import ARTIFACTS
from dbt_grounded.plugin.variables import variables
from dbt_grounded.project.config import parse_settings, read_project_file
from dbt_grounded.project.manifest import artifact
from dbt_grounded.project.model import ANALYSES, Compiled, Node, Project
from dbt_grounded.project.nodes import matters, node_from
from dbt_grounded.project.relationships import relationships_in
from dbt_grounded.project.settings import Settings


def settings_of(config: Any) -> Settings:
    return parse_settings(variables(config, config.cli_vars).get("grounded"), config.to_target_dict())


def our_folder(config: Any) -> Path:
    return Path(config.project_target_path, ARTIFACTS).absolute()


def project_of(task: Any, compile_: Callable[[Node], Compiled]) -> Project:
    config, manifest = task.config, task.manifest
    directory = Path(config.project_root).absolute()
    project_file = read_project_file(directory)
    state = task.previous_defer_state or task.previous_state
    production = {**state.manifest.nodes, **state.manifest.sources} if state and state.manifest else {}
    entries = (
        _entry(node, production.get(id_))
        for id_, node in (*manifest.nodes.items(), *manifest.sources.items())
        if node.resource_type != "test" or _stores_failures(node, config.args)
    )
    return Project(
        name=config.project_name,
        directory=directory,
        dialect=config.credentials.type,
        database=config.credentials.database or "",
        schema=config.credentials.schema or "",
        nodes={
            entry.unique_id: node_from(entry, config.project_name, project_file)
            for entry in entries
            if matters(entry)
        },
        compile=compile_,
        cache_file=our_folder(config) / ANALYSES,
        relationships=relationships_in(manifest.nodes.values()),
    )


def sender_of(node: Any) -> Node:
    """For a node that makes no table, and can still send SQL: a test, a unit test, a function."""
    file = node.original_file_path.replace("\\", "/")
    parents = tuple(node.depends_on.nodes)
    return Node(id=node.unique_id, name=node.name, kind="operation", path=file, file=file, parents=parents)


def _stores_failures(test: Any, flags: Any) -> bool:
    asked = test.config.store_failures
    return bool(getattr(flags, "STORE_FAILURES", False) if asked is None else asked)


def _source_yaml(node: Any) -> list[object]:
    """A source that was pointed at another table is no longer production's."""
    return [vars(node).get(key) for key in ("unrendered_database", "unrendered_schema", "identifier")]


def _entry(node: Any, production: Any) -> artifact.ManifestNode:
    """What manifest.json would say of it."""
    config, fields = node.config, vars(node)
    # The keys that an adapter defines, `sql_header` among them, are not attributes.
    configured = vars(config) | config._extra
    snapshot_columns = configured.get("snapshot_meta_column_names")
    depends_on = fields.get("depends_on")
    has_table = production and production.relation_name and _source_yaml(production) == _source_yaml(node)
    return artifact.ManifestNode(
        unique_id=node.unique_id,
        resource_type=node.resource_type.value,
        name=node.name,
        package_name=node.package_name,
        original_file_path=node.original_file_path,
        fqn=node.fqn,
        database=node.database,
        schema=node.schema,
        alias=fields.get("alias"),
        identifier=fields.get("identifier"),
        relation_name=node.relation_name if node.resource_type == "source" else None,
        unrendered_database=fields.get("unrendered_database"),
        unrendered_schema=fields.get("unrendered_schema"),
        version=fields.get("version"),
        language=fields.get("language"),
        group=fields.get("group"),
        access=str(fields.get("access", "")),
        config=artifact.Config(
            materialized=configured.get("materialized"),
            database=configured.get("database"),
            schema=configured.get("schema"),
            sql_header=configured.get("sql_header"),
            pre_hook=[hook.sql for hook in configured.get("pre_hook", ())],
            post_hook=[hook.sql for hook in configured.get("post_hook", ())],
            delimiter=configured.get("delimiter"),
            store_failures=node.resource_type == "test",
            unique_key=configured.get("unique_key"),
            updated_at=configured.get("updated_at"),
            hard_deletes=configured.get("hard_deletes"),
            snapshot_meta_column_names=snapshot_columns and snapshot_columns.to_dict(),
        ),
        unrendered_config=msgspec.convert(node.unrendered_config, artifact.UnrenderedConfig),
        columns=msgspec.convert(node.columns, dict[str, artifact.ManifestColumn], from_attributes=True),
        depends_on=artifact.DependsOn(getattr(depends_on, "nodes", [])),
        defer_relation=(
            artifact.DeferRelation(
                production.database,
                production.schema,
                production.identifier,
                vars(production).get("compiled_code"),
            )
            if has_table
            else None
        ),
        raw_code=fields.get("raw_code"),
    )
