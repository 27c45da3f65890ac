"""`dbt-grounded check`."""

from pathlib import Path
from typing import Any

import click

from dbt_grounded.commands.options import project_options

_COLOURS = {"ok": "green", "warn": "yellow", "fail": "red", "skip": None}


@click.command()
@project_options
@click.option(
    "--profiles-dir", type=click.Path(exists=True, resolve_path=True, path_type=Path), help="For dbt."
)
@click.option("--target", "-t", help="For dbt.")
@click.option(
    "--propose",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save labels for the unlabelled columns that look personal, as proposals for `datahub ingest mcps`.",
)
def command(profiles_dir: Path | None, target: str | None, propose: Path | None, **options: Any) -> int:
    """Probe dbt, the settings and DataHub, and say how to fix what fails. DataHub is not changed.

    With no manifest, or with an option for dbt, the project is read with `dbt parse`.
    """
    from dbt_grounded.commands.check.mcp_probe import handshake
    from dbt_grounded.commands.check.probes import examine
    from dbt_grounded.commands.check.setup import Setup
    from dbt_grounded.loading import ProjectOptions
    from dbt_grounded.reports.text import plain

    for_dbt = {"--profiles-dir": profiles_dir, "--target": target}
    setup = Setup(
        ProjectOptions(**options),
        [f"{option}={value}" for option, value in for_dbt.items() if value],
        propose,
    )
    failed = False
    for name, (status, summary, details), seconds in examine(setup, mcp=handshake):
        mark = click.style(f"{status:<4}", fg=_COLOURS[status], bold=True)
        click.echo(f"{mark}  {name:<8} {seconds:5.2f} s  {plain(summary)}")
        for line in details:
            click.echo(f"      {plain(line)}")
        failed |= status == "fail"
    return 2 if failed else 0
