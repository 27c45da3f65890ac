"""A compiled project, read from its manifest without importing dbt."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import Hook, Manifest, ManifestNode
from dbt_grounded.project.config import render
from dbt_grounded.project.model import Compiled, Node, Project
from dbt_grounded.project.nodes import matters, node_from, without_ephemerals

if TYPE_CHECKING:
    from dbt_grounded.project.hooks import HookRenderer


def target_folder(directory: Path, config: Mapping[str, Any]) -> Path:
    configured = os.environ.get("DBT_ENGINE_TARGET_PATH") or os.environ.get("DBT_TARGET_PATH")
    return directory / (configured or render(str(config.get("target-path", "target")), "target-path"))


def project_from(
    manifest: Manifest, directory: Path, config: Mapping[str, Any], compiled_at: float | None = None
) -> Project:
    """With `compiled_at`, a model whose file was edited since then has no compiled SQL."""
    name = manifest.metadata.project_name or str(config.get("name", ""))
    if not manifest.metadata.adapter_type:
        raise GroundedError("The manifest names no adapter. Run `dbt compile` with dbt 1.9 or later.")
    entries = {id_: node for id_, node in (manifest.nodes | manifest.sources).items() if matters(node)}
    # The manifest does not hold the target, but a model with no schema of its own is built there.
    models = [node for node in entries.values() if node.resource_type == "model"]
    home = next((node for node in models if not node.config.schema), models[0] if models else None)
    database, schema = (home.database or "", home.schema or "") if home else ("", "")
    return Project(
        name=name,
        directory=directory,
        dialect=manifest.metadata.adapter_type,
        database=database,
        schema=schema,
        nodes={id_: node_from(node, name, config) for id_, node in entries.items()},
        compile=_CompiledSql(manifest, config, directory, compiled_at, (database, schema)),
    )


class _CompiledSql:
    def __init__(
        self,
        manifest: Manifest,
        config: Mapping[str, Any],
        directory: Path,
        compiled_at: float | None,
        target: tuple[str, str],
    ) -> None:
        self._manifest, self._config, self._target = manifest, config, target
        self._directory, self._compiled_at = directory, compiled_at

    def __call__(self, node: Node) -> Compiled:
        entry = self._manifest.nodes[node.id]
        unread: list[str] = []
        header = (entry.config.sql_header,) if entry.config.sql_header else ()
        before = self._hooks(entry, entry.config.pre_hook or [], unread) + header
        after = self._hooks(entry, entry.config.post_hook or [], unread)
        queries: tuple[str, ...] = ()
        missing = ""
        if node.kind == "operation":
            sql = entry.compiled_code
            after = self._hooks(entry, [node.code], unread) if sql is None else (sql,)
        elif node.kind == "seed" or node.python:
            pass
        elif entry.compiled_code is None:
            missing = "the manifest has no compiled SQL for it; run `dbt compile`"
        elif node.kind == "model" and self._edited(node):
            missing = "its file has changed since it was compiled; run `dbt compile`"
        else:
            injected = (cte.sql or "" for cte in entry.extra_ctes or ())
            queries = (without_ephemerals(entry.compiled_code, injected),)
        return Compiled(queries, before, after, missing, tuple(unread))

    def _hooks(self, entry: ManifestNode, hooks: list[Hook | str], unread: list[str]) -> tuple[str, ...]:
        """dbt renders hooks only as it runs them, so a manifest holds their Jinja."""
        rendered = []
        for hook in hooks:
            sql = hook if isinstance(hook, str) else hook.sql
            try:
                rendered.append(self._renderer.render(sql, entry) if "{" in sql else sql)
            except GroundedError as error:
                unread.append(str(error))
        return tuple(sql for sql in rendered if sql.strip())

    @cached_property
    def _renderer(self) -> "HookRenderer":
        from dbt_grounded.project.hooks import HookRenderer

        return HookRenderer(self._manifest, self._config, *self._target)

    def _edited(self, node: Node) -> bool:
        if self._compiled_at is None:
            return False
        file = self._directory / node.file
        try:
            if file.stat().st_mtime <= self._compiled_at:
                return False
        except OSError:
            return False
        return file.read_text("utf-8", "replace").split() != node.code.split()
