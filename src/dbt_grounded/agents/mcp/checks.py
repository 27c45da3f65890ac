"""The replies of the `verify_*` tools: findings, what an edit does to readers, and the fixes for both."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import click

from dbt_grounded.agents.mcp.workspace import Workspace
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Finding, Verdict, worst
from dbt_grounded.fixes.planner import planning
from dbt_grounded.fixes.renames import renamed_columns
from dbt_grounded.fixes.trials import Known
from dbt_grounded.impact.admission import BREAKING
from dbt_grounded.impact.changes import known_findings, with_new_findings
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.reports.text import describe, plain
from dbt_grounded.reports.wording import STATUS_WORDS, count, listed

_MOST_FINDINGS = 10
_TESTS_THAT_READ = ("unique", "not_null", "accepted_values", "relationships")
"""A custom test may expect its column to be missing."""


def check_sql(workspace: Workspace, sql: str, path: str) -> str:
    verdict, trace = workspace.try_sql(sql, path)
    read = (each for table in trace.inputs for each in (table.node, workspace.verifier.graph.builder(table)))
    stale = workspace.uncompiled(each.id for each in read if each)
    status = "unverified" if stale and not verdict.blocked else verdict.status
    return "\n".join(
        [f"{verdict.name}: {status}", *_findings([verdict]), *stale, *_unknown(workspace, [verdict])]
    )


def check_model(workspace: Workspace, id_: str) -> str:
    _require_no_cycle(workspace, [id_])
    trace, verdict = workspace.verifier.trace(id_), workspace.verifier.verdict(id_)
    # While the model's own names are wrong, its readers' findings would only repeat that.
    resolves = not any(
        each.severity == "error" and each.rule in (*BREAKING, "unverifiable") for each in verdict.findings
    )
    affected = _affected_readers(workspace, id_) if resolves else []
    changed = sorted(_new_findings(workspace, affected), key=lambda each: not each.blocked)
    broken = [each for each in changed if each.blocked]
    below = (workspace.current(each)[1] for each in (_descendants(workspace, id_) if resolves else ()))
    failing = [each for each in below if each.blocked]
    traces = (trace, *map(workspace.verifier.trace, affected))
    tests = [line for each in traces for line in _orphaned_tests(workspace, each)][:_MOST_FINDINGS]
    stale = workspace.uncompiled([id_])

    status = "fail" if tests else "unverified" if stale and not verdict.blocked else verdict.status
    heading = f"{verdict.name}: {worst([status, *(each.status for each in changed)])}"
    if broken:
        heading += (
            f". The edit breaks {count(len(broken), 'reader')}: {listed(each.name for each in broken)}."
        )
    elif failing:
        heading += f", but these readers fail: {listed(each.name for each in failing)}. See verify_project."
    renames = _renames(workspace, [id_])
    shown, fixes = _with_fixes(workspace, [verdict, *changed], renames)
    return "\n".join([heading, *_findings(shown), *tests, *fixes, *stale, *_unknown(workspace, [verdict])])


def check_project(workspace: Workspace, ids: Collection[str]) -> str:
    if not ids:
        raise GroundedError("There is nothing to check: the project has no models.")
    _require_no_cycle(workspace, workspace.edited)
    judged = [
        workspace.current(node.id) for node in workspace.verifier.project.ancestry(ids) if node.id in ids
    ]
    verdicts = [verdict for _, verdict in judged if verdict.kind != "operation" or verdict.findings]
    tests = [line for trace, _ in judged for line in _orphaned_tests(workspace, trace)]
    stale = workspace.uncompiled(ids)
    statuses = Counter[str](each.status for each in verdicts)
    status = (
        "fail" if tests else worst([*(each.status for each in verdicts), "unverified" if stale else "pass"])
    )
    tally = ", ".join(f"{statuses[key]:,} {word}" for key, word in STATUS_WORDS.items() if statuses[key])
    worst_first = sorted((each for each in verdicts if each.findings), key=lambda each: not each.blocked)
    shown, fixes = _with_fixes(workspace, worst_first, _renames(workspace, workspace.edited))
    heading = f"{count(len(verdicts), 'model')}: {status} ({tally})"
    return "\n".join(
        [heading, *_findings(shown), *tests[:_MOST_FINDINGS], *fixes, *stale, *_unknown(workspace, verdicts)]
    )


def _descendants(workspace: Workspace, id_: str) -> list[str]:
    project = workspace.verifier.project
    return [each for each in project.descendants([id_], workspace.readers())[1:] if each in project.nodes]


def _affected_readers(workspace: Workspace, id_: str) -> list[str]:
    """The descendants that are affected by edits to this model or its ancestors."""
    above = {node.id for node in workspace.verifier.project.ancestry([id_])}
    affected = set(workspace.affected([each for each in workspace.edited if each in above]))
    return [each for each in _descendants(workspace, id_) if each in affected] if id_ in affected else []


def _new_findings(workspace: Workspace, ids: Sequence[str]) -> Iterator[Verdict]:
    """The verdicts that have findings that they lacked at the last compile, with only those findings."""
    baseline = workspace.baseline
    for verdict in map(workspace.verifier.verdict, ids):
        if verdict.findings and verdict.id in baseline.project.nodes:
            verdict = with_new_findings(verdict, known_findings([baseline.verdict(verdict.id)]))
        if verdict.findings:
            yield verdict


def _renames(workspace: Workspace, ids: Collection[str]) -> dict[str, str]:
    verifier, renames = workspace.verifier, {}
    for id_ in set(ids).intersection(workspace.edited):
        node = verifier.project.nodes.get(id_)
        if node and node.kind == "model" and (before := workspace.trace_before(id_)):
            renames.update(renamed_columns(before, verifier.trace(id_), verifier.graph.context.dialect))
    return renames


def _with_fixes(
    workspace: Workspace, verdicts: Sequence[Verdict], renames: dict[str, str]
) -> tuple[list[Verdict], list[str]]:
    """The verdicts with notes on what cannot be fixed, and the lines that offer the rest."""
    shown = {verdict.id for verdict, _ in _pairs(verdicts)[:_MOST_FINDINGS]}
    if not shown:
        return list(verdicts), []
    known = Known(workspace.current, workspace.readers())
    with planning(workspace.verifier, _MOST_FINDINGS, known) as planner:
        planner.fix_names(shown, renames)
        planner.fix_leaks(shown, also_edit=workspace.verifier.project.nodes)
        annotated = [planner.annotated(each) for each in verdicts]
        lines = (
            [*(f"Fix {fix}" for fix in planner.fixes), f"```diff\n{planner.diff()}```"]
            if planner.fixes
            else []
        )
    unfixed = {each.name.lower() for _, each in _pairs(annotated) if each.rule in BREAKING and not each.edits}
    advice = (
        plain(
            f"`{old}` was renamed to `{new}`. To leave its readers as they are, select it under both names."
        )
        for old, new in renames.items()
        if old in unfixed
    )
    return annotated, [*lines, *advice]


def _pairs(verdicts: Sequence[Verdict]) -> list[tuple[Verdict, Finding]]:
    return [(verdict, finding) for verdict in verdicts for finding in verdict.findings]


def _findings(verdicts: Sequence[Verdict]) -> Iterator[str]:
    pairs = _pairs(verdicts)
    yield from (click.unstyle(describe(*pair)) for pair in pairs[:_MOST_FINDINGS])
    if len(pairs) > _MOST_FINDINGS:
        yield f"... and {count(len(pairs) - _MOST_FINDINGS, 'more finding')}"


def _orphaned_tests(workspace: Workspace, trace: Trace) -> Iterator[str]:
    """A test on a column that is gone fails `dbt build`, although the gate passes the model."""
    table = trace.table
    if trace.node.kind == "model" and table.shape and not table.shape.open:
        for column, tests in workspace.verifier.project.column_tests.get(trace.node.id, {}).items():
            # A name such as `_partitiontime` may be a pseudo-column of the warehouse.
            built_in = [each for each in tests if each in _TESTS_THAT_READ]
            if built_in and column[0].isalpha() and not table.has(column):
                name = f"{table.title}.{column}"
                yield plain(f"error: the YAML has a `{built_in[0]}` test on `{name}`, which does not exist.")


def _unknown(workspace: Workspace, verdicts: Sequence[Verdict]) -> list[str]:
    """A `ref()` may have failed because it names a new seed or snapshot, which only dbt can add."""
    if not workspace.files or all(each.status != "unverified" for each in verdicts):
        return []
    nodes = workspace.verifier.project.nodes
    return [
        text for text, ids in workspace.files.uncompiled.items() if ids is not None and not ids & nodes.keys()
    ]


def _require_no_cycle(workspace: Workspace, ids: Collection[str]) -> None:
    project = workspace.verifier.project
    for id_ in ids:
        if any(id_ in above.parents for above in project.ancestry([id_])):
            raise GroundedError(f"`{project.nodes[id_].title}` depends on itself, which dbt refuses.")
