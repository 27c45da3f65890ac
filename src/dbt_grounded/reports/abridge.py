"""Keeps a report's size proportional to the project's.

The paths to a project's columns can outnumber its columns many times over. Past a limit, each column keeps
only its shortest path, and the report has the graph that all the others follow from.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.findings import MOST_PATHS, Finding, Paths, Report, Verdict, is_too_many
from dbt_grounded.lineage.taints import Edges, ShortestPath, TaintPaths, edges_of


def paths_in(report: Report) -> Iterator[Paths]:
    for model in report.models:
        yield from (finding.paths for finding in (*model.findings, *model.waived, *model.implied))
        yield from (column.paths for column in model.sensitive_columns)


def abridged(report: Report) -> Report:
    if report.abridged or not is_too_many(paths_in(report)):
        return report
    notice = (
        f"There are over {MOST_PATHS:,} paths, so each column shows its shortest. `explain` has the others."
    )
    return replace(
        report, models=tuple(map(_abridged, report.models)), notices=(*report.notices, notice), abridged=True
    )


def lineage_of(report: Report) -> Edges:
    taints = (paths.taint for paths in paths_in(report) if isinstance(paths, TaintPaths))
    return edges_of(taints, lambda origin: origin.origin)


def _abridged(model: Verdict) -> Verdict:
    def shortened(findings: tuple[Finding, ...]) -> tuple[Finding, ...]:
        return tuple(replace(each, paths=_shortest(each.paths)) for each in findings)

    return replace(
        model,
        findings=shortened(model.findings),
        waived=shortened(model.waived),
        implied=shortened(model.implied),
        sensitive_columns=tuple(
            replace(each, paths=_shortest(each.paths)) for each in model.sensitive_columns
        ),
    )


def _shortest(paths: Paths) -> Paths:
    return ShortestPath(paths.taint) if isinstance(paths, TaintPaths) else paths
