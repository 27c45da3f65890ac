"""`dbt-grounded verify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dbt_grounded.commands.options import emit, naming_options, progress, project_options, report_options
from dbt_grounded.reports import FORMATS, render

if TYPE_CHECKING:
    from dbt_grounded.findings import Report
    from dbt_grounded.pipeline import Verifier

_MOST_OFFERED = 50
"""Each fix is tried before it is offered, so a run that did not ask for fixes tries only this many."""


@click.command()
@click.argument("files", nargs=-1, type=click.Path(path_type=Path))
@project_options
@naming_options
@click.option("--select", "-s", "patterns", multiple=True, help="Only these models, in dbt's syntax.")
@report_options(FORMATS)
@click.option("--evidence", type=click.Path(file_okay=False, path_type=Path), help="Seal the run below here.")
@click.option("--fix", is_flag=True, help="Correct misspelt names in the source files.")
@click.option("--diff", is_flag=True, help="Show what --fix would change, and change nothing.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix or --diff, also mask or drop leaking columns.")
def command(
    files: tuple[Path, ...],
    patterns: tuple[str, ...],
    format_: str,
    output: Path | None,
    evidence: Path | None,
    fix: bool,
    diff: bool,
    unsafe_fixes: bool,
    **options: Any,
) -> int:
    """Check a compiled dbt project against the catalog.

    Or check FILES: SQL files, Airflow DAGs, PySpark jobs, LookML views, or folders of them.
    """
    if unsafe_fixes and not (fix or diff):
        raise click.UsageError("--unsafe-fixes needs --fix or --diff.")
    if evidence and (fix or diff):
        raise click.UsageError("--evidence records a check of compiled SQL. Fix and compile first.")
    if diff and (output or format_ != "text"):
        raise click.UsageError(
            "--diff prints a diff and no report. The JSON and SARIF reports have the edits."
        )
    from dbt_grounded.loading import ProjectOptions, open_project
    from dbt_grounded.pipeline import Verifier
    from dbt_grounded.project.config import emergency_switch
    from dbt_grounded.project.selection import select

    project, catalog, settings = open_project(ProjectOptions(**options), files)
    selected = select(project, patterns) if patterns else None
    verifier = Verifier(project, catalog, settings, selected=selected, warn_only=emergency_switch() != "on")
    report = verifier.verify(progress, may_fork=True)
    if diff:
        return _show_diff(verifier, report, unsafe_fixes)
    if fix:
        report = _fix(verifier, unsafe_fixes)
    elif format_ in ("text", "json", "sarif") and not evidence:  # The sealed report must be the one shown.
        report = _with_offers(verifier, report, with_leaks=format_ != "text")
    emit(render(report, format_, project.directory), output)
    if evidence:
        from dbt_grounded.reports.evidence import bundle

        click.echo(bundle.finish(bundle.begin(evidence, verifier, report)).announcement, err=True)
    return report.exit_status


def _fix(verifier: "Verifier", unsafe: bool) -> "Report":
    """Edits the files, and reports the findings that remain."""
    from dbt_grounded.fixes.planner import planning

    with planning(verifier) as planner:
        planner.fix_all(verifier.selected, unsafe)
        planner.write()
        for each in planner.fixes:
            click.echo(f"Fixed {each}", err=True)
        if planner.fixes and verifier.project.name:
            click.echo("Run `dbt compile` before the next `verify`.", err=True)
        return planner.annotated_report(verifier.verify())


def _show_diff(verifier: "Verifier", report: "Report", unsafe: bool) -> int:
    """Only the diff goes to standard output, so that it can be piped to `git apply`."""
    from dbt_grounded.fixes.planner import planning

    with planning(verifier) as planner:
        planner.fix_all(verifier.selected, unsafe)
        click.echo(planner.diff().encode(), nl=False)
        for each in planner.fixes:
            click.echo(f"Would fix {each}", err=True)
        for line in planner.refusals():
            click.echo(line, err=True)
        if not planner.fixes:
            click.echo("There is nothing that can be fixed.", err=True)
    return report.exit_status


def _with_offers(verifier: "Verifier", report: "Report", with_leaks: bool) -> "Report":
    """The report with each finding's edits, and a notice if `--fix` would help."""
    from dbt_grounded.findings import is_too_many
    from dbt_grounded.reports.abridge import paths_in

    with_leaks = with_leaks and not is_too_many(paths_in(report))
    rules = ("unknown-table", "unknown-column", *(["sensitive-output"] if with_leaks else []))
    if not any(finding.rule in rules for model in report.models for finding in model.findings):
        return report
    from msgspec.structs import replace

    from dbt_grounded.fixes.planner import planning
    from dbt_grounded.reports.wording import count

    with planning(verifier, _MOST_OFFERED) as planner:
        planner.fix_all(verifier.selected, with_leaks)
        report = planner.annotated_report(report, refusals=False)
        safe = sum(each.safe for each in planner.fixes)
    if safe and not with_leaks:
        notice = f"`dbt-grounded verify --fix` can correct {count(safe, 'misspelt name')}."
        return replace(report, notices=(*report.notices, notice))
    return report
