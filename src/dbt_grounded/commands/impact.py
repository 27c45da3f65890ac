"""`dbt-grounded impact`."""

from pathlib import Path
from typing import Any

import click

from dbt_grounded.commands.options import emit, project_options, report_options


@click.command()
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    envvar=["DBT_ENGINE_STATE", "DBT_STATE"],
    help="The folder with production's manifest.json.",
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="TABLE.COLUMN",
    help="List what labelling this column would fail.",
)
@click.option("--classification", default="pii", show_default=True, help="The classification for --label.")
@project_options
@report_options(["text", "json"])
@click.option("--strict", is_flag=True, help="Exit with 2 for REVIEW_REQUIRED too.")
def command(
    state: Path | None,
    labels: tuple[str, ...],
    classification: str,
    format_: str,
    output: Path | None,
    strict: bool,
    **options: Any,
) -> int:
    """Compare a compiled project with production, and decide whether the change may merge.

    The decision is AUTO_PR, REVIEW_REQUIRED or BLOCK_AUTO_MERGE. The last exits with 2.
    """
    from dbt_grounded.impact.label import with_labels
    from dbt_grounded.impact.render import as_json, as_preview, as_text
    from dbt_grounded.impact.state import against_state
    from dbt_grounded.loading import ProjectOptions, open_project

    if labels:
        impact = with_labels(*open_project(ProjectOptions(**options)), labels, classification)
    elif state:
        impact = against_state(ProjectOptions(**options), state)
    else:
        raise click.UsageError("Give --state with production's manifest, or --label.")
    emit(as_json(impact) if format_ == "json" else as_preview(impact) if labels else as_text(impact), output)
    return impact.exit_status(strict)
