"""dbt's project in memory, as the pipeline sees it."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from dbt_grounded.plugin.folders import lasting_folder
from dbt_grounded.plugin.variables import variables
from dbt_grounded.project import artifact
from dbt_grounded.project.config import parse_settings, read_project_file
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.nodes import exposures_from, matters, node_from
from dbt_grounded.project.project import ANALYSES, Project
from dbt_grounded.project.relationships import relationships_in
from dbt_grounded.project.semantic.definitions import SemanticLayer
from dbt_grounded.project.semantic.nodes import semantic_nodes
from dbt_grounded.project.settings import Settings


def settings_of(config: Any) -> Settings:
    return parse_settings(variables(config, config.cli_vars).get("grounded"), config.to_target_dict())


def project_of(task: Any, compile_: Callable[[Node], Compiled]) -> Project:
    config, manifest = task.config, task.manifest
    directory = Path(config.project_root).absolute()
    project_file = read_project_file(directory)
    production = state_nodes(task)
    entries = (
        _entry(node, production.get(id_))
        for id_, node in _nodes_of(manifest).items()
        if node.resource_type != "test" or _stores_failures(node, config.args)
    )
    nodes = {
        entry.unique_id: node_from(entry, config.project_name, project_file, config.credentials.type)
        for entry in entries
        if matters(entry)
    }
    return Project(
        name=str(config.project_name),
        directory=directory,
        dialect=config.credentials.type,
        database=config.credentials.database or "",
        schema=config.credentials.schema or "",
        nodes=nodes | semantic_nodes(_semantic_layer(manifest), nodes, config.project_name, project_file),
        compile=compile_,
        cache_file=lasting_folder(config) / ANALYSES,
        exposures=exposures_from(
            msgspec.convert(manifest.exposures, dict[str, artifact.ManifestExposure], from_attributes=True)
        ),
        relationships=relationships_in(manifest.nodes.values()),
    )


def sender_of(node: Any) -> Node:
    """A `Node` for something that makes no table but can send SQL, such as a test or a unit test."""
    file = node.original_file_path.replace("\\", "/")
    parents = tuple(node.depends_on.nodes)
    return Node(id=node.unique_id, name=node.name, kind="operation", path=file, file=file, parents=parents)


def state_nodes(task: Any) -> dict[str, Any]:
    """The nodes and sources of the `--state` or `--defer-state` manifest."""
    state = getattr(task, "previous_defer_state", None) or getattr(task, "previous_state", None)
    return _nodes_of(state.manifest) if state and state.manifest else {}


def _nodes_of(manifest: Any) -> dict[str, Any]:
    """dbt has had functions since 1.11."""
    return {**manifest.nodes, **manifest.sources, **getattr(manifest, "functions", {})}


def _semantic_layer(manifest: Any) -> SemanticLayer:
    sections = {
        name: {id_: each.to_dict() for id_, each in getattr(manifest, name).items()}
        for name in SemanticLayer.__struct_fields__
    }
    return msgspec.convert(sections, SemanticLayer)


def _stores_failures(test: Any, flags: Any) -> bool:
    asked = test.config.store_failures
    return bool(getattr(flags, "STORE_FAILURES", False) if asked is None else asked)


def _source_yaml(node: Any) -> list[object]:
    """A source's name as written. If it differs from production's, the source is another table now."""
    return [vars(node).get(key) for key in ("unrendered_database", "unrendered_schema", "identifier")]


def _entry(node: Any, production: Any) -> artifact.ManifestNode:
    """The node as manifest.json would have it."""
    config, fields = node.config, vars(node)
    snapshot_columns = config.get("snapshot_meta_column_names")
    depends_on = fields.get("depends_on")
    has_table = (
        production
        and (production.relation_name or node.resource_type == "function")
        and _source_yaml(production) == _source_yaml(node)
    )
    return artifact.ManifestNode(
        unique_id=node.unique_id,
        resource_type=node.resource_type.value,
        name=node.name,
        # After a full parse a package's name is of a subclass of str, which msgspec cannot encode.
        package_name=str(node.package_name),
        original_file_path=node.original_file_path,
        fqn=list(map(str, node.fqn)),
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
            materialized=config.get("materialized"),
            database=config.get("database"),
            schema=config.get("schema"),
            sql_header=config.get("sql_header"),
            pre_hook=[hook.sql for hook in config.get("pre_hook", ())],
            post_hook=[hook.sql for hook in config.get("post_hook", ())],
            copy_materialization=config.get("copy_materialization"),
            delimiter=config.get("delimiter"),
            store_failures=node.resource_type == "test",
            unique_key=config.get("unique_key"),
            updated_at=config.get("updated_at"),
            grants=config.get("grants"),
            persist_docs=config.get("persist_docs"),
            contract={"enforced": getattr(config.get("contract"), "enforced", False)},
            hard_deletes=config.get("hard_deletes"),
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
