"""SARIF 2.1.0, for code scanning."""

import json
from collections import Counter
from collections.abc import Sequence
from hashlib import sha256
from importlib.metadata import version
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from dbt_grounded.findings import Finding, Report, TextEdit, Verdict
from dbt_grounded.reports.wording import MOST_SHOWN_PATHS
from dbt_grounded.rules import RULES

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"error": "error", "warn": "warning"}


def render(report: Report) -> str:
    seen: Counter[str] = Counter()
    findings = [(model, finding) for model in report.models for finding in model.findings]
    driver = {"name": "dbt-grounded", "version": version("dbt-grounded"), "rules": list(map(_rule, RULES))}
    invocation = {
        "executionSuccessful": bool(report.models) and not any(finding.outage for _, finding in findings),
        "toolExecutionNotifications": [{"level": "note", "message": _text(each)} for each in report.notices],
    }
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "columnKind": "unicodeCodePoints",
        "results": [_result(model, finding, seen) for model, finding in findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}) + "\n"


def _rule(name: str) -> dict[str, Any]:
    documentation = (RULES[name].__doc__ or name).strip()
    summary = _text(documentation.partition("\n")[0])
    return {"id": name, "shortDescription": summary, "fullDescription": summary, "help": _text(documentation)}


def _result(model: Verdict, finding: Finding, seen: Counter[str]) -> dict[str, Any]:
    # Code scanning drops a result that has no line.
    region = {"startLine": finding.line or 1}
    if finding.column:
        region |= {"startColumn": finding.column, "endColumn": finding.column + max(finding.width, 1)}
    location = {
        "physicalLocation": {
            "artifactLocation": _artifact(model.file or model.name),
            "region": region,
        },
        "logicalLocations": [{"name": model.name, "fullyQualifiedName": model.id}],
    }
    return {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": _text("\n".join((finding.summary, *finding.details(MOST_SHOWN_PATHS)))),
        "locations": [location],
        "partialFingerprints": _fingerprints(model, finding, seen),
    } | ({"fixes": [_fix(finding.edits)]} if finding.edits else {})


def _fingerprints(model: Verdict, finding: Finding, seen: Counter[str]) -> dict[str, str]:
    """GitHub reads only `primaryLocationLineHash`, which is a hash followed by a count of its occurrences.

    A hash of the line would give two columns on one line the same value, and would change with any edit
    nearby. So this is a hash of what the finding is about.
    """
    identity = (model.id, finding.rule, finding.name.lower(), finding.classification, finding.target)
    digest = sha256(json.dumps(identity).encode()).hexdigest()
    seen[digest] += 1
    return {"primaryLocationLineHash": f"{digest[:16]}:{seen[digest]}", "finding/v1": digest}


def _fix(edits: Sequence[TextEdit]) -> dict[str, Any]:
    """A finding's edits are all in one file."""
    replacements = [
        {
            "deletedRegion": {
                "startLine": edit.line,
                "startColumn": edit.column,
                "endLine": edit.end_line,
                "endColumn": edit.end_column,
            },
            "insertedContent": {"text": edit.new_text},
        }
        for edit in edits
    ]
    safe = edits[0].safe
    return {
        "description": _text(
            "Correct the name." if safe else "Mask or drop the column. This changes results."
        ),
        "artifactChanges": [{"artifactLocation": _artifact(edits[0].file), "replacements": replacements}],
        "properties": {"safe": safe},
    }


def _artifact(name: str) -> dict[str, str]:
    file = PurePath(name)
    return {"uri": file.as_uri() if file.is_absolute() else quote(file.as_posix())}


def _text(text: str) -> dict[str, str]:
    """Even in plain text, SARIF reads `{0}` as a placeholder and `[a](b)` as a link."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
