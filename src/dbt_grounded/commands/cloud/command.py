"""`dbt-grounded cloud`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from dbt_grounded.commands.options import catalog_option, emit, project_dir_option, report_options
from dbt_grounded.errors import GroundedError
from dbt_grounded.reports import FORMATS, render

if TYPE_CHECKING:
    from dbt_grounded.commands.cloud.api import CloudClient, CloudRun
    from dbt_grounded.findings import Report

_ID = click.IntRange(min=1)
_SECONDS = click.FloatRange(min=0, min_open=True)
_say = partial(click.echo, err=True)


@click.command()
@click.option("--job", type=_ID, metavar="ID", help="Start this job, and verify its run.")
@click.option("--run", "run_id", type=_ID, metavar="ID", help="Verify this run.")
@click.option("--latest", is_flag=True, help="Take the job's newest run, and start none.")
@click.option("--commit", default="", help="The commit that the run must be of.")
@click.option("--branch", default="", help="The branch that the run must be of.")
@click.option("--then-job", type=_ID, metavar="ID", help="On a pass, start this job at the verified commit.")
@click.option(
    "--account", type=_ID, metavar="ID", envvar="DBT_CLOUD_ACCOUNT_ID", show_envvar=True, required=True
)
@click.option("--host", envvar="DBT_CLOUD_HOST", show_envvar=True, required=True, help="Your access URL.")
@click.option("--timeout", type=_SECONDS, default=3600, show_default=True, help="Total seconds to wait.")
@click.option("--poll-interval", type=_SECONDS, default=5, show_default=True, help="Seconds between polls.")
@project_dir_option("The folder whose dbt_project.yml has the policy.")
@catalog_option
@report_options(FORMATS)
def command(
    job: int | None,
    run_id: int | None,
    latest: bool,
    commit: str,
    branch: str,
    then_job: int | None,
    account: int,
    host: str,
    timeout: float,
    poll_interval: float,
    project_dir: Path,
    catalog: Path | None,
    format_: str,
    output: Path | None,
) -> int:
    """Verify the SQL that a dbt Cloud run compiled, and write the verdicts back.

    The token comes from DBT_CLOUD_API_TOKEN.
    """
    from dbt_grounded.commands.cloud.api import CloudClient
    from dbt_grounded.commands.cloud.steps import compiled_steps
    from dbt_grounded.commands.cloud.verify import verify_steps
    from dbt_grounded.loading import ARTIFACTS, ProjectOptions, catalog_for, load_settings
    from dbt_grounded.project.manifest.reader import target_folder
    from dbt_grounded.reports import provenance, publish

    if bool(job) == bool(run_id) or (latest and not job):
        raise click.UsageError("Give either --job, with or without --latest, or --run.")
    settings, config = load_settings(ProjectOptions(project_dir=project_dir, catalog=catalog))
    cloud = CloudClient(host, account, timeout, poll_interval)
    if job and latest:
        run_id = cloud.newest(job, commit, branch).id
    elif job:
        run_id = cloud.trigger(job, "Started by dbt-grounded, to be verified", commit, branch).id
    assert run_id
    run = cloud.wait(run_id, lambda run: _say(f"Run {run.id} is {run.state}."))
    steps = compiled_steps(cloud, run)
    if not run.is_of(commit, branch):
        raise GroundedError(
            f"Run {run.id} is of {run.git_sha} on {run.git_branch}, not of what was asked for."
        )
    if (here := provenance.current_commit(project_dir)) and run.git_sha and here != run.git_sha:
        _say(f"The policy is that of this checkout, {here[:7]}; the run is of {run.git_sha[:7]}.")

    datahub = catalog_for(settings, project_dir, steps[0].manifest.metadata.adapter_type or "")
    report = verify_steps(steps, datahub, settings, project_dir, config)
    emit(render(report, format_, project_dir), output)
    proposals = target_folder(project_dir, config) / ARTIFACTS
    receipts = publish.publish(
        report, datahub, settings, project_dir, proposals, url=run.href or "", commit=run.git_sha or ""
    )
    for warning in publish.warnings(receipts):
        _say(warning)
    if then_job:
        _deploy(cloud, then_job, run, report)
    return report.exit_status


def _deploy(cloud: "CloudClient", job: int, verified: "CloudRun", report: "Report") -> None:
    if report.blocked:
        _say(f"Job {job} was not started.")
    elif not verified.git_sha:
        raise GroundedError(
            f"Run {verified.id} names no commit, so job {job} cannot be pinned to the verified code."
        )
    else:
        run = cloud.trigger(job, f"dbt-grounded verified run {verified.id}", verified.git_sha)
        _say(f"Started job {job} at {verified.git_sha[:7]}, as run {run.id}. {run.href or ''}".strip())
