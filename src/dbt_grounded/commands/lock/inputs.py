"""Loads the project for a lock, through dbt-core if it is installed and otherwise from a manifest."""

import os
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from dbt_grounded.commands.lock.fingerprint import GraphNode
from dbt_grounded.commands.lock.uses import MacroSource, macros_in
from dbt_grounded.errors import GroundedError, SettingsError
from dbt_grounded.loading import ProjectOptions, load_project, load_settings, with_options
from dbt_grounded.project.config import project_vars, read_project_file
from dbt_grounded.project.manifest.catalog_json import CatalogJson
from dbt_grounded.project.manifest.reader import target_folder
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings


class LockInputs(NamedTuple):
    project: Project
    settings: Settings
    config: Mapping[str, Any]
    """dbt_project.yml, unrendered."""
    graph: Mapping[str, GraphNode]
    """Nodes, sources and semantic definitions, as Jinja sees them."""
    macros: list[MacroSource]
    manifest: Path | None = None
    """The manifest file, when the project was read from one."""


def gather(options: ProjectOptions, dbt_options: Mapping[str, str | None]) -> LockInputs:
    """`dbt_options` looks like `{"--target": "ci"}`."""
    config = read_project_file(options.project_dir)
    if not config:
        raise GroundedError(f"There is no dbt_project.yml in {options.project_dir.absolute()}.")
    if "grounded" not in project_vars(config):
        raise SettingsError("dbt_project.yml has no `vars.grounded`, so nothing would enforce a lock.")
    given = {option: value for option, value in dbt_options.items() if value}
    if not options.manifest and find_spec("dbt") and find_spec("dbt.cli"):
        return _through_dbt(options, config, given)
    if given:
        raise SettingsError(f"A manifest is compiled already: pass {', '.join(given)} to `dbt compile`.")
    return _from_manifest(options, config)


def _through_dbt(
    options: ProjectOptions, config: Mapping[str, Any], dbt_options: dict[str, str]
) -> LockInputs:
    from dbt_grounded.plugin.offline import compile_project

    directory = options.project_dir
    from_environment = {"DBT_PROFILES_DIR", "DBT_ENGINE_PROFILES_DIR"} & os.environ.keys()
    if not from_environment and (directory / "profiles.yml").is_file():
        dbt_options = {"--profiles-dir": str(directory), **dbt_options}
    project, manifest, settings = compile_project(
        directory, [part for item in dbt_options.items() for part in item]
    )
    if "grounded" in yaml.safe_load(dbt_options.get("--vars", "{}")):
        raise SettingsError("A lock is for the policy in dbt_project.yml, which --vars must not replace.")
    project.warehouse = CatalogJson(target_folder(directory, config) / "catalog.json")
    graph = _graph(manifest.flat_graph)
    macros = [MacroSource(each.package_name, each.name, each.macro_sql) for each in manifest.macros.values()]
    return LockInputs(project, with_options(settings, options), config, graph, macros)


def _from_manifest(options: ProjectOptions, config: Mapping[str, Any]) -> LockInputs:
    project = load_project(options, config)
    file = options.manifest or target_folder(options.project_dir, config) / "manifest.json"
    manifest = msgspec.json.decode(file.read_text("utf-8-sig"))
    macros = macros_in(manifest.get("macros", {}))
    graph = _graph(manifest)
    return LockInputs(project, load_settings(options)[0], config, graph, macros, file)


def _graph(sections: Mapping[str, Any]) -> dict[str, GraphNode]:
    names = ("nodes", "sources", "semantic_models", "metrics", "saved_queries")
    return {id_: node for name in names for id_, node in sections.get(name, {}).items()}
