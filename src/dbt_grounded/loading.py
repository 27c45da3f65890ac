"""Puts a verifier together from what is on disk. The plugin brings its own project."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import force_setattr, replace

from dbt_grounded.catalog.catalog import Catalog, open_catalog
from dbt_grounded.catalog.source import CatalogSource, platform_of
from dbt_grounded.errors import GroundedError, SettingsError
from dbt_grounded.project.artifact import Manifest, read_manifest
from dbt_grounded.project.config import parse_settings, project_vars, read_project_file
from dbt_grounded.project.files.files import compile_file, read_files
from dbt_grounded.project.manifest.batches import add_batch_sql
from dbt_grounded.project.manifest.catalog_json import CatalogJson
from dbt_grounded.project.manifest.reader import project_from, target_folder
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings

ARTIFACTS = "grounded"
"""Our folder below dbt's target path."""


class ProjectOptions(Struct, frozen=True, kw_only=True):
    """A command's options. Empty ones are taken from dbt_project.yml."""

    project_dir: Path = Path()
    manifest: Path | None = None
    catalog: Path | None = None
    dialect: str = ""
    database: str = ""
    schema: str = ""
    platform: str = ""
    platform_instance: str = ""

    def __post_init__(self) -> None:
        """With only --manifest, the policy is still that of the project that the manifest is in."""
        if self.manifest and not (self.project_dir / "dbt_project.yml").exists():
            home = self.manifest.absolute().parent.parent
            if (home / "dbt_project.yml").exists():
                force_setattr(self, "project_dir", home)


def load_settings(options: ProjectOptions) -> tuple[Settings, dict[str, Any]]:
    """The settings, overridden by the options, and the content of dbt_project.yml if there is one."""
    config = read_project_file(options.project_dir)
    return with_options(parse_settings(project_vars(config).get("grounded")), options), config


def with_options(settings: Settings, options: ProjectOptions) -> Settings:
    datahub = settings.datahub
    return replace(
        settings,
        catalog_file=str(options.catalog.absolute()) if options.catalog else settings.catalog_file,
        dialect=options.dialect or settings.dialect,
        datahub=replace(
            datahub,
            platform=options.platform or datahub.platform,
            platform_instance=options.platform_instance or datahub.platform_instance,
        ),
    )


def load_project(
    options: ProjectOptions, config: Mapping[str, Any], manifest: Manifest | None = None
) -> Project:
    """A compiled dbt project. With --manifest, files that were edited since are not noticed."""
    if not config and not options.manifest:
        raise GroundedError(
            f"There is no dbt_project.yml in {options.project_dir.absolute()}. "
            "Pass --project-dir or --manifest, or name SQL files."
        )
    target = target_folder(options.project_dir, config)
    file = options.manifest or target / "manifest.json"
    manifest = manifest or read_manifest(file)
    add_batch_sql(manifest, file.parent)
    compiled_at = None if options.manifest else file.stat().st_mtime
    cache_folder = target / ARTIFACTS if config else None
    project = project_from(manifest, options.project_dir, config, compiled_at, cache_folder)
    project.warehouse = CatalogJson(file.with_name("catalog.json"))
    project.database, project.schema = options.database or project.database, options.schema or project.schema
    return project


def load_files(paths: Iterable[Path], options: ProjectOptions, settings: Settings) -> Project:
    """SQL files, as a project with no name and no graph."""
    if not settings.dialect:
        raise SettingsError("SQL files need --dialect, such as --dialect snowflake.")
    return Project(
        name="",
        directory=options.project_dir,
        dialect=settings.dialect,
        database=options.database,
        schema=options.schema,
        nodes=read_files(paths, options.project_dir),
        compile=compile_file,
    )


def catalog_for(settings: Settings, directory: Path, adapter: str) -> Catalog:
    datahub = settings.datahub
    return open_catalog(
        CatalogSource(
            platform=datahub.platform or platform_of(adapter),
            platform_instance=datahub.platform_instance,
            env=datahub.env,
            databases=datahub.databases,
            file=directory / settings.catalog_file if settings.catalog_file else None,
            server=datahub.server,
            timeout=datahub.timeout,
        )
    )


def open_project(options: ProjectOptions, files: Iterable[Path] = ()) -> tuple[Project, Catalog, Settings]:
    """A verifier's arguments: for the SQL files when there are any, else for the dbt project."""
    settings, config = load_settings(options)
    project = load_files(files, options, settings) if files else load_project(options, config)
    catalog = catalog_for(settings, project.directory, project.dialect)
    catalog.require_file()
    return project, catalog, settings
