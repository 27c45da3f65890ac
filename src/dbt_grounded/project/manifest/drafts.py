"""A model's code as it stands now, before dbt has compiled it."""

from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from msgspec.structs import replace

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.access import with_grants
from dbt_grounded.project.artifact import (
    Config,
    DependsOn,
    Manifest,
    ManifestNode,
    MaterializationOptions,
    UnrenderedConfig,
)
from dbt_grounded.project.manifest.engine import materialized_model
from dbt_grounded.project.manifest.jinja import ManifestJinja
from dbt_grounded.project.manifest.macros import ManifestMacros
from dbt_grounded.project.materializations.known import as_materialized
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.nodes import folder_config, node_from
from dbt_grounded.project.project import Project

_ONLY_DBT_RENDERS = {"pre_hook", "post_hook", "pre-hook", "post-hook", "sql_header"}
_OPTIONS = MaterializationOptions.__struct_fields__


class Drafts:
    def __init__(self, manifest: Manifest, config: Mapping[str, Any], project: Project) -> None:
        self._manifest, self._config, self._project = manifest, config, project
        self._compile = project.compile
        self._macros = ManifestMacros(manifest)
        self._jinja = ManifestJinja(manifest, config, project.directory, project.database, project.schema)

    def announce(self, path: str) -> None:
        """Let `ref()` find the model in this file, which the manifest may not have."""
        entry = self._entry(path)
        self._manifest.nodes.setdefault(entry.unique_id, entry)

    def render(self, path: str, code: str) -> tuple[Node, Compiled]:
        """The model that this code would be in this file, with the hooks that dbt last gave it."""
        entry = replace(self._entry(path), raw_code=code)
        try:
            rendering = self._jinja.render(code, entry)
            queries, parents = [rendering.text], rendering.parents
            if rendering.config.get("materialized", entry.config.materialized) == "incremental":
                other = self._jinja.render(code, entry, incremental=True)
                queries, parents = [*queries, other.text], [*parents, *other.parents]
            if not _ONLY_DBT_RENDERS.isdisjoint(rendering.config):
                raise GroundedError("has hooks in its config(), which only `dbt compile` can render")
        except GroundedError as error:
            return self._node(entry), Compiled(missing=f"`{entry.name}` {error}")
        tags = rendering.config.get("tags") or ()
        own = {
            key: str(rendering.config[key])
            for key in ("materialized", "database", "schema")
            if key in rendering.config
        }
        grants = with_grants(entry.config.grants, rendering.config.get("grants"))
        moved = {key: own[key] for key in ("database", "schema") if key in own}
        options = {key: rendering.config[key] for key in _OPTIONS if key in rendering.config}
        entry = replace(
            entry,
            config=replace(entry.config, **own, **options, grants=grants or None),
            tags=[*entry.tags, *([tags] if isinstance(tags, str) else map(str, tags))],
            unrendered_config=replace(entry.unrendered_config or UnrenderedConfig(), **moved),
            depends_on=DependsOn(list(dict.fromkeys(parents))),
        )
        node = self._node(entry)
        saved = self._compile(node) if node.has_hooks else Compiled()
        compiled = Compiled(tuple(dict.fromkeys(queries)), saved.before, saved.after, unread=saved.unread)
        model = materialized_model(entry, self._manifest, self._macros)
        return node, as_materialized(compiled, model, intercepted=False)

    def _node(self, entry: ManifestNode) -> Node:
        return node_from(entry, self._project.name, self._config, self._project.dialect)

    def _entry(self, path: str) -> ManifestNode:
        project, file = self._project, PurePosixPath(path)
        known = next(
            (node for node in project.nodes.values() if node.kind == "model" and node.file == path), None
        )
        if known:
            return self._manifest.nodes[known.id]
        entry = ManifestNode(
            unique_id=f"model.{project.name}.{file.stem}",
            resource_type="model",
            name=file.stem,
            package_name=project.name,
            original_file_path=path,
            fqn=[project.name, *file.parts[1:-1], file.stem],
            database=project.database,
            schema=project.schema,
        )
        announced = self._manifest.nodes.get(entry.unique_id)
        return announced if announced and announced.original_file_path == path else self._configured(entry)

    def _configured(self, entry: ManifestNode) -> ManifestNode:
        """A new model gets its folder's config, and the schema of another model that has the same."""
        tags, given = folder_config(entry, self._config)
        config = Config(**{key: given.get(key) for key in ("materialized", "database", "schema", "grants")})
        unrendered = UnrenderedConfig(config.schema, config.database)
        alike = (
            other
            for other in self._manifest.nodes.values()
            if other.resource_type == "model"
            and (
                other.unrendered_config == unrendered
                or (other.config.schema, other.config.database) == (config.schema, config.database)
            )
        )
        home = next(alike, None) if config.schema or config.database else entry
        return replace(
            entry,
            database=home.database if home else config.database or entry.database,
            schema=home.schema if home else "_".join(filter(None, (entry.schema, config.schema))),
            config=config,
            unrendered_config=unrendered,
            tags=tags,
            group=given.get("group"),
            access=given["access"],
        )
