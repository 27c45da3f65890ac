"""Runs the pipeline again on a sealed run's files, and compares the verdicts."""

from collections.abc import Iterator
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Label
from dbt_grounded.errors import CatalogError, GroundedError
from dbt_grounded.findings import ColumnPath, Finding, Paths, Report, Verdict
from dbt_grounded.lineage.taints import Edges
from dbt_grounded.loading import catalog_for
from dbt_grounded.pipeline import Verifier
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.policy.verdicts import status_of
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.project.warehouse import Answers, Remembered
from dbt_grounded.reports.abridge import lineage_of
from dbt_grounded.reports.evidence import bundle
from dbt_grounded.reports.evidence.seal import Run, stays_inside

Stored = TypeVar("Stored")


class Replay(Struct, frozen=True):
    verdicts: int
    differences: tuple[str, ...]
    observed: int
    """How many findings were made while dbt ran. They are taken from the record."""
    versions: dict[str, str]
    """The versions of the packages that sealed the run."""
    commit: str
    actor: str


class _Finding(Struct, frozen=True):
    """A finding without its wording, which changes between releases."""

    severity: str
    rule: str
    name: str
    origins: tuple[str, ...]

    def __str__(self) -> str:
        origins = f" from {', '.join(self.origins)}" if self.origins else ""
        # One outage is one finding, named for whichever table met it first.
        name = "" if self.rule == "unverifiable" else f" `{self.name}`"
        return f"{self.severity}[{self.rule}]{name}{origins}"


class _Model(Struct):
    id: str
    name: str
    status: str
    score: float
    columns: tuple[str, ...]
    findings: list[_Finding]


class _Report(Struct):
    models: list[_Model]
    lineage: Edges | None = None
    """An abridged report has this in place of each finding's origins."""


class _WithoutVocabulary(Catalog):
    failure = ""

    def vocabulary(self) -> list[Label]:
        raise CatalogError(self.failure)


def replay(run: Run) -> Replay:
    """`run` is an intact run of the gate."""
    then = read(run, bundle.RUN, bundle.Circumstances)
    sql = read(run, bundle.SQL, dict[str, Compiled])
    verifier = _verifier(run, then, sql)
    sealed = read(run, bundle.REPORT, _Report)
    models = sealed.models
    verdicts = {model.id: verifier.verdict(model.id) for model in models if model.id in sql}
    differences = []
    for model in models:
        observed = tuple(map(_restored, then.observed.get(model.id, ())))
        found = _compare(model, verdicts.get(model.id), observed, with_origins=sealed.lineage is None)
        differences += [f"{model.name}: {each}" for each in found]
    if sealed.lineage is not None:
        for classification, edges in lineage_of(Report(tuple(verdicts.values()))).items():
            was = sealed.lineage.get(classification, {})
            differences += [f"{name}: now has other inputs" for name in edges if edges[name] != was.get(name)]
    taken = sum(map(len, then.observed.values()))
    return Replay(len(models), tuple(differences), taken, then.versions, then.commit, then.actor)


def read(run: Run, name: str, type_: type[Stored]) -> Stored:
    try:
        return msgspec.json.decode((run.path / name).read_bytes(), type=type_)
    except msgspec.DecodeError as error:
        raise GroundedError(f"{run.path / name} is not what the gate seals: {error}.") from None


def _verifier(run: Run, then: bundle.Circumstances, sql: dict[str, Compiled]) -> Verifier:
    stored = read(run, bundle.PROJECT, bundle.StoredProject)
    policy = read(run, bundle.POLICY, bundle.StoredPolicy)
    try:
        settings = msgspec.convert(
            policy.settings | {"catalog_file": bundle.CATALOG, "evidence": str(run.path.parent)}, Settings
        )
    except msgspec.ValidationError as error:
        raise GroundedError(f"{run.path / bundle.POLICY} is not a policy: {error}.") from None
    project = Project(
        name=stored.name,
        directory=run.path / bundle.SEEDS,
        dialect=stored.dialect,
        database=stored.database,
        schema=stored.schema,
        nodes={node.id: _confined(node) for node in stored.nodes},
        relationships=stored.relationships,
        compile=lambda node: sql.get(node.id, Compiled(missing="its SQL is not in the sealed run")),
        warehouse=Remembered(read(run, bundle.WAREHOUSE, Answers) if then.version > 1 else Answers()),
    )
    catalog = catalog_for(settings, run.path, project.dialect)
    if then.vocabulary_failure:
        catalog = _WithoutVocabulary(catalog.store, catalog.source)
        catalog.failure = then.vocabulary_failure
    return Verifier(
        project,
        catalog,
        settings,
        selected=set(then.selected),
        baseline=Baseline(policy.baseline, lineage=policy.baseline_lineage),
        warn_only=then.warn_only,
        today=then.today,
        as_version_1=then.version == 1,
    )


def _restored(stored: bundle.StoredFinding) -> Finding:
    paths = Paths(ColumnPath(each.origin, each.key, each.hops) for each in stored.paths)
    return Finding(
        rule=stored.rule, name=stored.name, summary=stored.summary, severity=stored.severity, paths=paths
    )


def _confined(node: Node) -> Node:
    """A run may come from anyone, so a seed's path must not lead outside its folder."""
    return replace(node, file="") if node.kind == "seed" and not stays_inside(node.file) else node


def _compare(
    sealed: _Model, verdict: Verdict | None, observed: tuple[Finding, ...], with_origins: bool
) -> Iterator[str]:
    findings = [*(verdict.findings if verdict else ()), *observed]
    if (status := status_of(findings)) != sealed.status:
        yield f"was {sealed.status}, and is now {status}"
    then = {str(each if with_origins else replace(each, origins=())) for each in sealed.findings}
    now = {
        str(_Finding(each.severity, each.rule, each.name, tuple(each.origins) if with_origins else ()))
        for each in findings
    }
    yield from (f"no longer has {finding}" for finding in sorted(then - now))
    yield from (f"now has {finding}" for finding in sorted(now - then))
    if verdict and not observed and verdict.score != sealed.score:
        yield f"scored {sealed.score:.3f}, and now {verdict.score:.3f}"
    if verdict and not observed and verdict.columns != sealed.columns:
        yield f"had the columns {', '.join(sealed.columns)}, and now {', '.join(verdict.columns)}"
