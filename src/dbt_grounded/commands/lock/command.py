"""`dbt-grounded lock`."""

from typing import Any

import click

from dbt_grounded.commands.options import progress, project_options

_MOST_DIFFERENCES = 30


@click.command()
@project_options
@click.option("--check", is_flag=True, help="Write nothing, and fail unless the lock is current.")
@click.option("--target", "-t", help="The dbt target to compile with.")
@click.option("--vars", "variables", help="dbt's --vars.")
@click.option("--profiles-dir", help="The folder with profiles.yml.")
def command(
    check: bool, target: str | None, variables: str | None, profiles_dir: str | None, **options: Any
) -> int:
    """Verify the project and write the lock. Once committed, it gates dbt where no plugin runs.

    If dbt-core is installed in the same environment, this compiles the project. Otherwise it reads the
    manifest.
    """
    from dbt_grounded.commands.lock.compare import differences
    from dbt_grounded.commands.lock.file import lock_file, read_lock, write_lock
    from dbt_grounded.commands.lock.inputs import gather
    from dbt_grounded.commands.lock.make import make_lock
    from dbt_grounded.loading import ProjectOptions
    from dbt_grounded.reports import render
    from dbt_grounded.reports.wording import first_lines

    inputs = gather(
        ProjectOptions(**options), {"--target": target, "--vars": variables, "--profiles-dir": profiles_dir}
    )
    file = lock_file(options["project_dir"], inputs.config)
    stored = read_lock(file)
    lock, report = make_lock(inputs, progress)
    click.echo(render(report, "text"), nl=False)
    if check and (stale := differences(stored, lock, inputs.settings.lock.max_age_days)):
        heading = f"{file} is not current. Run `dbt-grounded lock`."
        click.echo("\n  ".join([heading, *first_lines(stale, _MOST_DIFFERENCES)]))
        return 2
    if check or lock == stored:
        click.echo(f"{file} is current.")
    else:
        write_lock(file, lock)
        click.echo(f"Wrote {file}. Commit it.")
    return report.exit_status
