"""Times `dbt build` with and without the gate, turn about, each as a process of its own.

Each PROJECT is a dbt project's folder with a catalog.json from warehouse_catalog.py, and is copied first.
Without one, generated projects are built. The figures are the best of the rounds, after a round to warm up.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click
import yaml
from generated_project import generate

DBT = (sys.executable, "-c", "from dbt.cli.main import cli; cli()")
TABLES = [f"resource_type:{kind}" for kind in ("model", "seed", "snapshot")]
ONLY_OUR_TESTS = ("--select", *TABLES, "tag:grounded", "--indirect-selection", "empty")
SIDES = ("plain", "gated")


def dbt(directory: Path, arguments: Sequence[str]) -> tuple[float, float]:
    """Seconds on the clock, and of CPU."""
    before, started = os.times(), time.perf_counter()
    environment = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    done = subprocess.run([*DBT, *arguments], cwd=directory, env=environment, capture_output=True, text=True)
    elapsed, after = time.perf_counter() - started, os.times()
    if done.returncode:
        raise click.ClickException(f"dbt failed in {directory}:\n{done.stdout[-4000:]}{done.stderr[-2000:]}")
    return elapsed, sum(after[2:4]) - sum(before[2:4])


def compare(title: str, folder: Path, arguments: Sequence[str], rounds: int, cold: bool) -> None:
    times: dict[str, list[tuple[float, float]]] = {side: [] for side in SIDES}
    for round_ in range(rounds + 1):
        for side in SIDES[:: -1 if round_ % 2 else 1]:
            if cold:
                shutil.rmtree(folder / side / "target" / "grounded", ignore_errors=True)
            times[side].append(dbt(folder / side, arguments))
    click.echo(title)
    for index, clock in enumerate(("wall", "CPU")):
        plain, gated = (min(each[index] for each in times[side][1:]) for side in SIDES)
        click.echo(
            f"  {clock:4} {plain:6.2f} s without, {gated:6.2f} s with the gate: {gated / plain - 1:+.1%}"
        )


def generated(folder: Path, models: int) -> list[str]:
    generate(folder / "plain", models, gated=False)
    return generate(folder / "gated", models)


def copied(project: Path, folder: Path) -> None:
    for side in SIDES:
        shutil.copytree(project, folder / side)
    file = folder / "gated" / "dbt_project.yml"
    config = yaml.safe_load(file.read_bytes())
    config.setdefault("vars", {})["grounded"] = {"catalog_file": "catalog.json"}
    file.write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")


@click.command(help=__doc__)
@click.argument("projects", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--models", default=300, show_default=True, help="In the project that is built whole; 0 skips it."
)
@click.option("--large", default=2000, show_default=True, help="In the one where one model is built.")
@click.option("--rounds", default=3, show_default=True)
def main(projects: tuple[Path, ...], models: int, large: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for project in projects:
            copied(project, folder := Path(scratch, project.name))
            compare(f"{project.name}, cold cache", folder, ("build", *ONLY_OUR_TESTS), rounds, cold=True)
        if models and not projects:
            generated(folder := Path(scratch, "whole"), models)
            compare(f"{models:,} models, cold cache", folder, ("build",), rounds, cold=True)
        if large and not projects:
            last = generated(folder := Path(scratch, "large"), large)[-1]
            for side in SIDES:
                dbt(folder / side, ("run", "--select", f"+{last}"))
            compare(
                f"One of {large:,} models, warm cache",
                folder,
                ("build", "--select", last),
                rounds,
                cold=False,
            )


if __name__ == "__main__":
    main()
