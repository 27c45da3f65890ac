"""Times the lock on a generated project: writing it, and its hook's share of a `dbt build`.

DBT is a dbt in an environment without dbt-grounded. The hook is timed by dbt itself, inside the build.
"""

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
from generated_project import generate

REPOSITORY = Path(__file__).resolve().parents[1]
LOCK = (sys.executable, "-c", "from dbt_grounded.commands.main import main; main()", "lock")


def timed(directory: Path, *command: str) -> float:
    environment = os.environ | {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false"}
    started = time.perf_counter()
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{command[-1]} failed:\n{done.stdout[-4000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - started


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


@click.command(help=__doc__)
@click.argument("dbt", type=click.Path(exists=True, dir_okay=False, resolve_path=True))
@click.option("--models", default=2000, show_default=True)
def main(dbt: str, models: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        last = generate(folder := Path(scratch, "shop"), models)[-1]
        (folder / "packages.yml").write_text(f"packages: [{{local: '{REPOSITORY}'}}]", "utf-8")
        timed(folder, dbt, "deps")
        click.echo(f"lock, cold: {timed(folder, *LOCK):.1f} s")
        click.echo(f"lock --check, warm: {timed(folder, *LOCK, '--check'):.1f} s")
        shutil.rmtree(folder / "target")
        timed(folder, dbt, "parse")
        for title, selection in ((f"{models:,} models", ()), ("one model", ("--select", last))):
            total, ours = timed(folder, dbt, "build", *selection), hook_seconds(folder)
            click.echo(f"build, {title}: {ours:.2f} s of {total:.1f} s ({ours / (total - ours):+.1%})")


if __name__ == "__main__":
    main()
