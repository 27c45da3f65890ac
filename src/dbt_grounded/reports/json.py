"""The report for programs. Keys are only ever added within a version.

Version 2 is an abridged report: `origins` and `paths` have only the nearest, and `lineage` has the graph.
"""

from typing import Any

import msgspec

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.abridge import abridged, lineage_of


def render(report: Report) -> str:
    return encoded(report).decode()


def encoded(report: Report) -> bytes:
    """Each model is encoded on its own, so that a large report is never in memory as Python objects."""
    report = abridged(report)
    models = [msgspec.Raw(msgspec.json.encode(model_data(model))) for model in report.models]
    text = msgspec.json.encode(_with_models(report, models))
    return (text if report.abridged else msgspec.json.format(text)) + b"\n"


def as_data(report: Report) -> dict[str, Any]:
    report = abridged(report)
    return _with_models(report, [model_data(model) for model in report.models])


def _with_models(report: Report, models: list[Any]) -> dict[str, Any]:
    return {
        "version": 2 if report.abridged else 1,
        "status": report.status,
        "catalog": report.catalog,
        "notices": report.notices,
        "models": models,
    } | ({"lineage": lineage_of(report)} if report.abridged else {})


def model_data(model: Verdict) -> dict[str, Any]:
    return {
        "name": model.name,
        "id": model.id,
        "file": model.file,
        "relation": str(model.relation),
        "status": model.status,
        "score": model.score,
        "references": model.references,
        "columns": model.columns,
        "findings": [_finding(finding) for finding in model.findings],
        "waived": [
            {"rule": finding.rule, "name": finding.name, "origins": finding.origins, "by": finding.waiver}
            for finding in model.waived
        ],
        "sensitive_columns": [
            {
                "name": sensitive.column,
                "classification": sensitive.classification,
                "origins": sorted({each.origin for each in sensitive.paths.origins()}),
            }
            for sensitive in model.sensitive_columns
        ],
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "name": finding.name,
        "classification": finding.classification or None,
        "origins": finding.origins,
        "paths": [[column_path.origin, *column_path.hops] for column_path in finding.paths],
        "suggestions": finding.suggestions,
        "edits": msgspec.to_builtins(finding.edits),
        "line": finding.line or None,
        "column": finding.column or None,
        "message": finding.message,
    }
