"""Compares a compiled project with production's manifest."""

from pathlib import Path

from dbt_grounded.errors import GroundedError
from dbt_grounded.impact.assess import assess
from dbt_grounded.impact.edits import edits_between
from dbt_grounded.impact.model import Impact
from dbt_grounded.loading import ProjectOptions, catalog_for, load_project, load_settings
from dbt_grounded.project.artifact import read_manifest
from dbt_grounded.project.manifest.reader import project_from, target_folder


def against_state(options: ProjectOptions, state: Path) -> Impact:
    """`state` is production's manifest.json, or its folder."""
    settings, config = load_settings(options)
    project = load_project(options, config)
    ours = options.manifest or target_folder(options.project_dir, config) / "manifest.json"
    theirs = state / "manifest.json" if state.is_dir() else state
    if not theirs.is_file():
        raise GroundedError(f"There is no manifest at {theirs}. --state takes production's `target` folder.")
    if theirs.samefile(ours):
        raise GroundedError(f"{theirs} is this project's own manifest. --state takes a copy of production's.")
    caches = project.cache_file and project.cache_file.with_name("production")
    production = project_from(read_manifest(theirs), options.project_dir, config, cache_folder=caches)
    if production.name != project.name:
        raise GroundedError(f"{theirs} is of the project `{production.name}`, and this is `{project.name}`.")
    catalog = catalog_for(settings, project.directory, project.dialect)
    return assess(project, production, catalog, settings, edits_between(theirs, ours))
