"""`dbt-grounded baseline`."""

from typing import Any

import click

from dbt_grounded.cli.options import progress, project_options
from dbt_grounded.errors import GroundedError


@click.command()
@project_options
@click.option("--prune", is_flag=True, help="Only drop the entries that are fixed, and accept nothing new.")
def command(prune: bool, **where: Any) -> None:
    """Record today's findings in a file to commit. Later runs pick it up, and fail only on new ones.

    It reads the compiled project, and what the last build found in the statements that macros sent.
    """
    from dbt_grounded.pipeline import Verifier
    from dbt_grounded.policy.baseline import Baseline
    from dbt_grounded.policy.last_build import LastBuild
    from dbt_grounded.session import Where, open_project

    verifier = Verifier(*open_project(Where(**where)))
    report = verifier.verify(progress)
    for model in report.models:
        for finding in model.findings:
            if finding.outage:
                raise GroundedError(
                    f"The baseline is unchanged: `{model.name}` went unchecked: {finding.summary}"
                )
    old = verifier.baseline.entries
    shown = (old - verifier.baseline.build_only - verifier.policy.fixed()).union(
        *verifier.policy.unallowed.values()
    )
    built = LastBuild(verifier.project, verifier.settings, verifier.baseline).findings()
    entries = (shown | built) & old if prune else shown | built
    file = verifier.project.directory / verifier.settings.baseline
    Baseline(entries, entries - shown).write(file)
    click.echo(f"{file}: {len(entries)} entries ({len(entries - old)} added, {len(old - entries)} fixed).")
    if entries and not built and not prune:
        click.echo("For leaks in what macros send, run `DBT_GROUNDED=warn dbt build` and then this again.")
