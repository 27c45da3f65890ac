"""`dbt-grounded generate`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from dbt_grounded.commands.options import emit, project_options
from dbt_grounded.errors import GroundedError, MissingExtraError

if TYPE_CHECKING:
    from dbt_grounded.agents.generate.draft_project import DraftProject
    from dbt_grounded.agents.generate.loop import Writer
    from dbt_grounded.agents.generate.runtime import Runner

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_NEW_FILE = click.Path(dir_okay=False, path_type=Path)
_FOLDER = click.Path(file_okay=False, path_type=Path)


@click.command()
@click.argument("task", default="")
@click.option("--name", default="", help="The new model's name.")
@click.option("--edit", default="", metavar="MODEL", help="Change this existing model instead.")
@click.option("--folder", type=_FOLDER, help="Where it goes, from the project's folder. Default: models.")
@click.option("--contract", type=_FILE, help="A YAML file that says what the rows must be like.")
@click.option("--model", "models", multiple=True, required=True, help="anthropic:NAME, openai:NAME or NAME.")
@click.option("--base-url", help="An OpenAI-compatible endpoint that serves NAME.")
@click.option("--gather", is_flag=True, help="Gather the context first, for a model that cannot call tools.")
@click.option("--budget", type=click.IntRange(1), default=20, show_default=True, help="Tool calls.")
@click.option("--max-tokens", type=click.IntRange(1), default=4096, show_default=True, help="For one reply.")
@click.option(
    "--timeout", type=click.IntRange(1), default=600, show_default=True, help="Seconds for one reply."
)
@click.option("--duckdb", type=_FILE, help="Run candidates on this file. Default: the project's own.")
@click.option("--run-with-dbt", is_flag=True, help="Run candidates in the warehouse, through `dbt show`.")
@click.option("--compare", is_flag=True, help="Also ask for a blind candidate, and write an HTML report.")
@click.option("--output", type=_NEW_FILE, help="The HTML report. Default: target/grounded/NAME.html.")
@click.option("--pr", is_flag=True, help="Open a pull request, if every gate and the admission allow it.")
@click.option("--evidence", type=_FOLDER, help="Seal the run below here. Default: target/grounded/evidence.")
@click.option("--suite", type=_FILE, help="Run these tasks with each --model, and write no model.")
@click.option("--history", type=_NEW_FILE, help="Add the suite's scores here. Default: beside the suite.")
@project_options
def command(
    models: tuple[str, ...],
    base_url: str | None,
    gather: bool,
    budget: int,
    max_tokens: int,
    timeout: int,
    suite: Path | None,
    history: Path | None,
    **given: Any,
) -> int:
    """Have a language model write or edit a dbt model for TASK, and check the result."""
    if suite and any(
        given[key] for key in ("task", "name", "edit", "contract", "pr", "duckdb", "run_with_dbt")
    ):
        raise click.UsageError("--suite brings its own tasks, contracts and data, and opens no pull request.")
    if not suite and not (given["task"].strip() and (given["name"] or given["edit"]) and len(models) == 1):
        raise click.UsageError("Give a TASK, one --model, and --name or --edit. Or give a --suite.")
    if given["edit"] and (given["name"] or given["folder"]):
        raise click.UsageError("--edit keeps the model's name and folder.")
    if given["duckdb"] and given["run_with_dbt"]:
        raise click.UsageError("Choose --duckdb or --run-with-dbt.")
    if not all(map(find_spec, ("duckdb", "pydantic_ai", "mcp_server_datahub"))):
        raise MissingExtraError("generate")
    from dbt_grounded.agents.generate.loop import Writer
    from dbt_grounded.language_model import language_model

    writers = [
        Writer(language_model(name, base_url), not gather, budget, max_tokens, timeout) for name in models
    ]
    return _many(suite, writers, history, given["evidence"]) if suite else _one(writers[0], **given)


def _one(
    writer: "Writer",
    task: str,
    name: str,
    edit: str,
    folder: Path | None,
    contract: Path | None,
    duckdb: Path | None,
    run_with_dbt: bool,
    compare: bool,
    output: Path | None,
    pr: bool,
    evidence: Path | None,
    **options: Any,
) -> int:
    from dbt_grounded.agents.generate import console, loop, scorecard
    from dbt_grounded.agents.generate.contract import Contract
    from dbt_grounded.agents.generate.delivery import deliver
    from dbt_grounded.agents.generate.draft_project import DraftProject
    from dbt_grounded.agents.generate.editing import file_to_edit
    from dbt_grounded.agents.generate.model_files import free_path
    from dbt_grounded.agents.generate.pull_request import base_branch
    from dbt_grounded.agents.generate.runtime import require_working
    from dbt_grounded.agents.generate.yaml_file import read_as
    from dbt_grounded.loading import ProjectOptions

    draft_project = DraftProject.open(ProjectOptions(**options))
    expected = read_as(contract, Contract) if contract else None
    original = file_to_edit(draft_project, edit) if edit else None
    path = original.name if original else free_path(draft_project, name, folder)
    job = loop.Job(
        draft_project, task, path, expected, _runner(draft_project, duckdb, run_with_dbt), original
    )
    if job.runner:
        require_working(job.runner)
    if pr:
        base_branch(draft_project.project.directory)
    with loop.open_tools(job, writer) as source:
        attempts = {"blind": loop.blind(job, writer)} if compare else {}
        attempts["grounded"] = loop.grounded(job, writer, source, lambda call: _tell(console.call_line(call)))
    delivery = deliver(job, writer, attempts, evidence or draft_project.evidence, pr)
    if compare or output:
        output = output or draft_project.artifacts / f"{job.name}.html"
        emit(scorecard.page(job.name, task, writer.model.model_name, attempts), output)
        _tell(f"The report is {output}.")
    click.echo(console.summary(attempts, delivery, pr))
    if delivery.error:
        raise GroundedError(delivery.error)
    if attempts["grounded"].error:
        return 1
    return 0 if attempts["grounded"].outcome == "ready" and (delivery.pull_request or not pr) else 2


def _many(suite: Path, writers: list["Writer"], history: Path | None, evidence: Path | None) -> int:
    from dbt_grounded.agents.generate import console
    from dbt_grounded.agents.generate.suite import run_suite

    history = history or suite.with_suffix(".history.jsonl")
    scores = run_suite(suite, writers, history, evidence, lambda score: _tell(console.score_line(score)))
    click.echo(console.shares(scores))
    _tell(f"The history is {history}.")
    return 0


def _runner(draft_project: "DraftProject", duckdb: Path | None, run_with_dbt: bool) -> "Runner | None":
    from dbt_grounded.agents.generate.runtime import OnDuckDB, ThroughDbt

    project = draft_project.project
    if run_with_dbt:
        return ThroughDbt(project.directory)
    # dbt-duckdb names a database for its file.
    file = duckdb or project.directory / f"{project.database}.duckdb"
    return OnDuckDB(file, project.schema) if file.is_file() else None


def _tell(line: str) -> None:
    click.echo(line, err=True)
