"""What the commands share."""

import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from dbt_grounded.common.files import write_whole

Command = TypeVar("Command", bound=Callable[..., Any])
Item = TypeVar("Item")
_LONG_WORK = 200


def _all_of(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def apply(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def project_dir_option(help_: str) -> Callable[[Command], Command]:
    folder = click.Path(exists=True, file_okay=False, path_type=Path)
    return click.option("--project-dir", type=folder, default=".", envvar="DBT_PROJECT_DIR", help=help_)


def report_options(formats: Sequence[str]) -> Callable[[Command], Command]:
    file = click.Path(dir_okay=False, path_type=Path)
    return _all_of(
        click.option("--format", "format_", type=click.Choice(formats), default="text"),
        click.option("--output", type=file, help="Write the report here."),
    )


def catalog_option(command: Command) -> Command:
    help_ = "A DataHub file, or a folder of them, not a server."
    return click.option("--catalog", type=click.Path(path_type=Path), help=help_)(command)


def project_options(command: Command) -> Command:
    """With `naming_options`, these are the fields of `loading.ProjectOptions`."""
    return _all_of(
        project_dir_option("The folder with dbt_project.yml."),
        click.option("--manifest", type=click.Path(path_type=Path), help="Default: target/manifest.json."),
        catalog_option,
    )(command)


def naming_options(command: Command) -> Command:
    return _all_of(
        click.option("--dialect", default="", help="The SQL dialect. SQL files need it."),
        click.option("--database", default="", help="For names without a database."),
        click.option("--schema", default="", help="For names without a schema."),
        click.option("--platform", default="", help="DataHub's platform. Default: the dialect's."),
        click.option("--platform-instance", default="", help="DataHub's platform instance."),
    )(command)


def progress(items: list[Item]) -> Iterable[Item]:
    """A progress bar on standard error, for long work at a terminal."""
    if len(items) < _LONG_WORK or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, "Verifying", console=Console(stderr=True), transient=True)


def emit(text: str, output: Path | None) -> None:
    """Write a report to its file, or to standard output."""
    if output and output.exists() and not output.is_file():  # Such as /dev/stdout.
        output.write_text(click.unstyle(text), encoding="utf-8")
    elif output:
        write_whole(output.resolve(), (click.unstyle(text) if "\x1b" in text else text).encode())
    else:
        click.echo(text, nl=False)
