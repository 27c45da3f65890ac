"""Runs each command on a project whose 1,000 models all fail, and on one of 10,000, and gives the ratios.

The project has 10 layers, and 10 labelled columns of 20. Each model joins two random models of the layer
above, and coalesces some of their columns, so a column in the last layer has hundreds of origins.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import click

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.manifests import Shop

LAYERS, COLUMNS = 10, [f"c{number}" for number in range(20)]
COMMAND = (sys.executable, "-c", "from dbt_grounded.commands.main import main; main()")
CASES = {
    "json": ("verify", "--format", "json", "--output", "out/report"),
    "text": ("verify", "--output", "out/report"),
    "html": ("verify", "--format", "html", "--output", "out/report"),
    "evidence": ("verify", "--evidence", "out"),
    "impact": ("impact", "--state", "state", "--format", "json", "--output", "out/report"),
    "baseline": ("baseline",),
}


def generate(directory: Path, models: int) -> None:
    chance, width = random.Random(0), models // LAYERS
    shop = Shop(directory, baseline="out/baseline.jsonl")
    for number in range(width):
        shop.source(f"s{number}", [name + " #pii" * (index % 2) for index, name in enumerate(COLUMNS)])
    for number in range(models):
        layer = number // width
        a, b = (
            f"ref('m{(layer - 1) * width + place}')" if layer else f"source('raw', 's{place}')"
            for place in chance.sample(range(width), 2)
        )
        items = (f"coalesce(a.{c}, b.{c}) as {c}" if chance.random() < 0.7 else f"a.{c}" for c in COLUMNS)
        shop.model(
            f"m{number}",
            f"select {', '.join(items)}\nfrom {{{{ {a} }}}} a join {{{{ {b} }}}} b on a.c0 = b.c0",
        )
    shutil.copytree(shop.write() / "target", directory / "state")


def measure(directory: Path, arguments: tuple[str, ...]) -> tuple[float, float, float]:
    """CPU seconds, peak MiB and the MB written, with no cache."""
    for folder in ("out", "target/grounded", "state/grounded"):
        shutil.rmtree(directory / folder, ignore_errors=True)
    process = subprocess.Popen([*COMMAND, *arguments], cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 2):
        raise click.ClickException(f"{arguments[0]} failed")
    written = sum(file.stat().st_size for file in (directory / "out").rglob("*") if file.is_file())
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, written / 1e6


@click.command(help=__doc__)
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option("--models", default=1000, show_default=True, help="In the smaller project.")
def main(cases: tuple[str, ...], models: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {size: Path(scratch, str(size)) for size in (models, 10 * models)}
        for size, folder in folders.items():
            generate(folder, size)
        for name in cases or CASES:
            small, large = (measure(folder, CASES[name]) for folder in folders.values())
            click.echo(
                f"{name:9} {large[0]:5.1f} s ({large[0] / small[0]:4.1f} times), {large[1]:4.0f} MiB, "
                f"{large[2]:5.1f} MB ({large[2] / small[2]:4.1f} times)"
            )


if __name__ == "__main__":
    main()
