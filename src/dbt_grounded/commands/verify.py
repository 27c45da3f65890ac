"""`dbt-grounded verify`."""

from pathlib import Path
from typing import Any

import click

from dbt_grounded.commands.options import emit, naming_options, progress, project_options, report_options
from dbt_grounded.reports import FORMATS, render


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@project_options
@naming_options
@click.option("--select", "-s", "patterns", multiple=True, help="Only these models, in dbt's syntax.")
@report_options(FORMATS)
@click.option("--evidence", type=click.Path(file_okay=False, path_type=Path), help="Seal the run below here.")
def command(
    files: tuple[Path, ...],
    patterns: tuple[str, ...],
    format_: str,
    output: Path | None,
    evidence: Path | None,
    **options: Any,
) -> int:
    """Check a compiled dbt project against the catalog.

    Or check FILES: SQL files, Airflow DAGs, PySpark jobs, LookML views, or folders of them.
    """
    from dbt_grounded.loading import ProjectOptions, open_project
    from dbt_grounded.pipeline import Verifier
    from dbt_grounded.project.config import emergency_switch
    from dbt_grounded.project.selection import select

    project, catalog, settings = open_project(ProjectOptions(**options), files)
    selected = select(project, patterns) if patterns else None
    verifier = Verifier(project, catalog, settings, selected=selected, warn_only=emergency_switch() != "on")
    report = verifier.verify(progress)
    emit(render(report, format_, project.directory), output)
    if evidence:
        from dbt_grounded.reports.evidence import bundle

        click.echo(bundle.finish(bundle.begin(evidence, verifier, report)).announcement, err=True)
    return report.exit_status
