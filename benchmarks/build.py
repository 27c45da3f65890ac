"""Times `dbt build` with and without the gate, in turns, each as a process of its own.

PROJECT is a dbt project's folder. It is copied first, and needs a catalog.json that tags some columns `pii`.
Without one, a project is generated. Policy allows the data where it flows, so every model is built.
Neither side changes Python's garbage collector. Each figure is the best round.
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
    for round_ in range(rounds):
        for side in SIDES[:: -1 if round_ % 2 else 1]:
            if cold:
                shutil.rmtree(folder / side / "target" / "grounded", ignore_errors=True)
            times[side].append(dbt(folder / side, arguments))
    click.echo(title)
    for index, clock in enumerate(("wall", "CPU")):
        plain, gated = (min(each[index] for each in times[side]) for side in SIDES)
        click.echo(
            f"  {clock:4} {plain:6.2f} s without, {gated:6.2f} s with the gate: {gated / plain - 1:+.1%}"
        )


def generated(folder: Path, models: int) -> str:
    """Returns the name of the last model."""
    generate(folder / "plain", models, gated=False)
    return generate(folder / "gated", models)[-1]


def copied(project: Path, folder: Path) -> None:
    if "urn:li:tag:pii" not in (project / "catalog.json").read_text("utf-8"):
        raise click.ClickException(f"No column in {project / 'catalog.json'} is tagged pii.")
    for side in SIDES:
        file = shutil.copytree(project, folder / side) / "dbt_project.yml"
        config = yaml.safe_load(file.read_bytes())
        config.setdefault("vars", {}).pop("grounded", None)
        if side == "gated":
            config["vars"]["grounded"] = {
                "catalog_file": "catalog.json",
                "allow": [{"classification": "pii"}],
            }
        file.write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")


@click.command(help=__doc__)
@click.argument("project", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--select", help="The model to build alone. In a generated project it is the last.")
@click.option("--models", default=300, show_default=True, help="The size of a generated project.")
@click.option("--whole-rounds", default=2, show_default=True, type=click.IntRange(1))
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1), help="Of the one model.")
def main(project: Path | None, select: str | None, models: int, whole_rounds: int, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if project:
            copied(project, folder)
        else:
            last = generated(folder, models)
            select = select or last
        for side in SIDES:
            dbt(folder / side, ["parse"])
        # This also fills the warehouse and the gate's record for the builds of one model.
        compare("The whole project, no cache", folder, ("build", *ONLY_OUR_TESTS), whole_rounds, cold=True)
        if select:
            compare(f"{select}, no cache", folder, ("build", "--select", select), rounds, cold=True)
            compare(f"{select}, cached", folder, ("build", "--select", select), rounds, cold=False)


if __name__ == "__main__":
    main()
