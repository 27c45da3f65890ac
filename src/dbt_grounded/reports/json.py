"""The report for programs. Keys are only ever added within a version."""

from typing import Any

import msgspec

from dbt_grounded.findings import Finding, Report, Verdict


def render(report: Report) -> str:
    return msgspec.json.format(msgspec.json.encode(as_data(report))).decode() + "\n"


def as_data(report: Report) -> dict[str, Any]:
    return {
        "version": 1,
        "status": report.status,
        "catalog": report.catalog,
        "notices": report.notices,
        "models": [model_data(model) for model in report.models],
    }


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
                "origins": sorted({column_path.origin for column_path in sensitive.paths}),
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
