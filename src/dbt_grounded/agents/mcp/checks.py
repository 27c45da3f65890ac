"""The replies of the `verify_*` tools: findings, what an edit does to readers, and the fixes for both."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence

import click

from dbt_grounded.agents.mcp.workspace import Workspace
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Finding, Status, Verdict, worst
from dbt_grounded.fixes.planner import planning
from dbt_grounded.fixes.renames import renamed_columns
from dbt_grounded.fixes.trials import Known
from dbt_grounded.impact.admission import BREAKING
from dbt_grounded.impact.changes import known_findings, with_new_findings
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.reports.text import describe, plain
from dbt_grounded.reports.wording import STATUS_WORDS, count, first_lines, listed

_MOST_FINDINGS = 10
_TESTS_THAT_READ = ("unique", "not_null", "accepted_values", "relationships")
"""A custom test may expect its column to be missing."""


def check_sql(workspace: Workspace, sql: str, path: str) -> str:
    verdict, trace = workspace.try_sql(sql, path)
    read = (each for table in trace.inputs for each in (table.node, workspace.verifier.graph.builder(table)))
    unchecked = workspace.uncompiled(each.id for each in read if each)
    return _reply(workspace, f"{verdict.name}: {_status([verdict], [], unchecked)}", [verdict], [], unchecked)


def check_model(workspace: Workspace, id_: str) -> str:
    _require_no_cycle(workspace, [id_])
    trace, verdict = workspace.verifier.trace(id_), workspace.verifier.verdict(id_)
    # While the model's own names are wrong, its readers' findings would only repeat that.
    errors = {each.rule for each in verdict.findings if each.severity == "error"}
    below = _descendants(workspace, id_) if errors.isdisjoint((*BREAKING, "unverifiable")) else []
    outdated = _outdated(workspace, [id_, *below])
    below = [each for each in below if each not in outdated]
    affected = _affected_among(workspace, id_, below)
    changed = sorted(_new_findings(workspace, affected), key=lambda each: not each.blocked)
    tests = _orphaned_tests(workspace, [trace, *map(workspace.verifier.trace, affected)])
    unchecked = [*workspace.uncompiled([id_]), *dict.fromkeys(outdated.values())]

    heading = f"{verdict.name}: {_status([verdict, *changed], tests, unchecked)}"
    if broken := [each.name for each in changed if each.blocked]:
        heading += f". The edit breaks {count(len(broken), 'reader')}: {listed(broken)}."
    elif failing := [each.name for _, each in map(workspace.current, below) if each.blocked]:
        heading += f", but these readers fail: {listed(failing)}. See verify_project."
    shown, fixes = _with_fixes(workspace, [verdict, *changed], _renames(workspace, [id_]))
    return _reply(workspace, heading, shown, [*tests, *fixes], unchecked)


def check_project(workspace: Workspace, ids: Collection[str]) -> str:
    if not ids:
        raise GroundedError("There is nothing to check: the project has no models.")
    _require_no_cycle(workspace, workspace.edited)
    outdated = _outdated(workspace, ids)
    nodes = [node for node in workspace.verifier.project.ancestry(sorted(ids)) if node.id in ids]
    judged = [workspace.current(node.id) for node in nodes if node.id not in outdated]
    verdicts = [verdict for _, verdict in judged if verdict.kind != "operation" or verdict.findings]
    tests = _orphaned_tests(workspace, [trace for trace, _ in judged])
    unchecked = [*workspace.uncompiled(ids), *dict.fromkeys(outdated.values())]

    statuses = Counter[str]([*(each.status for each in verdicts), *["unverified"] * len(outdated)])
    tally = ", ".join(f"{statuses[key]:,} {word}" for key, word in STATUS_WORDS.items() if statuses[key])
    heading = f"{count(statuses.total(), 'model')}: {_status(verdicts, tests, unchecked)} ({tally})"
    worst_first = sorted((each for each in verdicts if each.findings), key=lambda each: not each.blocked)
    shown, fixes = _with_fixes(workspace, worst_first, _renames(workspace, workspace.edited))
    return _reply(workspace, heading, shown, [*tests, *fixes], unchecked)


def _status(verdicts: Sequence[Verdict], tests: Sequence[str], unchecked: Sequence[str]) -> Status:
    status = worst(each.status for each in verdicts)
    return "fail" if tests else worst([status, "unverified"]) if unchecked else status


def _reply(
    workspace: Workspace, heading: str, verdicts: Sequence[Verdict], lines: list[str], unchecked: list[str]
) -> str:
    notes = first_lines([*unchecked, *_new_files(workspace, verdicts)], _MOST_FINDINGS)
    return "\n".join([heading, *_findings(verdicts), *lines, *map(plain, notes)])


def _outdated(workspace: Workspace, ids: Collection[str]) -> dict[str, str]:
    """Those of `ids` that cannot be checked, because they or an ancestor have outdated generated SQL."""
    project, outdated = workspace.verifier.project, {}
    for reader, reason in workspace.outdated_readers().items():
        outdated.update(dict.fromkeys(project.descendants([reader], workspace.readers()), reason))
    return {id_: outdated[id_] for id_ in ids if id_ in outdated}


def _descendants(workspace: Workspace, id_: str) -> list[str]:
    project = workspace.verifier.project
    return [each for each in project.descendants([id_], workspace.readers())[1:] if each in project.nodes]


def _affected_among(workspace: Workspace, id_: str, below: Sequence[str]) -> list[str]:
    """The descendants that are affected by edits to this model or its ancestors."""
    above = {node.id for node in workspace.verifier.project.ancestry([id_])}
    affected = set(workspace.affected([each for each in workspace.edited if each in above]))
    return [each for each in below if each in affected] if id_ in affected else []


def _new_findings(workspace: Workspace, ids: Sequence[str]) -> Iterator[Verdict]:
    """The verdicts that have findings that they lacked at the last compile, with only those findings."""
    baseline = workspace.baseline
    for verdict in map(workspace.verifier.verdict, ids):
        if verdict.findings and verdict.id in baseline.project.nodes:
            verdict = with_new_findings(verdict, known_findings([baseline.verdict(verdict.id)]))
        if verdict.findings:
            yield verdict


def _renames(workspace: Workspace, ids: Collection[str]) -> list[tuple[str, str, str]]:
    """Each renamed column's model, old name and new name."""
    verifier, renames = workspace.verifier, []
    for id_ in sorted(set(ids).intersection(workspace.edited)):
        node = verifier.project.nodes.get(id_)
        if node and node.kind == "model" and (before := workspace.trace_before(id_)):
            found = renamed_columns(before, verifier.trace(id_), verifier.graph.context.dialect)
            renames += [(id_, old, new) for old, new in found.items()]
    return renames


