"""What each step of a run compiled. A step's manifest has SQL only for the nodes that it selected."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from dbt_grounded.commands.cloud.api import ERROR, SUCCESS, CloudClient, CloudRun
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import Manifest, decode_manifest
from dbt_grounded.reports.text import plain

_SET_UP = ("Clone git repository", "Create profile from connection", "Invoke dbt with `dbt deps`")
_COMPILING = ("`dbt build", "`dbt run ", "`dbt run`", "`dbt compile", "`dbt snapshot")


class CompiledStep(NamedTuple):
    manifest: Manifest
    selected: set[str]


class _NodeResult(Struct):
    unique_id: str
    status: str


class _RunResults(Struct):
    results: list[_NodeResult]


def compiled_steps(cloud: CloudClient, run: CloudRun) -> list[CompiledStep]:
    """Raises GroundedError unless the run succeeded and compiled at least one model."""
    if run.status != SUCCESS:
        detail = f": {plain(run.status_message)[:300]}" if run.status_message else "."
        raise GroundedError(f"Run {run.id} {'failed' if run.status == ERROR else 'was cancelled'}{detail}")
    names: dict[int | None, str] = {step.index: step.name for step in run.run_steps or ()}
    steps = []
    for index, name in (names or {None: ""}).items():
        if name.startswith(_SET_UP):
            continue
        if content := cloud.artifact(run.id, "manifest.json", index):
            manifest = decode_manifest(content, f"The manifest of run {run.id}")
            steps.append(CompiledStep(manifest, _compiled(manifest) | _ran(cloud, run, index)))
        elif any(command in name for command in _COMPILING):
            raise GroundedError(f"Step {index} of run {run.id} ({plain(name)}) left no manifest to verify.")
    if not any(id_.startswith(("model.", "snapshot.")) for step in steps for id_ in step.selected):
        raise GroundedError(f"Run {run.id} compiled no model, so there is nothing to verify.")
    _share_ancestors(steps)
    return steps


def _compiled(manifest: Manifest) -> set[str]:
    return {id_ for id_, node in manifest.nodes.items() if node.compiled_code is not None}


def _ran(cloud: CloudClient, run: CloudRun, step: int | None) -> set[str]:
    """The nodes that ran. One that left no SQL in the manifest must be reported as unverified."""
    content = cloud.artifact(run.id, "run_results.json", step)
    try:
        results = msgspec.json.decode(content, type=_RunResults).results if content else []
    except msgspec.DecodeError as error:
        raise GroundedError(f"The results of run {run.id} cannot be read: {error}.") from None
    return {each.unique_id for each in results if each.status not in ("skipped", "reused", "no-op")}


def _share_ancestors(steps: list[CompiledStep]) -> None:
    """Give each step the SQL that only other steps compiled, so that labels can be traced through it.

    The latest earlier step is preferred.
    """
    known = {id_: step.manifest.nodes[id_] for step in reversed(steps) for id_ in _compiled(step.manifest)}
    for step in steps:
        nodes = step.manifest.nodes
        known |= {id_: nodes[id_] for id_ in _compiled(step.manifest)}
        nodes.update({id_: node for id_, node in known.items() if id_ in nodes})
