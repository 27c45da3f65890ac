"""Sums up a node's facts and weighed findings as its verdict."""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.extract.embedded import Embedded
from dbt_grounded.findings import Exposure, Finding, Status, Verdict
from dbt_grounded.flow.trace import Trace
from dbt_grounded.project.model import Node


def verdict_of(trace: Trace, weighed: Iterable[Finding], directory: Path) -> Verdict:
    node = trace.node
    findings = list(weighed)
    active = [finding for finding in findings if not finding.waiver]
    unreadable = any(finding.rule == "unverifiable" and finding.severity == "error" for finding in active)
    implied = [finding for finding in active if finding.presumed and unreadable]
    reported = _located(
        [finding for finding in active if not (finding.presumed and unreadable)], trace, directory
    )
    buckets: Counter[str] = Counter()
    for script in trace.scripts:
        buckets.update(map(attrgetter("bucket"), script.analysis.references))
    counted = buckets.total() - buckets["local"]
    return replace(
        blank(node),
        status=status_of(reported),
        score=0.0 if trace.opaque else buckets["verified"] / counted if counted else 1.0,
        columns=trace.columns,
        findings=tuple(sorted(reported, key=attrgetter("severity", "line", "column"))),
        waived=tuple(finding for finding in findings if finding.waiver),
        implied=tuple(implied),
        exposures=tuple(
            Exposure(arrival.column, arrival.classification, arrival.trails)
            for arrival in trace.arrivals
            if not arrival.target and not arrival.use and not node.ephemeral
        ),
        references=dict(buckets),
        scripts=tuple(script.sql for script in trace.scripts),
        mentions=tuple(script.analysis.references for script in trace.scripts),
    )


def blank(node: Node) -> Verdict:
    return Verdict(
        id=node.id,
        name=node.title,
        kind=node.kind,
        file=node.file,
        relation=node.relation,
        status="pass",
        score=0.0,
    )


def amended(verdict: Verdict, findings: Iterable[Finding]) -> Verdict:
    """With these findings too, waived or not, each once."""
    known = (*verdict.findings, *verdict.waived)
    merged = {(each.rule, each.summary, bool(each.waiver)): each for each in (*findings, *known)}
    if len(merged) == len(known):
        return verdict
    active = sorted((each for each in merged.values() if not each.waiver), key=attrgetter("severity"))
    waived = tuple(each for each in merged.values() if each.waiver)
    return replace(verdict, findings=tuple(active), waived=waived, status=status_of(active))


def status_of(findings: list[Finding]) -> Status:
    errors = {finding.rule for finding in findings if finding.severity == "error"}
    if errors:
        return "unverified" if errors == {"unverifiable"} else "fail"
    return "warn" if findings else "pass"


def _located(findings: list[Finding], trace: Trace, directory: Path) -> list[Finding]:
    """Each finding with its place in the file that a person edits."""
    if isinstance(trace.node, Embedded):
        return list(map(trace.node.locate, findings))
    # A run hook's file is dbt_project.yml, where a search for the name would find some other hook.
    if trace.node.kind == "operation" or not any(finding.spot for finding in findings):
        return findings
    from dbt_grounded.project.positions import SourceMap

    source = source_text(trace.node, directory)
    maps = cache(lambda index: SourceMap(source, trace.scripts[index].sql[trace.scripts[index].body or 0 :]))

    def locate(finding: Finding) -> Finding:
        if not (spot := finding.spot):
            return finding
        body, source_map = trace.scripts[spot.script].body, maps(spot.script)
        if body is None or spot.offset < body:
            place = source_map.find(finding.name)
            finding = replace(finding, notes=("It is in a hook.", *finding.notes))
        else:
            place = source_map.locate(spot.offset - body, spot.end - body, finding.name)
        if not place:
            return finding
        line, column, width = place
        return replace(finding, line=line, column=column, width=width, excerpt=source_map.line(line))

    return list(map(locate, findings))


def source_text(node: Node, directory: Path) -> str:
    """dbt strips a model's code, and keeps only a snapshot's block, so lines are counted in the file."""
    if node.kind != "file" and not node.file.endswith(".csv"):
        try:
            return (directory / node.file).read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError):
            pass
    return node.code
