"""The SQL cannot be analysed, or the catalog cannot be read. Unchecked is never green.

Causes: SQL that does not parse or is past a limit, a file reader, dynamic SQL, a model with no compiled SQL,
a dataset with no schema, and an outage. Such a model passes every label of its inputs to every output.
A Python model is only a warning while nothing sensitive that `allow` does not cover is upstream.

An outage cannot be allowed, baselined or switched off. `DBT_GROUNDED=warn` is the emergency switch.
"""

import re
from collections.abc import Iterator

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Finding, Level, Paths, Spot
from dbt_grounded.lineage.table import Uncertainty
from dbt_grounded.lineage.trace import AnalysedScript, Arrival
from dbt_grounded.rules.subject import Subject
from dbt_grounded.sql.facts import Gap

_ACCEPT = "accept it in `allow` with `rule: unverifiable`"

_DEFINES = re.compile(
    r"""\bcreate\s+(\w+\s+){0,4}?(function|macro)\s+(if\s+not\s+exists\s+)?[\w."`-]*?(?P<name>\w+)["`]?\s*\(""",
    re.IGNORECASE,
)

_FILE = re.compile(r"read_(csv|parquet|json|ndjson|xlsx)|parquet_scan|'[^'\s]+\.\w+'", re.IGNORECASE)


def check(subject: Subject) -> Iterator[Finding]:
    trace = subject.trace
    node, compiled = trace.node, trace.compiled
    for uncertainty in subject.uncertainties:
        yield _uncertain(uncertainty)
    if compiled.missing:
        yield Finding(rule="unverifiable", name=node.title, summary=compiled.missing, outage=True)
    # Nobody here can simplify a package's hook, and packages such as Elementary have many.
    harmless = node.package and not any(table.taints for table in trace.inputs)
    for reason in compiled.unread:
        fix = f"`dbt build` checks hooks as they run. Otherwise simplify it, or {_ACCEPT}."
        name = node.title if node.kind == "file" else "jinja"
        yield Finding(
            rule="unverifiable", name=name, summary=reason, fix=fix, severity="warn" if harmless else "error"
        )
    if compiled.unread_branch:
        yield Finding(
            rule="unverifiable",
            name="jinja",
            summary=compiled.unread_branch,
            fix="`dbt build` checks both.",
            severity="warn",
        )
    yield from _materialization(subject)
    if node.python:
        yield _python(subject)
    if (
        subject.masking_functions
        and node.kind != "file"
        and not (node.sender or node.id).startswith("operation.")
    ):
        yield from _own_masks(subject)
    yield from _unread_sql(subject)
    yield from _unnamed_columns(subject)


def _materialization(subject: Subject) -> Iterator[Finding]:
    trace = subject.trace
    unknown, unread = trace.compiled.unknown_materialization, trace.compiled.unread_materialization
    if (unknown or unread) and any(table.taints for table in trace.inputs):
        yield Finding(
            rule="unverifiable",
            name="materialization",
            summary=f"it has a sensitive input, and {unknown or unread}",
            fix=f"Read from a model without sensitive columns, or review the materialization and {_ACCEPT}.",
            severity="error" if unknown else "warn",
        )


def _python(subject: Subject) -> Finding:
    arrivals = [
        arrival for arrival in subject.trace.arrivals if not subject.allows(Arrival("*", arrival.taint))
    ]
    kinds = " and ".join(sorted({arrival.classification for arrival in arrivals}))
    return Finding(
        rule="unverifiable",
        name=subject.trace.node.title,
        summary="a Python model cannot be analysed" + (f", and this one reads {kinds}" if kinds else ""),
        severity="error" if kinds else "warn",
        paths=Paths(path for arrival in arrivals for path in arrival.paths),
        fix="Read from a model without those columns, or `allow` the classification here." if kinds else "",
    )


def _own_masks(subject: Subject) -> Iterator[Finding]:
    """A masking function is trusted by its name, in every model, so no model may define it."""
    for index, script in enumerate(subject.trace.scripts):
        for found in _DEFINES.finditer(script.sql[: script.body]):
            if (name := found["name"].lower()) in (m.rpartition(".")[2] for m in subject.masking_functions):
                yield Finding(
                    rule="unverifiable",
                    name=name,
                    summary=f"it defines the masking function `{name}` itself",
                    fix="Define it in the project's `on-run-start`, or in the warehouse.",
                    spot=Spot(index, found.start("name")),
                )


def _unread_sql(subject: Subject) -> Iterator[Finding]:
    trace = subject.trace
    for index, script in enumerate(trace.scripts):
        analysis = script.analysis
        gaps = [analysis.failure] if analysis.failure else analysis.gaps
        for gap in gaps:
            if not analysis.failure and _only_loads(subject, script, gap):
                continue
            in_hook = script.body is None or gap.offset < script.body
            yield Finding(
                rule="unverifiable",
                name="hook" if in_hook else trace.node.title,
                summary=gap.reason,
                fix=f"Rewrite it, or {_ACCEPT}.",
                spot=Spot(index, gap.offset),
            )
        if trace.opaque and script.body is not None and not gaps and not script.result:
            yield Finding(
                rule="unverifiable", name=trace.node.title, summary="its SQL does not end in a query"
            )


def _only_loads(subject: Subject, script: AnalysedScript, gap: Gap) -> bool:
    """A hook may load a file into a table that no model builds. Its readers get the catalog's labels."""
    if script.body is not None or not _FILE.match(script.sql, gap.offset):
        return False
    targets = {each.target.folded() for each in script.analysis.results if isinstance(each.target, Relation)}
    models = (node for node in subject.project.nodes.values() if node.kind in ("model", "snapshot"))
    return bool(targets) and targets.isdisjoint(node.relation.folded() for node in models)


def _unnamed_columns(subject: Subject) -> Iterator[Finding]:
    for script in subject.trace.scripts:
        unnamed = [(table, why) for table in script.inputs if (why := subject.unnamed(table))]
        if unnamed and (
            any(result.open for result in script.analysis.results)
            or any(reference.bucket == "unchecked" for reference in script.analysis.references)
            or any(
                not flow.path
                for result in script.analysis.results
                for c in result.columns
                for flow in c.flows
            )
        ):
            for table, why in unnamed:
                # A model's labels are passed on whatever its columns are; a dataset's are simply not known.
                yield _uncertain(why, "warn" if table.node and table.node.kind != "source" else "error")


def _uncertain(uncertainty: Uncertainty, severity: Level = "error") -> Finding:
    return Finding(
        rule="unverifiable",
        name=uncertainty.name,
        summary=uncertainty.reason,
        fix=uncertainty.fix,
        outage=uncertainty.outage,
        severity=severity,
    )
