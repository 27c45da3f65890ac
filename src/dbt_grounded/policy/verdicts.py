"""Sums up a node's facts and weighed findings as its verdict."""

from collections import Counter
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Finding, SensitiveColumn, Status, Verdict
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.policy.locations import located
from dbt_grounded.project.model import Node


def verdict_of(trace: Trace, weighed: Iterable[Finding], directory: Path) -> Verdict:
    node = trace.node
    findings = list(weighed)
    active = [finding for finding in findings if not finding.waiver]
    unreadable = any(finding.rule == "unverifiable" and finding.severity == "error" for finding in active)
    implied = [finding for finding in active if finding.presumed and unreadable]
    reported = located(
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
        sensitive_columns=tuple(
            SensitiveColumn(arrival.column, arrival.classification, arrival.paths)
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
        package=node.package,
        relation=Relation("", "", "") if node.is_semantic else node.relation,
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
