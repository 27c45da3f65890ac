"""Builds a `Project` from a manifest."""

import os
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import Manifest
from dbt_grounded.project.config import render
from dbt_grounded.project.manifest.engine import ManifestEngine
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.nodes import exposures_from, matters, node_from
from dbt_grounded.project.project import ANALYSES, Project
from dbt_grounded.project.relationships import column_tests_in, relationships_in
from dbt_grounded.project.rendering.renderer import Renderer
from dbt_grounded.project.semantic.nodes import semantic_nodes


def target_folder(directory: Path, config: Mapping[str, Any]) -> Path:
    configured = os.environ.get("DBT_ENGINE_TARGET_PATH") or os.environ.get("DBT_TARGET_PATH")
    return directory / (configured or render(str(config.get("target-path", "target")), "target-path"))


def project_from(
    manifest: Manifest,
    directory: Path,
    config: Mapping[str, Any],
    compiled_at: float | None = None,
    cache_folder: Path | None = None,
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
    nodes = {
        id_: node_from(node, name, config, manifest.metadata.adapter_type) for id_, node in entries.items()
    }
    engine = ManifestEngine(manifest, config, directory, (database, schema))
    sql = _ManifestSql(manifest, nodes, engine, cache_folder, directory, compiled_at)
    return Project(
        name=name,
        directory=directory,
        dialect=manifest.metadata.adapter_type,
        database=database,
        schema=schema,
        nodes=nodes | semantic_nodes(manifest, nodes, name, config),
        compile=sql.of,
        cache_file=cache_folder / ANALYSES if cache_folder else None,
        relationships=relationships_in(manifest.nodes.values()),
        exposures=exposures_from(manifest.exposures),
        column_tests=column_tests_in(manifest.nodes.values()),
    )


class _ManifestSql:
    def __init__(
        self,
        manifest: Manifest,
        nodes: Mapping[str, Node],
        engine: ManifestEngine,
        cache_folder: Path | None,
        directory: Path,
        compiled_at: float | None,
    ) -> None:
        self._manifest, self._nodes, self._engine = manifest, dict(nodes), engine
        self._directory, self._compiled_at = directory, compiled_at
        self._renderer = Renderer(engine, cache_folder and cache_folder / "manifest.cache")

    def of(self, node: Node) -> Compiled:
        if node.is_semantic:
            return Compiled((node.code,))
        entry = self._manifest.nodes[node.id]
        if node.kind == "operation" and entry.compiled_code is not None:
            return Compiled(after=(entry.compiled_code,))
        templates = self._engine.templates(self._nodes.get(node.id, node))
        compiled = self._rendered.get(node.id) if templates.need_rendering else None
        compiled = compiled or self._renderer.render_uncached(node, templates)
        if node.kind in ("operation", "seed") or node.python:
            return compiled
        if entry.compiled_code is None:
            return replace(compiled, missing="the manifest has no compiled SQL for it; run `dbt compile`")
        since = self._compiled_at
        if node.kind == "model" and since and _edited(self._directory / node.file, node.code, since):
            missing = "its file has changed since it was compiled; run `dbt compile`"
            return replace(compiled, queries=(), missing=missing)
        return compiled

    @cached_property
    def _rendered(self) -> dict[str, Compiled]:
        """Every node with Jinja left in it is rendered at once, so that the cache is written once."""
        nodes = (node for node in self._nodes.values() if node.kind != "source")
        pending = [node for node in nodes if self._engine.templates(node).need_rendering]
        rendered = {node.id: self._renderer.render(node) for node in pending}
        self._renderer.save(rendered.__contains__)
        return rendered


def _edited(file: Path, code: str, since: float) -> bool:
    try:
        return file.stat().st_mtime > since and _lines(file.read_text("utf-8", "replace")) != _lines(code)
    except OSError:
        return False


def _lines(code: str) -> list[list[str]]:
    """The words of each line. Line breaks are kept because they end comments."""
    return [words for line in code.split("\n") if (words := line.split())]
