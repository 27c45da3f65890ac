"""The `dbt-grounded` command. Exit status: 0 passed, 2 findings at error level, 1 could not run."""

import gc
import io
import sys
from importlib import import_module

import click

from dbt_grounded.errors import GroundedError, crash_message

# Summaries live here so that `--help` imports no command.
COMMANDS = {
    "verify": "Check a compiled dbt project, or SQL files, against the catalog.",
    "build": "Verify, then run `dbt build` on what passed. For dbt 2, which loads no plugin.",
    "check": "Probe dbt, the settings and DataHub, and say how to fix what fails.",
    "baseline": "Record today's findings, so that only new ones fail.",
    "explain": "Show a column's path, a model's references or what a rule does.",
    "catalog": "Search the catalog, or save a snapshot of it.",
    "impact": "Compare with production and decide whether a change may merge.",
    "schema": "Print the JSON Schema of the settings, for editors.",
    "lock": "Write the lock that gates dbt Cloud and dbt 2.",
    "cloud": "Verify a dbt Cloud run, and start the deploy job on a pass.",
    "evidence": "Verify or replay sealed runs.",
    "generate": "Write a dbt model from what DataHub holds, and prove it.",
    "verify-data": "Check an answer in plain language against its rows.",
    "mcp": "Serve the checks to coding agents over MCP.",
    "serve": "Serve the answer check and the gateway over HTTP.",
}


class _LazyGroup(click.Group):
    """Finds command `a-b` as `command` in `commands/a_b.py` or `commands/a_b/command.py`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"dbt_grounded.commands.{cmd_name.replace('-', '_')}")
        if hasattr(module, "__path__"):
            module = import_module(f"{module.__name__}.command")
        command: click.Command = module.command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="dbt-grounded")
def cli() -> None:
    """Check SQL against DataHub's schemas and labels.

    Exit status: 0 passed, 2 findings at error level, 1 could not run.
    """


def run(arguments: list[str] | None = None) -> int:
    """Run a command, which returns its exit status or None for 0."""
    try:
        return int(cli.main(arguments, prog_name="dbt-grounded", standalone_mode=False) or 0)
    except click.ClickException as error:
        # click would exit with 2, which here means findings.
        error.show()
    except click.Abort:
        click.echo("Interrupted.", err=True)
    except (GroundedError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
    except Exception as error:
        click.echo(
            f"Error: {crash_message(error)}\n"
            "If its inputs are sound, this is a fault in dbt-grounded. Please report it.",
            err=True,
        )
    return 1


def main() -> None:
    # On Windows a pipe or a redirection has a legacy encoding, and reports are UTF-8.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Most garbage is short-lived, such as parse trees, so older objects are rarely collected.
    gc.set_threshold(2_000, 1_000)
    status = run()
    gc.freeze()  # Skips the collection at exit.
    sys.exit(status)
