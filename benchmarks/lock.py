"""Measures the lock: writing it against `dbt compile`, and its hook's share of a `dbt build`."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

import click
import yaml
from generated_project import generate

REPOSITORY = Path(__file__).resolve().parents[1]
# `run` skips the garbage collector tuning in our `main`, so both sides have the same settings.
LOCK = (sys.executable, "-c", "from dbt_grounded.commands.main import run; raise SystemExit(run())", "lock")
COMPILE = (sys.executable, "-c", "from dbt.cli.main import cli; cli()", "compile")
WITHOUT_TESTS = ("--exclude", "resource_type:test", "resource_type:unit_test")


def timed(directory: Path, *command: str) -> tuple[float, float]:
    """Seconds on the clock, and of CPU. `lock` exits with 2 after recording a failure, which is fine here."""
    environment = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    before, started = os.times(), time.perf_counter()
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    if done.returncode and not (done.returncode == 2 and command == LOCK):
        raise click.ClickException(f"{command[-1]} failed:\n{done.stdout[-4000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])


def hook_seconds(directory: Path) -> float:
    results = json.loads((directory / "target/run_results.json").read_bytes())["results"]
    return sum(
        (
            datetime.fromisoformat(step["completed_at"]) - datetime.fromisoformat(step["started_at"])
        ).total_seconds()
        for result in results
        if result["unique_id"].split(".")[1] == "grounded"
        for step in result["timing"]
    )


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
@click.argument("project", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rounds", default=2, show_default=True)
def write(project: Path, rounds: int) -> None:
    """CPU time of `lock` and of `dbt compile` without tests, the best of the rounds.

    PROJECT is built, has a catalog.json from warehouse_catalog.py, and is copied first. Both sides start
    from dbt's saved parse.
    """
    with tempfile.TemporaryDirectory() as scratch:
        plain, gated = (shutil.copytree(project, Path(scratch, side)) for side in ("plain", "gated"))
        config = yaml.safe_load((gated / "dbt_project.yml").read_bytes())
        settings = {"catalog_file": "catalog.json", "allow": [{"classification": "pii"}]}
        config.setdefault("vars", {})["grounded"] = settings
        (gated / "dbt_project.yml").write_text(yaml.safe_dump(config, sort_keys=False), "utf-8")
        for folder in (plain, gated):
            timed(folder, *COMPILE[:-1], "parse")
        seconds: dict[str, list[float]] = {"dbt compile": [], "lock, no cache": [], "lock, cached": []}
        for _ in range(rounds):
            seconds["dbt compile"].append(timed(plain, *COMPILE, *WITHOUT_TESTS)[1])
            shutil.rmtree(gated / "target/grounded", ignore_errors=True)
            seconds["lock, no cache"].append(timed(gated, *LOCK)[1])
            seconds["lock, cached"].append(timed(gated, *LOCK)[1])
    for title, times in seconds.items():
        click.echo(f"{title}: {min(times):.1f} s, {min(times) / min(seconds['dbt compile']):.2f} times")


@main.command()
@click.argument("dbt", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--models", default=2000, show_default=True)
def hook(dbt: str, models: int) -> None:
    """The package's share of a build, as dbt times it. DBT is in an environment without dbt-grounded."""
    with tempfile.TemporaryDirectory() as scratch:
        last = generate(folder := Path(scratch, "shop"), models)[-1]
        (folder / "packages.yml").write_text(f"packages: [{{local: '{REPOSITORY}'}}]", "utf-8")
        timed(folder, dbt, "deps")
        timed(folder, *LOCK)
        shutil.rmtree(folder / "target")
        timed(folder, dbt, "parse")
        for title, selection in ((f"{models:,} models", ()), ("one model", ("--select", last))):
            total, ours = timed(folder, dbt, "build", *selection)[0], hook_seconds(folder)
            click.echo(f"build, {title}: {ours:.2f} s of {total:.1f} s ({ours / (total - ours):+.1%})")


if __name__ == "__main__":
    main()
