"""Checks a pull request and tells GitHub. Inputs come as `INPUT_*` variables, never through a shell line."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
from msgspec import Struct

from dbt_grounded.commands.action.comment import upsert_comment
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report
from dbt_grounded.impact import render as impact_render
from dbt_grounded.impact.model import Impact
from dbt_grounded.impact.state import against_state
from dbt_grounded.loading import ProjectOptions, open_project
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.config import emergency_switch
from dbt_grounded.reports import markdown, render
from dbt_grounded.reports.annotations import workflow_command
from dbt_grounded.reports.paths import from_repository_root
from dbt_grounded.reports.wording import count, tally

_FILES = {"html": "report.html", "sarif": "report.sarif", "junit": "junit.xml", "json": "report.json"}


class _Outcome(Struct):
    comment: str
    exit_status: int
    outputs: dict[str, str]


@click.command(context_settings={"auto_envvar_prefix": "INPUT"})
@click.option("--project-dir", type=Path, default=".")
@click.option("--state", type=Path)
@click.option("--catalog", type=Path)
@click.option("--strict", type=bool, default=False)
@click.option("--comment", type=bool, default=True)
@click.option("--github-token", default="")
def main(
    project_dir: Path,
    state: Path | None,
    catalog: Path | None,
    strict: bool,
    comment: bool,
    github_token: str,
) -> None:
    try:
        outcome = _check(ProjectOptions(project_dir=project_dir, catalog=catalog), state, strict)
    except Exception as error:  # The previous comment may report a pass, so it must be replaced.
        cause = str(error) if isinstance(error, GroundedError) else f"{type(error).__name__}: {error}"
        _log(workflow_command("error", cause, title="dbt-grounded could not run"))
        body = f"### dbt-grounded could not run\n\nNothing was checked. {markdown.text(cause)}\n"
        outcome = _Outcome(body, 1, {"status": "unverified"})
    _append("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outcome.outputs.items()))
    _append("GITHUB_STEP_SUMMARY", outcome.comment)
    try:
        if comment:
            upsert_comment(outcome.comment, project_dir, github_token)
    except GroundedError as error:
        _log(workflow_command("warning", f"{error} The job's summary has the report.", title="No comment"))
    sys.exit(outcome.exit_status)


def _check(options: ProjectOptions, state: Path | None, strict: bool) -> _Outcome:
    directory = options.project_dir
    if not state:
        report = Verifier(*open_project(options), warn_only=emergency_switch() != "on").verify()
        _log(render(report, "text") + render(report, "annotations", directory))
        return _Outcome(render(report, "markdown", directory), report.exit_status, _saved(report, directory))
    impact = against_state(options, state)
    _log(impact_render.as_text(impact) + render(impact.new, "annotations", directory))
    return _Outcome(
        markdown.fitted(_admission(impact), from_repository_root(impact.new, directory)),
        impact.exit_status(strict),
        _saved(impact.report, directory) | {"decision": impact.decision},
    )


def _admission(impact: Impact) -> Iterator[str]:
    yield f"### dbt-grounded: `{impact.decision}`"
    yield markdown.bullets(reason.text for reason in impact.reasons)
    if impact.assets:
        yield "**Reached in DataHub**"
        yield markdown.bullets(map(impact_render.asset_line, impact.assets))
    new = sum(len(model.findings) for model in impact.new.models)
    yield f"**{count(new, 'new finding') if new else 'No new findings'}.** {tally(impact.report)}"
    yield markdown.bullets(impact.report.notices)


def _saved(report: Report, directory: Path) -> dict[str, str]:
    folder = Path(tempfile.mkdtemp(prefix="dbt-grounded-", dir=os.environ.get("RUNNER_TEMP")))
    for format_, name in _FILES.items():
        (folder / name).write_text(render(report, format_, directory), encoding="utf-8")
    return {"status": report.status, "reports": str(folder)}


def _log(text: str) -> None:
    click.echo(text, nl=False)


def _append(variable: str, text: str) -> None:
    if file := os.environ.get(variable):
        with Path(file).open("a", encoding="utf-8") as stream:
            stream.write(text)


if __name__ == "__main__":
    main()
