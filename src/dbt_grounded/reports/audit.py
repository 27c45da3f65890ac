"""The rows that the dbt package stores in its audit models, beside those of the JSON report."""

from collections.abc import Iterable
from typing import Any

from dbt_grounded.findings import Report
from dbt_grounded.reports.abridge import abridged
from dbt_grounded.reports.copies import Copy, copies_in, exposure_text

_MOST_ORIGINS = 100


def column_rows(report: Report) -> list[dict[str, Any]]:
    """A row for each sensitive or declassified column. The keys are the names of the tables' columns."""
    return [_row(copy) for model in abridged(report).models for copy in copies_in(model)]


def _row(copy: Copy) -> dict[str, Any]:
    model, approvals = copy.model, copy.approvals
    days = (*(each.expires for each in approvals), copy.finding.grace_until if copy.finding else None)
    return {
        "model_id": model.id,
        "model_name": model.name,
        "relation_name": copy.target or str(model.relation),
        "column_name": copy.column,
        "classification": copy.classification,
        "origins": sorted({each.origin for each in copy.paths.first(_MOST_ORIGINS)}),
        "standing": copy.standing,
        "approved_by": [each.entry for each in approvals],
        "reason": _joined(each.reason for each in approvals),
        "owner": _joined(each.owner for each in approvals),
        "expires": str(min(filter(None, days), default="")),
        "allowed_readers": list(dict.fromkeys(name for each in approvals for name in each.readers or ())),
        "grantees": copy.grantees,
        "model_access": copy.access,
        "exposures": [exposure_text(each) for each in copy.exposures],
        "is_masked": int(copy.is_masked),
    }


def _joined(texts: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, texts)))
