"""An impact for people and for programs."""

from collections.abc import Iterator, Sequence
from typing import Any

import click
import msgspec

from dbt_grounded.impact.model import Affected, Change, Impact
from dbt_grounded.reports.abridge import abridged
from dbt_grounded.reports.json import model_data
from dbt_grounded.reports.text import block, described, plain
from dbt_grounded.reports.wording import count, listed

_MOST_ROUTINE = 15
_COLOURS = {"AUTO_PR": "green", "REVIEW_REQUIRED": "yellow", "BLOCK_AUTO_MERGE": "red"}


def as_text(impact: Impact) -> str:
    blocks = []
    if impact.changes:
        blocks.append(block("Changes", (line for change in impact.changes for line in _change(change))))
    blocks += described(impact.new)
    if impact.assets:
        blocks.append(block("Reached in DataHub", _assets(impact.assets)))
    blocks += map(plain, impact.report.notices)
    decision = block(impact.decision, (reason.text for reason in impact.reasons))
    return "\n\n".join([*blocks, click.style(decision, fg=_COLOURS[impact.decision])]) + "\n"


def as_preview(impact: Impact) -> str:
    """For `--label`, where nothing is edited and nothing is to be merged."""
    failing = [model.name for model in impact.new.models if model.blocked]
    reached = [f"{change.name}.{each.column}" for change in impact.changes for each in change.sensitive]
    lines = [
        f"It would reach {count(len(reached), 'column')}: {listed(reached, _MOST_ROUTINE)}.",
        f"{count(len(failing), 'model')} would fail: {', '.join(failing)}."
        if failing
        else "No model would fail.",
        *(f"The answer is incomplete: {gap}" for gap in impact.gaps),
    ]
    return "\n\n".join([*described(impact.new), block("With this label", lines)]) + "\n"


def as_json(impact: Impact) -> str:
    return msgspec.json.format(msgspec.json.encode(as_data(impact))).decode() + "\n"


def as_data(impact: Impact) -> dict[str, Any]:
    """Keys are only ever added within a version."""
    return {
        "version": 1,
        "decision": impact.decision,
        "reasons": msgspec.to_builtins(impact.reasons),
        "complete": not impact.gaps,
        "gaps": impact.gaps,
        "changes": msgspec.to_builtins(impact.changes),
        "broken": msgspec.to_builtins(impact.broken),
        "new_findings": [model_data(model) for model in abridged(impact.new).models],
        "assets": msgspec.to_builtins(impact.assets),
        "notices": impact.report.notices,
    }


def _change(change: Change) -> Iterator[str]:
    yield f"{change.name}: {change.kind}"
    details = {
        "columns removed": change.removed if not change.drops_table else (),
        "columns added": change.added if change.kind != "added" else (),
        "newly sensitive": [f"{each.column} ({each.classification})" for each in change.sensitive],
        "access widens": change.widened,
        "declassified, and changed": change.declassified,
        "label taken off": [f"{each.column} ({each.classification})" for each in change.unlabelled],
    }
    yield from (f"  {heading}: {', '.join(names)}" for heading, names in details.items() if names)


def _assets(assets: Sequence[Affected]) -> list[str]:
    """A large project's own tables would bury those that ask for a decision."""
    routine = [asset for asset in assets if asset.model and not (asset.loses or asset.critical)]
    hidden = {asset.urn for asset in routine[_MOST_ROUTINE:]}
    more = [f"and {len(hidden):,} more of the project's own, which --format json lists"] if hidden else []
    return [*(asset_line(asset) for asset in assets if asset.urn not in hidden), *more]


def asset_line(asset: Affected) -> str:
    facts = [f"{asset.kind} {asset.name} ({asset.platform})"]
    if asset.critical:
        facts.append(f"critical: {', '.join(asset.critical)}")
    if asset.loses:
        facts.append(f"{'loses' if asset.traced or asset.model else 'may lose'} {listed(asset.loses)}")
    if asset.owners:
        facts.append(f"owned by {', '.join(asset.owners)}")
    return "; ".join(facts)
