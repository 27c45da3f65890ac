"""Compares the analysis with parsing alone and with its peers, for time and for accuracy.

Each PROJECT is the folder of a built and compiled dbt project, with a catalog.json from warehouse_catalog.py.
Its models were built, so every alarm is false. Times are CPU time, the best of the rounds.
"""

import gc
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from importlib.metadata import requires, version
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

import click
import workloads
from analysers import TOOLS, Outcome
from rich import box
from rich.console import Console
from rich.table import Table
from workloads import Model, Workload

from dbt_grounded.common.names import FieldPath

LABELLED_CASES = Path(__file__).resolve().parents[2] / "shared" / "data" / "pii-flow"


class Measure(NamedTuple):
    seconds: float
    outcomes: list[Outcome]


def seconds_for(name: str, workload: Workload) -> float:
    """Every tool runs with Python's default garbage collector, and pays for collecting all its garbage."""
    tool = TOOLS[name](workload)
    tool.run("select 1 as warm")
    gc.collect()
    gc.freeze()  # No tool should pay for collecting the workload.
    start = time.process_time()
    for model in workload.models:
        with suppress(Exception):
            tool.run(model.sql)
    gc.collect()
    return time.process_time() - start


def outcomes_of(name: str, workload: Workload) -> list[Outcome]:
    tool = TOOLS[name](workload)

    def outcome(model: Model) -> Outcome:
        try:
            result = tool.run(model.sql)
        except Exception as error:
            return tool.failed(error)
        return tool.read(result)

    return list(map(outcome, workload.models))


def peak_megabytes(name: str, workload: Workload) -> float:
    tool = TOOLS[name](workload)
    tracemalloc.start()
    tool.run(workload.models[0].sql)
    return tracemalloc.get_traced_memory()[1] / 2**20


def alone(job: Callable[..., Any], *arguments: Any) -> Any:
    """Runs in a new process, since DataHub patches sqlglot and caches its answers."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def best_of(rounds: int, names: list[str], workload: Workload) -> dict[str, Measure]:
    """The tools take turns, so that a busy machine slows them alike. DataHub is slow, and runs once."""
    times: dict[str, list[float]] = {name: [] for name in names}
    for number in range(rounds):
        for name in names:
            if number == 0 or name != "datahub":
                times[name].append(alone(seconds_for, name, workload))
    return {name: Measure(min(times[name]), alone(outcomes_of, name, workload)) for name in names}


def leaks(outcome: Outcome, personal: frozenset[FieldPath]) -> dict[str, set[FieldPath]]:
    found = {
        name: {one for one in personal if any(one[: len(path)] == path[: len(one)] for path in paths)}
        for name, paths in (outcome.origins or {}).items()
    }
    return {name: origins for name, origins in found.items() if origins}


def checks(workload: Workload) -> dict[str, Callable[[Model, Outcome], bool]]:
    def misses(model: Model, outcome: Outcome) -> bool:
        return not (model.leaks or {}).keys() <= leaks(outcome, workload.personal).keys()

    def is_exact(model: Model, outcome: Outcome) -> bool:
        return outcome.origins is not None and leaks(outcome, workload.personal) == model.leaks

    of_names: dict[str, Callable[[Model, Outcome], bool]] = {
        "analysed": lambda model, outcome: outcome.origins is not None,
        "false alarms": lambda model, outcome: outcome.alarm,
        "right columns": lambda model, outcome: list(outcome.origins or ()) == model.columns,
    }
    return of_names | {"exact leaks": is_exact, "missed a leak": misses} if workload.personal else of_names


def compare(workload: Workload, names: list[str], rounds: int) -> None:
    measures, tests = best_of(rounds, names, workload), checks(workload)
    size = sum(len(model.sql) for model in workload.models)
    table = new_table("tool", "seconds", "to parsing", "to us", *tests)
    for name, (seconds, outcomes) in measures.items():
        ratios = (f"{seconds / measures[other].seconds:.2f}" for other in ("parse", "grounded"))
        counts = [str(sum(map(test, workload.models, outcomes))) for test in tests.values()]
        table.add_row(name, f"{seconds:.3f}", *ratios, *(counts if name != "parse" else ()))
    Console(width=140).print(f"{workload.name}: {len(workload.models)} queries, {size:,} characters", table)
    for model, outcome in zip(workload.models, measures["grounded"].outcomes, strict=True):
        if outcome.alarm or not all(
            tests[t](model, outcome) for t in ("right columns", "exact leaks") if t in tests
        ):
            click.echo(f"We are wrong about {model.name}")


def scale(rounds: int) -> None:
    table = new_table(
        "model", "characters", "seconds", "to parsing", "MiB", "time grew", "memory grew", "right"
    )
    for make, ordinary in workloads.LARGE.items():
        before = None
        for workload in map(make, (ordinary // 10, ordinary, ordinary * 10)):
            (model,) = workload.models
            measures = best_of(rounds, ["parse", "grounded"], workload)
            seconds, (outcome,) = measures["grounded"]
            memory = alone(peak_megabytes, "grounded", workload)
            growth = (f"{seconds / before[0]:.1f}", f"{memory / before[1]:.1f}") if before else ("", "")
            right = "refused" if outcome.origins is None else str(list(outcome.origins) == model.columns)
            ratio = seconds / measures["parse"].seconds
            cells = f"{len(model.sql):,}", f"{seconds:.3f}", f"{ratio:.2f}", f"{memory:.1f}"
            table.add_row(model.name, *cells, *growth, right)
            before = seconds, memory
    Console(width=140).print(table)


def datahub_has_its_sqlglot() -> bool:
    """With another release than the one that it pins, it gives up early, which would flatter its time."""
    pins = (line.partition(";")[0].strip() for line in requires("acryl-datahub") or ())
    return any(pin.startswith("sqlglot") and pin.endswith(f"=={version('sqlglot')}") for pin in pins)


def new_table(*headings: str) -> Table:
    return Table(*headings, box=box.MARKDOWN)


@click.command(help=__doc__)
@click.argument("projects", nargs=-1, type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--without", multiple=True, type=click.Choice(["lineage", "datahub"]), help="Leave a peer out.")
@click.option("--rounds", default=3, show_default=True)
@click.option(
    "--scaling", is_flag=True, help="Measure large models at a tenth, once and ten times their size."
)
def main(projects: tuple[Path, ...], without: tuple[str, ...], rounds: int, scaling: bool) -> None:
    click.echo(", ".join(f"{package} {version(package)}" for package in ("sqlglot", "acryl-datahub")))
    names = [name for name in TOOLS if name not in without]
    if "datahub" in names and not datahub_has_its_sqlglot():
        click.echo("DataHub's parser is left out: it needs the sqlglot of acryl-datahub[sql-parser].")
        names.remove("datahub")
    for project in projects:
        compare(workloads.compiled_project(project), names, rounds)
    if scaling:
        scale(rounds)
    elif LABELLED_CASES.exists():
        compare(workloads.labelled_cases(LABELLED_CASES), names, rounds)


if __name__ == "__main__":
    main()
