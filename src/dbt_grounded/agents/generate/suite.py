"""Runs many tasks on several language models, and counts the results that are ready to merge."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from hashlib import sha256
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import duckdb
import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from dbt_grounded.agents.generate import loop
from dbt_grounded.agents.generate.contract import Contract
from dbt_grounded.agents.generate.draft_project import DraftProject
from dbt_grounded.agents.generate.evidence import KIND, evidence_files
from dbt_grounded.agents.generate.gates import judge
from dbt_grounded.agents.generate.prompts import read_reply
from dbt_grounded.agents.generate.results import Attempt
from dbt_grounded.agents.generate.runtime import OnDuckDB
from dbt_grounded.agents.generate.yaml_file import Strict, read_as
from dbt_grounded.common.files import as_text
from dbt_grounded.errors import SettingsError
from dbt_grounded.project.artifact import Manifest, Metadata
from dbt_grounded.project.config import parse_settings
from dbt_grounded.project.manifest.reader import project_from
from dbt_grounded.reports.evidence import seal

ARMS = ("blind", "context", "gates")
Name = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*\Z")]


class Task(Strict, frozen=True):
    task: str
    contract: Contract
    reference: str = ""
    """A query that must pass every gate. No language model sees it."""


class World(Strict, frozen=True):
    catalog: Annotated[str, Meta(min_length=1)]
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


def run_suite(
    file: Path,
    writers: Sequence[loop.Writer],
    history: Path,
    evidence: Path | None,
    show: Callable[[Score], None],
) -> list[Score]:
    """Each score is added to the history as soon as it is known."""
    started, digest = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}", sha256(file.read_bytes()).hexdigest()[:12]
    history.parent.mkdir(parents=True, exist_ok=True)
    scores = []
    with open_jobs(file) as jobs, history.open("ab", buffering=0) as lines:
        for writer, job in product(writers, jobs):
            with loop.open_tools(job, writer) as source:
                blind, grounded = loop.blind(job, writer), loop.grounded(job, writer, source, lambda _: None)
            files = evidence_files(job, writer, {"blind": blind, "grounded": grounded})
            unrepaired = replace(grounded, candidates=grounded.candidates[:1], error="")
            arms = dict(zip(ARMS, (blind, unrepaired, grounded), strict=True))
            score = Score(
                started=started,
                suite=digest,
                model=writer.model.model_name,
                world=job.draft_project.project.name,
                task=job.name,
                ready={arm: attempt.outcome == "ready" for arm, attempt in arms.items()},
                passed={arm: _passed(attempt) for arm, attempt in arms.items()},
                errors=[attempt.error for attempt in (blind, grounded) if attempt.error],
                evidence=seal.seal(evidence or job.draft_project.evidence, KIND, files).id,
            )
            lines.write(msgspec.json.encode(score) + b"\n")
            scores.append(score)
            show(score)
    return scores


@contextmanager
def open_jobs(file: Path) -> Iterator[list[loop.Job]]:
    """Every world is loaded and every reference judged first, so a faulty suite costs no tokens."""
    worlds = read_as(file, Suite).worlds
    with TemporaryDirectory() as scratch:
        yield [
            job for name, world in worlds.items() for job in _jobs(name, world, file.parent, Path(scratch))
        ]


def _jobs(name: str, world: World, folder: Path, scratch: Path) -> Iterator[loop.Job]:
    """Each world is treated as a dbt project with no models."""
    manifest = Manifest(Metadata(adapter_type="duckdb", project_name=name), {})
    project = replace(project_from(manifest, folder, {}), database=name, schema="main")
    draft_project = DraftProject(
        project, manifest, {}, parse_settings(world.settings | {"catalog_file": world.catalog})
    )
    database = scratch / f"{name}.duckdb"
    runner = OnDuckDB(database)
    try:
        with duckdb.connect(database) as connection:
            connection.execute(as_text((folder / world.data).read_bytes(), world.data))
    except duckdb.Error as error:
        raise SettingsError(f"{world.data} cannot be loaded: {error}") from None
    for id_, task in world.tasks.items():
        job = loop.Job(draft_project, task.task, f"models/{id_}.sql", task.contract, runner)
        if task.reference:
            for gate in judge(
                draft_project,
                draft_project.draft(job.path, read_reply(task.reference).sql),
                runner,
                task.contract,
            ):
                if gate.status != "pass":
                    cause = gate.reason or str(gate.violations[0])
                    raise SettingsError(
                        f"The reference of {name}.{id_} does not pass the {gate.gate} gate: {cause}"
                    )
        yield job


def _passed(attempt: Attempt) -> list[str]:
    return [gate.gate for last in attempt.candidates[-1:] for gate in last.gates if gate.status == "pass"]
