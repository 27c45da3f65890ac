"""A compiled project, read from its manifest without importing dbt."""

import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.config import render
from dbt_grounded.project.manifest.artifact import Manifest
from dbt_grounded.project.manifest.hooks import ManifestHooks
from dbt_grounded.project.model import ANALYSES, Compiled, Node, Project
from dbt_grounded.project.nodes import matters, node_from, own_query
from dbt_grounded.project.relationships import column_tests_in, relationships_in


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
    hooks = ManifestHooks(manifest, config, (database, schema), cache_folder and cache_folder / "hooks.cache")
    return Project(
        name=name,
        directory=directory,
        dialect=manifest.metadata.adapter_type,
        database=database,
        schema=schema,
        nodes={id_: node_from(node, name, config) for id_, node in entries.items()},
        compile=partial(_compiled, manifest, hooks, directory, compiled_at),
        cache_file=cache_folder / ANALYSES if cache_folder else None,
        relationships=relationships_in(manifest.nodes.values()),
        column_tests=column_tests_in(manifest.nodes.values()),
    )


def _compiled(
    manifest: Manifest, hooks: ManifestHooks, directory: Path, compiled_at: float | None, node: Node
) -> Compiled:
    entry = manifest.nodes[node.id]
    compiled = hooks.of(entry)
    if node.kind in ("operation", "seed") or node.python:
        return compiled
    if entry.compiled_code is None:
        return replace(compiled, missing="the manifest has no compiled SQL for it; run `dbt compile`")
    if node.kind == "model" and compiled_at and _edited(directory / node.file, node.code, compiled_at):
        return replace(
            compiled, queries=(), missing="its file has changed since it was compiled; run `dbt compile`"
        )
    return replace(compiled, queries=(own_query(entry), *compiled.queries))


def _edited(file: Path, code: str, since: float) -> bool:
    try:
        return file.stat().st_mtime > since and _lines(file.read_text("utf-8", "replace")) != _lines(code)
    except OSError:
        return False


def _lines(code: str) -> list[list[str]]:
    """Of white space, only a line break can matter: it ends a comment."""
    return [words for line in code.split("\n") if (words := line.split())]
