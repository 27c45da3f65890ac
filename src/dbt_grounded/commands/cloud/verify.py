"""Verifies a run's steps against the policy in the local checkout."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.commands.cloud.steps import CompiledStep
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report, Verdict, worst
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.config import emergency_switch
from dbt_grounded.project.manifest.reader import project_from
from dbt_grounded.project.settings import Settings


def verify_steps(
    steps: Iterable[CompiledStep],
    catalog: Catalog,
    settings: Settings,
    directory: Path,
    config: Mapping[str, Any],
) -> Report:
    """A model that several steps compiled gets its worst verdict."""
    verdicts: dict[str, Verdict] = {}
    notices: dict[str, None] = {}
    for manifest, ran in steps:
        project = project_from(manifest, directory, config)
        if config and project.name != config.get("name"):
            raise GroundedError(
                f"The run is of the project `{project.name}`, but the policy in {directory.absolute()} "
                f"is that of `{config.get('name')}`. Pass --project-dir."
            )
        if not any(
            node.runs_sql and node.kind != "operation" for id_, node in project.nodes.items() if id_ in ran
        ):
            continue
        hooks = (id_ for id_, node in project.nodes.items() if node.kind == "operation")
        warn_only = emergency_switch() != "on"
        selected = {*ran, *hooks, *project.semantic_layer_on(ran)}
        report = Verifier(project, catalog, settings, selected=selected, warn_only=warn_only).verify()
        notices |= dict.fromkeys(report.notices)
        for verdict in report.models:
            known = verdicts.setdefault(verdict.id, verdict)
            if worst((known.status, verdict.status)) != known.status:
                verdicts[verdict.id] = verdict
    return Report(tuple(verdicts.values()), tuple(notices), catalog.description)
