"""Long runs. Prints the shortest disagreements of each sort, cut down, and exits 1 if there are any."""

import sys
from collections import Counter, defaultdict
from contextlib import ExitStack

import click

from tests import postgres
from tests.oracle import engines, other_engines
from tests.oracle.judge import AGREEMENTS, judge, trial, written
from tests.oracle.shrink import shrink, signature

ENGINES = {
    "duckdb": lambda stack, port: engines.DuckDB(),
    "postgres": lambda stack, port: engines.Postgres(stack.enter_context(postgres.running())),
    "spark": lambda stack, port: other_engines.Spark(stack),
    "clickhouse": lambda stack, port: other_engines.ClickHouse(stack),
    "bigquery": lambda stack, port: other_engines.ZetaSQL(),
    "mysql": lambda stack, port: other_engines.MySQL(stack, port),
    "trino": lambda stack, port: other_engines.Trino(stack, port),
}


@click.command(help=__doc__)
@click.option("--engine", "name", type=click.Choice(list(ENGINES)), default="duckdb", show_default=True)
@click.option("--count", default=1000, show_default=True)
@click.option("--seed", default=0, show_default=True, help="The first query's seed.")
@click.option("--show", default=3, show_default=True, help="How many disagreements of each sort to print.")
@click.option("--port", type=int, help="For MySQL and Trino: a server that you started on 127.0.0.1.")
def main(name, count, seed, show, port):
    if name in ("mysql", "trino") and port is None:
        raise click.UsageError(f"{name} needs --port")
    kinds, sorts, markers = Counter(), defaultdict(list), 0
    with ExitStack() as stack:
        engine = ENGINES[name](stack, port)
        by_hand = [judge(engine, sql) for sql in written(name)]
        for verdict in by_hand:
            if verdict.kind not in AGREEMENTS:
                click.echo(f"Written by hand: {verdict}\n")
        for number in range(seed, seed + count):
            verdict = trial(engine, number)
            kinds[verdict.kind] += 1
            markers += verdict.markers
            if verdict.kind not in AGREEMENTS:
                sorts[signature(verdict)].append(verdict)
        for _, verdicts in sorted(sorts.items()):
            shortest = sorted(verdicts, key=lambda verdict: len(verdict.sql))[:show]
            for verdict in dict.fromkeys(shrink(engine, verdict) for verdict in shortest):
                click.echo(f"1 of {len(verdicts)}: {verdict}\n")
    refused = kinds["invalid"] + kinds["missed mistake"]
    click.echo(
        f"{name} {engine.version}, seed {seed}: of {count} generated queries,"
        f" {count - refused - kinds['no opinion']} ran and {refused} were refused for a name."
        f" {markers} markers were followed."
    )
    hand_kinds = Counter(verdict.kind for verdict in by_hand)
    click.echo("generated  by hand")
    for kind, _ in (kinds + hand_kinds).most_common():
        click.echo(f"{kinds[kind]:9}{hand_kinds[kind]:9}  {kind}")
    sys.exit(not set(kinds + hand_kinds) <= set(AGREEMENTS))


if __name__ == "__main__":
    main()
