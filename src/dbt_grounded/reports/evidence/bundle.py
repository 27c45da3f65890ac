"""Stores a run of the gate as files: its verdicts, and everything that they depend on."""

import csv
import io
import platform
from collections.abc import Iterable
from contextlib import suppress
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from dbt_grounded.catalog.writeback import Receipt
from dbt_grounded.findings import Finding, Level, Report, Verdict
from dbt_grounded.lineage.taints import Edges
from dbt_grounded.pipeline import Verifier
from dbt_grounded.policy.baseline import Entry
from dbt_grounded.project.files.embedded import Embedded
from dbt_grounded.project.model import Exposure, Node, Relationship
from dbt_grounded.project.seeds import seed_header
from dbt_grounded.project.settings import RuleName
from dbt_grounded.reports import json
from dbt_grounded.reports.evidence import seal
from dbt_grounded.reports.evidence.seal import Run, stays_inside, to_json
from dbt_grounded.reports.evidence.stamps import Stamp, read_stamps
from dbt_grounded.reports.provenance import current_actor, current_commit

KIND = "gate"
RUN, PROJECT, SQL, POLICY = "run.json", "project.json", "sql.json", "policy.json"
CATALOG, REPORT, RECEIPTS, SEEDS = "catalog.json", "report.json", "receipts.json", "seeds"
WAREHOUSE = "warehouse.json"

# No verdict depends on these, and an address can hold a password.
_NOT_POLICY = {"catalog_file", "baseline", "write_back", "evidence", "audit", "impact", "lock"}


class StoredPath(Struct, frozen=True):
    origin: str
    key: str
    hops: tuple[str, ...]


class StoredFinding(Struct, frozen=True):
    rule: RuleName
    name: str
    summary: str
    severity: Level
    classification: str
    target: str
    paths: tuple[StoredPath, ...] = field(name="trails")


class Circumstances(Struct, frozen=True, kw_only=True):
    version: int = 1
    """Version 2 adds the actor and the warehouse's answers, and counts a model's own labels against it."""
    commit: str
    actor: str = ""
    versions: dict[str, str]
    today: date
    """The day against which `allow` entries expired."""
    warn_only: bool
    selected: tuple[str, ...]
    vocabulary_failure: str
    """Why the catalog could not list its labels, which a snapshot does not keep."""
    observed: dict[str, tuple[StoredFinding, ...]]
    """What the gate added while dbt ran, such as findings on the statements that a macro sent."""
    follows: tuple[Stamp, ...]
    """The runs that DataHub named before this one."""


class StoredProject(Struct, frozen=True):
    name: str
    dialect: str
    database: str
    schema: str
    nodes: tuple[Node, ...]
    relationships: dict[str, list[Relationship]]
    exposures: dict[str, Exposure] = {}


class StoredPolicy(Struct, frozen=True):
    settings: dict[str, Any]
    baseline: tuple[Entry, ...]
    baseline_lineage: Edges = {}


class StoredReceipt(Struct, frozen=True):
    relation: str
    status: str
    urn: str
    detail: str


def begin(folder: Path, verifier: Verifier, report: Report, checkout: Path | None = None) -> Run:
    """Call this before the write-back, which publishes the run's `stamp`. git is run in `checkout`."""
    project = verifier.project
    traces = list(verifier.graph.traces.values())
    sql = {trace.node.id: trace.compiled for trace in traces}
    circumstances = Circumstances(
        version=2,
        commit=current_commit(checkout or project.directory),
        actor=current_actor(checkout or project.directory),
        versions=_versions(project.dialect),
        today=verifier.today,
        warn_only=verifier.warn_only,
        selected=tuple(verifier.selected),
        vocabulary_failure=next((each.reason for each in verifier.checker.vocabulary_uncertainties), ""),
        observed=_observed(report, verifier.judged()),
        follows=_earlier_runs(verifier, report),
    )
    nodes = {id_: _stored(node, id_ in sql) for id_, node in project.nodes.items()}
    stored = StoredProject(
        project.name,
        project.dialect,
        project.database,
        project.schema,
        (*nodes.values(),),
        project.relationships,
        project.exposures,
    )
    files = {
        RUN: to_json(circumstances),
        PROJECT: to_json(stored),
        SQL: to_json(sql),
        POLICY: to_json(_policy(verifier)),
        CATALOG: verifier.catalog.snapshot(),
        WAREHOUSE: to_json(verifier.graph.warehouse.answers),
        REPORT: json.encoded(report),
    }
    for node in (trace.node for trace in traces if trace.node.kind == "seed"):
        if header := seed_header(node, project.directory):
            line = io.StringIO()
            csv.writer(line, delimiter=node.delimiter, lineterminator="\n").writerow(header)
            files[f"{SEEDS}/{nodes[node.id].file}"] = line.getvalue().encode()
    return seal.begin(folder, KIND, files)


def finish(draft: Run, receipts: Iterable[Receipt] = ()) -> Run:
    stored = [StoredReceipt(str(each.relation), each.status, each.urn, each.detail) for each in receipts]
    return seal.finish(draft, {RECEIPTS: to_json(stored)})


def _observed(report: Report, judged: dict[str, Verdict]) -> dict[str, tuple[StoredFinding, ...]]:
    observed = {}
    for verdict in report.models:
        known = judged[verdict.id].findings if verdict.id in judged else ()
        derived = {(finding.rule, finding.summary) for finding in known}
        added = tuple(
            _stored_finding(finding)
            for finding in verdict.findings
            if (finding.rule, finding.summary) not in derived
        )
        if added or verdict.id not in judged:
            observed[verdict.id] = added
    return observed


def _stored_finding(finding: Finding) -> StoredFinding:
    paths = tuple(StoredPath(each.origin, each.key, each.hops) for each in finding.paths)
    return StoredFinding(
        finding.rule,
        finding.name,
        finding.summary,
        finding.severity,
        finding.classification,
        finding.target,
        paths,
    )


def _earlier_runs(verifier: Verifier, report: Report) -> tuple[Stamp, ...]:
    catalog = verifier.catalog
    if not catalog.remote:
        return ()
    found = catalog.own_urns([verdict.relation for verdict in report.models if verdict.relation.schema])
    stamps = read_stamps(catalog, [urn for urn in found.values() if isinstance(urn, str)]).values()
    return tuple(sorted({stamp for each in stamps if isinstance(each, set) for stamp in each}))


def _stored(node: Node, judged: bool) -> Node:
    """For a node that the run did not judge, only the name and the columns matter."""
    if node.kind == "seed" and not stays_inside(node.file):
        return replace(node, file=f"outside/{node.id}.csv")
    if isinstance(node, Embedded):  # Its code is a whole program, and sql.json has all that was read of it.
        return Node(id=node.id, name=node.name, kind=node.kind, path=node.path, file=node.file)
    return node if judged else replace(node, code="")


def _policy(verifier: Verifier) -> StoredPolicy:
    settings = msgspec.to_builtins(verifier.settings)
    settings["datahub"] |= {"server": "", "platform": verifier.catalog.source.platform}
    kept = {key: value for key, value in settings.items() if key not in _NOT_POLICY}
    return StoredPolicy(kept, tuple(sorted(verifier.baseline.entries)), verifier.baseline.lineage)


def _versions(adapter: str) -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in ("dbt-grounded", "sqlglot", "dbt-core", f"dbt-{adapter}"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
