"""Decides whether a change may merge, and gives the reasons."""

from collections.abc import Iterable, Mapping, Sequence

from dbt_grounded.findings import Verdict
from dbt_grounded.impact.model import Affected, Broken, Change, Reason
from dbt_grounded.reports.wording import listed

BREAKING = ("unknown-table", "unknown-column", "ambiguous-column")
_MOST_NAMED = {"Access widens": 20}


def reasons_for(
    changes: Sequence[Change],
    broken: Sequence[Broken],
    new: Sequence[Verdict],
    failing: Sequence[Verdict],
    assets: Sequence[Affected],
    gaps: Sequence[str],
    exposures: Sequence[str],
) -> tuple[Reason, ...]:
    """`new` hold only new findings. `failing` are the models that the change reaches and the gate stops."""
    newly_blocked = {verdict.id for verdict in new if verdict.blocked}
    findings = [
        (verdict, finding) for verdict in new for finding in verdict.findings if finding.rule not in BREAKING
    ]
    blocking = {
        "Models break": (model.name for model in broken),
        "New errors": (f"{v.name} ({f.rule})" for v, f in findings if f.severity == "error"),
        "What goes away is read by": (asset.name for asset in assets if asset.traced),
        "What goes away may be needed by critical assets": (
            asset.name for asset in assets if asset.loses and asset.critical and not asset.traced
        ),
    }
    to_review = {
        "Tables are no longer built": (change.name for change in changes if change.drops_table),
        "Columns are removed": (
            f"{c.name}.{name}" for c in changes if not c.drops_table for name in c.removed
        ),
        "Columns become sensitive": (f"{c.name}.{each.column}" for c in changes for each in c.sensitive),
        "Labels are taken off": (f"{c.name}.{each.column}" for c in changes for each in c.unlabelled),
        "Access widens": (*(each for change in changes for each in change.widened), *exposures),
        "Declassified columns change": (f"{c.name}.{each}" for c in changes for each in c.declassified),
        "New warnings": (f"{v.name} ({f.rule})" for v, f in findings if f.severity == "warn"),
        "New findings are waived": (f"{v.name} ({f.rule}, by {f.waiver})" for v in new for f in v.waived),
        "The gate stops these, as it does in production": (
            v.name for v in failing if v.id not in newly_blocked
        ),
        "The change reaches critical assets": (asset.name for asset in assets if asset.critical),
    }
    reasons = (
        *(Reason("BLOCK_AUTO_MERGE", text) for text in _sentences(blocking)),
        *(Reason("REVIEW_REQUIRED", text) for text in _sentences(to_review)),
        *(Reason("REVIEW_REQUIRED", f"The answer is incomplete: {gap}") for gap in gaps),
    )
    harmless = "No column is removed or newly sensitive, no finding is new, and nothing critical is reached."
    return reasons or (Reason("AUTO_PR", harmless if changes else "No model differs from production."),)


def _sentences(facts: Mapping[str, Iterable[str]]) -> list[str]:
    return [
        f"{heading}: {text}."
        for heading, names in facts.items()
        if (text := listed(names, _MOST_NAMED.get(heading, 5)))
    ]
