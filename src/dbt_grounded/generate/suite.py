"""Many tasks and language models: how many results are ready to merge, blind, with context and with gates."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import duckdb
import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dbt_grounded.errors import SettingsError
from dbt_grounded.evidence import seal
from dbt_grounded.files import as_text
from dbt_grounded.generate import loop
from dbt_grounded.generate.bench import Bench
from dbt_grounded.generate.contract import Contract, Strict, read_as
from dbt_grounded.generate.evidence import KIND, evidence_files
from dbt_grounded.generate.results import Attempt
from dbt_grounded.generate.runtime import OnDuckDB
from dbt_grounded.generate.tools.toolbox import open_source
from dbt_grounded.project.artifact import Manifest, Metadata
from dbt_grounded.project.config import parse_settings
from dbt_grounded.project.manifest import project_from

ARMS = ("blind", "context", "gates")
Name = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*\Z")]


class Task(Strict, frozen=True):
    task: str
    contract: Contract
    reference: str = ""
    """A query that meets the contract. No language model sees it."""


class World(Strict, frozen=True):
    catalog: str
    data: str
    """A SQL script that fills a DuckDB database named for the world."""
    tasks: Annotated[dict[Name, Task], Meta(min_length=1)]
    settings: dict[str, Any] = msgspec.field(default_factory=dict)


class Suite(Strict, frozen=True):
    worlds: Annotated[dict[Name, World], Meta(min_length=1)]


class Score(Struct, frozen=True, kw_only=True):
    """A line of the history: one language model on one task."""

    version: int = 1
    started: str
    suite: str
    """The start of the suite file's SHA-256."""
    model: str
    world: str
    task: str
    ready: dict[str, bool]
    passed: dict[str, list[str]]
    """The gates, by arm."""
    errors: list[str]
    evidence: str


@contextmanager
def jobs_of(name: str, world: World, folder: Path) -> Iterator[list[loop.Job]]:
    """A world is a dbt project with no models yet."""
    manifest = Manifest(Metadata(adapter_type="duckdb", project_name=name), {})
    project = replace(project_from(manifest, folder, {}), database=name, schema="main")
    bench = Bench(project, manifest, {}, parse_settings(world.settings | {"catalog_file": world.catalog}))
    with TemporaryDirectory() as scratch:
        runner = OnDuckDB(Path(scratch, f"{name}.duckdb"))
        try:
            with duckdb.connect(runner.file) as connection:
                connection.execute(as_text((folder / world.data).read_bytes(), world.data))
        except duckdb.Error as error:
            raise SettingsError(f"{world.data} cannot be loaded: {error}") from None
        yield [
            loop.Job(bench, task.task, f"models/{id_}.sql", task.contract, runner)
            for id_, task in world.tasks.items()
        ]


def run_suite(
    file: Path,
    writers: Sequence[loop.Writer],
    history: Path,
    evidence: Path | None,
    show: Callable[[Score], None],
) -> list[Score]:
    """Each score is added to the history as soon as it is known."""
    suite = read_as(file, Suite)
    started, digest = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", sha256(file.read_bytes()).hexdigest()[:12]
    history.parent.mkdir(parents=True, exist_ok=True)
    scores = []
    for name, world in suite.worlds.items():
        with jobs_of(name, world, file.parent) as jobs, open_source(jobs[0].bench.catalog) as source:
            for writer, job in ((writer, job) for writer in writers for job in jobs):
                blind, grounded = loop.blind(job, writer), loop.grounded(job, writer, source, lambda _: None)
                files = evidence_files(job, writer, {"blind": blind, "grounded": grounded})
                unrepaired = replace(grounded, candidates=grounded.candidates[:1], error="")
                arms = dict(zip(ARMS, (blind, unrepaired, grounded), strict=True))
                score = Score(
                    started=started,
                    suite=digest,
                    model=writer.model.model_name,
                    world=name,
                    task=job.name,
                    ready={arm: attempt.outcome == "ready" for arm, attempt in arms.items()},
                    passed={arm: _passed(attempt) for arm, attempt in arms.items()},
                    errors=[attempt.error for attempt in (blind, grounded) if attempt.error],
                    evidence=seal.seal(evidence or job.bench.evidence, KIND, files).id,
                )
                with history.open("ab") as lines:
                    lines.write(msgspec.json.encode(score) + b"\n")
                scores.append(score)
                show(score)
    return scores


def _passed(attempt: Attempt) -> list[str]:
    return [gate.gate for last in attempt.candidates[-1:] for gate in last.gates if gate.status == "pass"]
