"""Runs the pipeline on production and on the change, under today's policy and catalog, and compares."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from msgspec.structs import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.findings import Report, Verdict
from dbt_grounded.impact.access import new_exposures
from dbt_grounded.impact.admission import BREAKING, reasons_for
from dbt_grounded.impact.assets import Survey
from dbt_grounded.impact.changes import changes_between, columns_unknown, with_new_findings
from dbt_grounded.impact.model import Broken, Edit, Impact
from dbt_grounded.pipeline import Verifier
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.reports.wording import listed


def assess(
    project: Project,
    production: Project,
    catalog: Catalog,
    settings: Settings,
    edits: Mapping[str, Edit],
    only: Collection[str] | None = None,
) -> Impact:
    """`edits` are among the nodes that both projects have. `only` limits the comparison to some ids."""
    ids = [id_ for id_ in project.nodes | production.nodes if only is None or id_ in only]
    after = Verifier(_with_twins(project, production, edits), catalog, settings, selected=set(ids))
    report = after.verify()
    before = Verifier(_with_missing_sql(production, project, edits), catalog, settings, selected=set(ids))
    # The change may bring a classification's first label.
    before.graph.classifier.matched |= after.graph.classifier.matched
    before.graph.analyses.borrow_from(after.graph.analyses)
    before.prefetch()
    impact = compare(before, after, report, ids, edits)
    before.graph.save_analyses()
    return impact


def compare(
    before: Verifier,
    after: Verifier,
    report: Report,
    ids: Sequence[str],
    edits: Mapping[str, Edit],
    known_gaps: Sequence[str] = (),
) -> Impact:
    """`ids` are the nodes that may differ, and `report` has their verdicts after the change."""
    production = before.project
    judged = [id_ for id_ in ids if id_ in production.nodes and production.nodes[id_].kind != "source"]
    old = Baseline.of({id_: before.findings(id_) for id_ in judged})
    compared = (with_new_findings(verdict, old) for verdict in report.models)
    new = [verdict for verdict in compared if verdict.findings or verdict.waived]
    changes = tuple(changes_between(before, after, ids, edits))
    survey = Survey(before, (id_ for id_ in production.descendants(ids) if id_ in production.nodes))
    survey.follow([change for change in changes if change.kind != "added"])
    reached = set(after.project.descendants(change.id for change in changes))
    failing = [verdict for verdict in report.models if verdict.blocked and verdict.id in reached]
    broken, assets = tuple(_broken(new)), survey.assets()
    gaps = (*known_gaps, *_unread(before, after, judged, edits), *survey.gaps())
    return Impact(
        reasons=reasons_for(
            changes, broken, new, failing, assets, gaps, [*new_exposures(production, after.project)]
        ),
        report=report,
        new=replace(report, models=tuple(verdict for verdict in new if verdict.findings)),
        changes=changes,
        broken=broken,
        assets=assets,
        gaps=gaps,
    )


def assess_model(
    project: Project, catalog: Catalog, settings: Settings, node: Node, compiled: Compiled
) -> Impact:
    """The project with one node added or replaced, against the project as it is."""
    changed = replace(
        project,
        nodes=project.nodes | {node.id: node},
        compile=lambda each: compiled if each.id == node.id else project.compile(each),
        cache_file=None,
    )
    return assess(
        changed, project, catalog, settings, {node.id: "modified"}, set(changed.descendants([node.id]))
    )


def _with_twins(project: Project, other: Project, edits: Mapping[str, Edit]) -> Project:
    """Each node also knows its relation in the other project. An edited source may be another table."""
    nodes = dict(project.nodes)
    for id_, twin in other.nodes.items():
        if twin.ephemeral or (twin.kind == "source" and id_ in edits):
            continue
        if id_ in nodes and twin.relation != nodes[id_].relation:
            nodes[id_] = replace(nodes[id_], production=twin.relation)
    return replace(project, nodes=nodes)


def _with_missing_sql(production: Project, project: Project, edits: Mapping[str, Edit]) -> Project:
    """A manifest has no SQL for the models that its run left out. Use the change's, if they are unedited."""
    compiled = {
        id_: production.compile(node) for id_, node in production.nodes.items() if node.kind != "source"
    }
    lent = [id_ for id_, sql in compiled.items() if sql.missing and id_ in project.nodes and id_ not in edits]
    compiled |= {id_: project.compile(project.nodes[id_]) for id_ in lent}
    nodes = dict((_with_twins(production, project, edits) if lent else production).nodes)
    for id_ in edits.keys() & nodes.keys():
        if nodes[id_].kind == "seed":  # The file on disk is the edited one, so use DataHub's columns.
            nodes[id_] = replace(nodes[id_], file="")
    return replace(production, nodes=nodes, compile=lambda node: compiled[node.id])


def _unread(
    before: Verifier, after: Verifier, ids: Sequence[str], edits: Mapping[str, Edit]
) -> Iterator[str]:
    production, nodes = before.project, after.project.nodes
    edited = [id_ for id_ in ids if id_ in edits and id_ in nodes and nodes[id_].runs_sql]
    if names := listed(production.nodes[id_].title for id_ in edited if before.trace(id_).compiled.missing):
        yield f"Production's manifest has no compiled SQL for {names}. `dbt compile` writes it."
    if names := listed(nodes[id_].title for id_ in edited if columns_unknown(before, after, id_)):
        yield f"The columns of {names} cannot be worked out."
    outages = (
        uncertainty
        for id_ in ids
        for uncertainty in before.trace(id_).table.uncertainties
        if uncertainty.outage
    )
    yield from dict.fromkeys(uncertainty.reason for uncertainty in outages)


def _broken(new: list[Verdict]) -> Iterator[Broken]:
    """A waived wrong column still fails in the warehouse. A waived table may only be uncatalogued."""
    for verdict in new:
        waived = (finding for finding in verdict.waived if finding.rule != "unknown-table")
        if causes := tuple(f.summary for f in (*verdict.findings, *waived) if f.rule in BREAKING):
            yield Broken(verdict.id, verdict.name, verdict.file, causes)
