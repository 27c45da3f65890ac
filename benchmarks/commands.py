"""Times each command that needs no server and no warehouse, against a process that only loads the manifest.

PROJECT is a compiled dbt project with `vars.grounded`. It is copied first. COLUMN is a labelled column,
as `explain` names it. Times are on the clock, with a warm cache unless the case says otherwise.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import click
from verify import COMMAND, medians


@click.command(help=__doc__)
@click.argument("project", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("column")
@click.option("--rounds", default=3, show_default=True)
def main(project: Path, column: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(project, Path(scratch, "project"), symlinks=True))
        (folder / "state").mkdir()
        shutil.copy(folder / "target" / "manifest.json", folder / "state")
        commands = (
            "verify",
            *(f"verify --format {name}" for name in ("json", "sarif", "markdown", "html")),
            "verify --diff --unsafe-fixes",
            "verify --evidence sealed",
            f"explain {column} --downstream",
            "impact --state state",
            f"impact --label {column}",
            "catalog --search email",
            "check",
            "baseline --prune",
        )
        load = "import json; json.load(open('target/manifest.json', 'rb'))"
        cases = {
            "loading the manifest": (None, [sys.executable, "-c", load]),
            "verify, no cache": (
                lambda: shutil.rmtree(folder / "target/grounded", True),
                [*COMMAND, "verify"],
            ),
            **{command: (None, [*COMMAND, *command.split()]) for command in commands},
        }
        seconds = medians(cases, folder, rounds)
    for name, taken in seconds.items():
        click.echo(f"{taken:6.2f} s {taken / seconds['loading the manifest']:5.1f} times  {name}")


if __name__ == "__main__":
    main()
