"""`dbt-grounded baseline`."""

from typing import Any

import click

from dbt_grounded.commands.options import progress, project_options


@click.command()
@project_options
@click.option("--prune", is_flag=True, help="Only drop the entries that are fixed, and accept nothing new.")
def command(prune: bool, **options: Any) -> None:
    """Record today's findings in a file to commit. Later runs pick it up, and fail only on new ones.

    It reads the compiled project, and what the last build found in the statements that macros sent.
    """
    from dbt_grounded.loading import ProjectOptions, open_project
    from dbt_grounded.pipeline import Verifier
    from dbt_grounded.policy.baseline import Baseline
    from dbt_grounded.policy.last_build import LastBuild
    from dbt_grounded.reports.outages import refuse_outages

    verifier = Verifier(*open_project(ProjectOptions(**options)))
    refuse_outages(verifier.verify(progress, may_fork=True), "the baseline is unchanged")
    baseline, policy = verifier.baseline, verifier.policy
    old = baseline.entries
    in_manifest = policy.next_baseline(prune)
    in_build = LastBuild(verifier.project, verifier.settings, baseline).findings()
    build_only = (in_build & old if prune else in_build) - in_manifest.entries
    entries = in_manifest.entries | build_only
    file = verifier.project.directory / verifier.settings.baseline
    Baseline(entries, build_only, in_manifest.lineage).write(file)
    click.echo(f"{file}: {len(entries)} entries ({len(entries - old)} added, {len(old - entries)} fixed).")
    if entries and not in_build and not prune:
        click.echo("For leaks in what macros send, run `DBT_GROUNDED=warn dbt build` and then this again.")
