"""`dbt-grounded build`."""

import click


@click.command(context_settings={"ignore_unknown_options": True})
@click.option(
    "--dbt",
    "program",
    default="dbt",
    envvar="DBT_GROUNDED_DBT",
    show_envvar=True,
    metavar="PROGRAM",
    help="The dbt to run. Default: `dbt` on the PATH.",
)
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[DBT_OPTIONS]...")
def command(program: str, arguments: tuple[str, ...]) -> int:
    """Compile, verify, and run `dbt build` on all but the refused models and their children.

    It is for dbt 2, which loads no plugin, and takes the options of `dbt build`.
    Exit status: 0 built, 2 something was refused, 1 dbt failed or the check could not start.
    """
    from dbt_grounded.commands.build.gate import gated_build

    return gated_build(program, arguments)