def _with_fixes(
    workspace: Workspace, verdicts: Sequence[Verdict], renames: Sequence[tuple[str, str, str]]
) -> tuple[list[Verdict], list[str]]:
    """The verdicts with notes on what cannot be fixed, and the lines that offer the rest."""
    shown = {verdict.id for verdict, _ in _pairs(verdicts)[:_MOST_FINDINGS]}
    if not shown:
        return list(verdicts), []
    known = Known(workspace.current, workspace.readers())
    with planning(workspace.verifier, _MOST_FINDINGS, known) as planner:
        planner.fix_names(shown, {old: new for _, old, new in renames})
        for rename in renames:
            planner.keep_old_name(*rename)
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
        for _, old, new in renames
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


def _orphaned_tests(workspace: Workspace, traces: Sequence[Trace]) -> list[str]:
    """A test on a column that is gone fails `dbt build`, although the gate passes the model."""
    lines = [
        plain(f"error: the YAML has a `{test}` test on `{trace.node.title}.{column}`, which does not exist.")
        for trace in traces
        if trace.node.kind == "model" and trace.table.shape and not trace.table.shape.open
        for column, tests in workspace.verifier.project.column_tests.get(trace.node.id, {}).items()
        # A name such as `_partitiontime` may be a pseudo-column of the warehouse.
        if column[0].isalpha() and not trace.table.has(column)
        for test in tests
        if test in _TESTS_THAT_READ
    ]
    return first_lines(lines, _MOST_FINDINGS)


def _new_files(workspace: Workspace, verdicts: Sequence[Verdict]) -> list[str]:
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
