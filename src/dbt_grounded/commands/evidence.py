"""`dbt-grounded evidence`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dbt_grounded.commands.options import project_dir_option
from dbt_grounded.errors import GroundedError

if TYPE_CHECKING:
    from dbt_grounded.reports.evidence.integrity import Inspection

_folder = click.argument("folder", type=click.Path(path_type=Path))


@click.group()
def command() -> None:
    """Verify or replay sealed runs."""


@command.command()
@_folder
@click.option("--datahub", is_flag=True, help="Also require DataHub to hold each run's hash.")
@project_dir_option("For --datahub: a project that names the server. Default: DATAHUB_GMS_URL.")
def verify(folder: Path, datahub: bool, project_dir: Path) -> int:
    """Name every changed, missing or added file.

    FOLDER is a run, or a folder of them.
    """
    inspections = _inspect(folder)
    objections = _objections(inspections, project_dir) if datahub else {}
    intact = "intact, confirmed by DataHub" if datahub else "intact"
    passed = []
    for each in inspections:
        if each.problems or not each.run:
            passed.append(_say(each, each.problems))
        elif each.run.id in objections:
            passed.append(_say(each, [objections[each.run.id]]))
        else:
            passed.append(_say(each, (), f"{intact}, sha256:{each.run.sha256}"))
    return 0 if all(passed) else 2


@command.command()
@_folder
def replay(folder: Path) -> int:
    """Judge the SQL again, and compare with the sealed verdicts.

    FOLDER is a run, or a folder of them. Nothing else is read.
    """
    from dbt_grounded.reports.evidence.bundle import KIND
    from dbt_grounded.reports.evidence.replay import replay as replay_run
    from dbt_grounded.reports.wording import count

    passed = []
    for each in _inspect(folder):
        if each.problems or not each.run:
            passed.append(_say(each, each.problems))
        elif each.run.kind != KIND:
            _say(each, (), f"skipped: a `{each.run.kind}` run has no verdicts of the gate")
        else:
            result = replay_run(each.run)
            versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
            problems = (*result.differences, f"It was sealed by {versions}.") if result.differences else ()
            observed = f", with {count(result.observed, 'finding')} from while dbt ran taken as sealed"
            outcome = f"the same {count(result.verdicts, 'verdict')}{observed if result.observed else ''}"
            run_by = {"commit ": result.commit[:12], "run by ": result.actor}
            if known := ", ".join(words + value for words, value in run_by.items() if value):
                outcome += f" ({known})"
            passed.append(_say(each, problems, outcome))
    if not passed:
        raise GroundedError(f"There is no run of the gate in {folder}.")
    return 0 if all(passed) else 2


def _inspect(folder: Path) -> list["Inspection"]:
    from dbt_grounded.reports.evidence.integrity import find_runs, inspect

    runs, unfinished = find_runs(folder)
    for path in unfinished:
        click.echo(f"{path.name} is no evidence: that run was interrupted, or is under way.", err=True)
    return [inspect(path) for path in runs]


def _objections(inspections: list["Inspection"], project_dir: Path) -> dict[str, str]:
    """The server is never taken from a run, which would let it say where the token goes."""
    from msgspec.structs import replace

    from dbt_grounded.loading import ProjectOptions, catalog_for, load_settings
    from dbt_grounded.reports.evidence.witness import objections

    settings, _ = load_settings(ProjectOptions(project_dir=project_dir))
    catalog = catalog_for(replace(settings, catalog_file=""), project_dir, "")
    return objections([each.run for each in inspections if each.run and not each.problems], catalog)


def _say(inspection: "Inspection", problems: Sequence[str], otherwise: str = "") -> bool:
    """Print a run's outcome, and return whether it passed."""
    from dbt_grounded.reports.text import plain

    outcome = click.style("FAILED", fg="red", bold=True) if problems else plain(otherwise)
    click.echo("\n  ".join([f"{plain(inspection.path.resolve().name)}: {outcome}", *map(plain, problems)]))
    return not problems
