"""Plays random histories of a dbt project. Prints each leak and false alarm, and exits 1 if there are any."""

import gc
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, closing

import click

from tests import postgres
from tests.histories.play import history, play, shrink
from tests.histories.stage import Stage

COUNTS = ("histories", "steps", "builds", "refusals", "builds that fail anyway", "leaks", "false alarms")


@click.command(help=__doc__)
@click.option("--engine", type=click.Choice(["duckdb", "postgres"]), default="duckdb", show_default=True)
@click.option("--count", default=300, show_default=True)
@click.option("--seed", default=0, show_default=True, help="The first history's seed.")
@click.option("--shrink", "shrinking", is_flag=True, help="Cut each failing history down before printing it.")
@click.option("--verbose", is_flag=True, help="Print the histories that pass, too.")
def main(engine, count, seed, shrinking, verbose):
    gc.set_threshold(50_000, 20, 100)
    counts = Counter()
    with ExitStack() as stack:
        server = stack.enter_context(postgres.running()) if engine == "postgres" else None
        stage = stack.enter_context(
            closing(Stage(stack.enter_context(tempfile.TemporaryDirectory()), server))
        )
        for number in range(seed, seed + count):
            outcome = play(stage, history(number))
            counts += outcome.counts
            if outcome.fault and shrinking:
                outcome = shrink(stage, history(number))
            if outcome.fault or verbose:
                click.echo(f"Seed {number}\n{outcome}\n")
            if counts["histories"] % 25 == 0 and counts["histories"] < count:
                click.echo(_summary(engine, seed, counts), err=True)
    click.echo(_summary(engine, seed, counts))
    sys.exit(bool(counts["leaks"] or counts["false alarms"]))


def _summary(engine, seed, counts):
    totals = f"{engine}, from seed {seed}: " + ", ".join(f"{counts[name]} {name}" for name in COUNTS)
    return "\n".join([totals, *(f"{counts[name]:6} {name}" for name in sorted(counts.keys() - set(COUNTS)))])


if __name__ == "__main__":
    main()
