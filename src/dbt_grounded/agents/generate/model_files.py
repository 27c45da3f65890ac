"""The model's SQL file and its YAML."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path, PurePosixPath
from typing import Any

import yaml

from dbt_grounded.agents.generate.contract import Expectation
from dbt_grounded.agents.generate.dbt_text import comment, prose
from dbt_grounded.agents.generate.draft_project import DraftProject
from dbt_grounded.agents.generate.loop import Job
from dbt_grounded.agents.generate.results import Candidate
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import GroundedError


def free_path(draft_project: DraftProject, name: str, folder: Path | None) -> str:
    """Where the model will go. Checked first, so that no tokens are spent on a name that is taken."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise GroundedError(f"`{name}` is not a valid model name. Use letters, digits and underscores.")
    project, directory = draft_project.project, draft_project.project.directory
    home = Relation(project.database, project.schema, name).folded()
    roots = [Path(root) for root in draft_project.config.get("model-paths", ["models"])]
    # Policy selects on paths, so `models/staging/../marts` must not pass for staging.
    inside = Path(os.path.relpath((directory / (folder or roots[0])).resolve(), directory.resolve()))
    if not any(inside.is_relative_to(root) for root in roots):
        raise GroundedError(f"--folder must be in {' or '.join(map(str, roots))}.")
    taken = [
        # Building the model would replace a source's table that is where it goes.
        *(
            node.file
            for node in project.nodes.values()
            if (node.relation.folded() == home if node.kind == "source" else node.name.lower() == home.name)
        ),
        *(file for root in roots for file in (directory / root).rglob(f"{name}.sql")),
        *(directory / inside).glob(f"{name}.yml"),
    ]
    if taken:
        raise GroundedError(f"{taken[0]} has the name `{name}`, and nothing is overwritten. Choose another.")
    return (inside / f"{name}.sql").as_posix()


def model_files(job: Job, candidate: Candidate) -> dict[str, bytes]:
    header = [
        f"Task: {job.task}",
        *(f"Not recorded in the catalog: {note}" for note in candidate.not_recorded),
        *(f"The {gate.gate} gate was skipped: {gate.reason}" for gate in candidate.gates if gate.reason),
    ]
    properties = yaml.safe_dump(_properties(job, candidate), sort_keys=False, allow_unicode=True)
    return {
        job.path: f"{''.join(map(comment, header))}\n{candidate.code}\n".encode(),
        str(PurePosixPath(job.path).with_suffix(".yml")): properties.encode(),
    }


def write_new(directory: Path, files: Mapping[str, bytes]) -> None:
    """All of the files or none, and never over another."""
    with ExitStack() as undo:
        for name, content in files.items():
            file = directory / name
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("xb") as opened:
                undo.callback(file.unlink)
                opened.write(content)
        undo.pop_all()


def _properties(job: Job, candidate: Candidate) -> dict[str, Any]:
    contract = {name.lower(): each for name, each in (job.contract.columns if job.contract else {}).items()}
    columns = [
        _column(job, name, contract.get(name.lower()) or Expectation())
        for name in candidate.verdict.columns
        if name == prose(name)
    ]
    sources: dict[str, dict[str, Any]] = {}
    for key, relation in candidate.sources.items():
        source, table = key.split(".")
        home = {"schema": relation.schema}
        if relation.database.lower() not in ("", job.draft_project.project.database.lower()):
            home["database"] = relation.database
        entry = {"name": table} | ({"identifier": relation.name} if relation.name != table else {})
        sources.setdefault(source, {"name": source, **home, "tables": []})["tables"].append(entry)
    model = {"name": job.name, "description": prose(job.task), "columns": columns}
    return {"version": 2, "models": [model]} | ({"sources": list(sources.values())} if sources else {})


def _column(job: Job, name: str, expected: Expectation) -> dict[str, Any]:
    """Counts and sums change with tomorrow's data, so they are not made tests."""
    tests: list[Any] = []
    if expected.unique:
        tests.append("unique")
    if expected.allowed_nulls == 0:
        tests.append("not_null")
    values = [value for value in expected.distribution if value is not None]
    if values and all(prose(str(value)) == str(value) and "'" not in str(value) for value in values):
        quoted = not all(isinstance(value, int | float) for value in values)
        arguments = {"values": values, "quote": quoted}
        tests.append(
            {"accepted_values": {"arguments": arguments} if job.draft_project.nests_arguments else arguments}
        )
    column = {"name": name, "description": prose(expected.description), "data_tests": tests}
    quote = {} if re.fullmatch(r"[A-Za-z_]\w*", name) else {"quote": True}
    return {key: value for key, value in column.items() if value} | quote
