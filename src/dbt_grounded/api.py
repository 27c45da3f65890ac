"""The pipeline for orchestrators: `from dbt_grounded import verify`."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from dbt_grounded import loading
from dbt_grounded.findings import Report
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project import selection

AnyPath = str | PathLike[str]


def verify(
    project_dir: AnyPath = ".",
    *,
    manifest: AnyPath | None = None,
    select: Iterable[str] | None = None,
    files: Iterable[AnyPath] = (),
    catalog: AnyPath | None = None,
    dialect: str = "",
    database: str = "",
    schema: str = "",
    platform: str = "",
    platform_instance: str = "",
) -> Report:
    """Check a compiled dbt project, or SQL `files`, as `dbt-grounded verify` does.

    Findings are in the report: see `Report.blocked`. `GroundedError` means that the check could not run.
    """
    options = loading.ProjectOptions(
        project_dir=Path(project_dir),
        manifest=Path(manifest) if manifest else None,
        catalog=Path(catalog) if catalog else None,
        dialect=dialect,
        database=database,
        schema=schema,
        platform=platform,
        platform_instance=platform_instance,
    )
    project, opened, settings = loading.open_project(options, [Path(file) for file in files])
    patterns = [select] if isinstance(select, str) else select
    selected = None if patterns is None else selection.select(project, patterns)
    return Verifier(project, opened, settings, selected=selected).verify()
