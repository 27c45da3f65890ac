"""What differs between production and the change: columns, labels and findings."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.impact.access import redefined, widened
from dbt_grounded.impact.model import Change, Edit, Sensitive
from dbt_grounded.lineage.classify import declared_labels
from dbt_grounded.lineage.table import Table
from dbt_grounded.pipeline import Verifier
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.policy.verdicts import status_of
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Column

_TABLES = ("source", "seed", "model", "snapshot")


def changes_between(
    before: Verifier, after: Verifier, ids: Iterable[str], edits: Mapping[str, Edit]
) -> Iterator[Change]:
    for id_ in ids:
        old, new = before.project.nodes.get(id_), after.project.nodes.get(id_)
        access = _access(before, after, id_) if new and new.kind != "source" else {}
        if old and new:
            change = replace(_compared(before, after, old, new, edits.get(id_)), **access)
            if change != Change(id_, new.title, "modified") or id_ in edits:
                yield change
        elif new and new.kind != "source":
            table = _table(after, new)
            sensitive = tuple(sorted(_sensitive(table)))
            yield Change(id_, new.title, "added", added=tuple(_columns(table)), sensitive=sensitive, **access)
        elif old and old.kind != "source" and (table := _table(before, old)):
            yield Change(id_, old.title, "removed", removed=tuple(_columns(table)))


def known_findings(production: Iterable[Verdict]) -> Baseline:
    return Baseline.of({each.id: (*each.findings, *each.waived, *each.implied) for each in production})


def with_new_findings(verdict: Verdict, known: Baseline) -> Verdict:
    """The verdict without what production has too. An old leak from a new origin is new."""

    def only_new(findings: tuple[Finding, ...]) -> Iterator[Finding]:
        for finding in findings:
            rest = finding if finding.outage else known.apply(verdict.id, replace(finding, waiver=""))
            if rest is finding or not rest.waiver:
                yield replace(finding, paths=rest.paths)

    findings = list(only_new(verdict.findings))
    return replace(
        verdict, findings=tuple(findings), waived=tuple(only_new(verdict.waived)), status=status_of(findings)
    )


def columns_unknown(before: Verifier, after: Verifier, id_: str) -> bool:
    """Whether a column that is no longer listed may still be there, as under a star over an unknown table."""
    was_open, is_open = (
        any(script.result and script.result.open for script in side.trace(id_).scripts)
        for side in (before, after)
    )
    return after.trace(id_).opaque or (is_open and not was_open)


def _access(before: Verifier, after: Verifier, id_: str) -> dict[str, Any]:
    old = before.project.nodes.get(id_)
    was = before.trace(id_) if old and old.kind != "source" else None
    return {
        "widened": tuple(dict.fromkeys(widened(was, after.trace(id_)))),
        "declassified": tuple(redefined(before, after, id_)),
    }


def _compared(before: Verifier, after: Verifier, old: Node, new: Node, edit: Edit | None) -> Change:
    was, now = _table(before, old), _table(after, new)
    had, has = _columns(was), _columns(now)
    moved = edit == "moved" and was is not None
    unread = new.kind in ("model", "snapshot") and columns_unknown(before, after, new.id)
    taken_off = _declared(before, old) - _declared(after, new) - _sensitive(now)
    return Change(
        new.id,
        new.title,
        "moved" if moved else "modified",
        added=tuple(_lacking(has, had)),
        removed=tuple(had) if moved else () if unread else tuple(_lacking(had, has)),
        sensitive=tuple(sorted(_sensitive(now) - _sensitive(was))),
        unlabelled=tuple(sorted(each for each in taken_off if each.column in has or new.ephemeral)),
    )


def _table(verifier: Verifier, node: Node) -> Table | None:
    """None for what leaves no table in the warehouse."""
    return verifier.graph.table(node) if node.kind in _TABLES and not node.ephemeral else None


def _columns(table: Table | None) -> dict[str, Column]:
    """By dotted path."""
    found = {}
    top = table.shape.columns if table and table.shape else ()
    pending = [(column.name.lower(), column) for column in top]
    for path, column in pending:
        found[path] = column
        pending += ((f"{path}.{field.name.lower()}", field) for field in column.fields)
    return found


def _lacking(these: Mapping[str, Column], others: Mapping[str, Column]) -> Iterator[str]:
    """A field counts only where the other side lists its struct's fields."""
    for path, column in these.items():
        holder = path[: -len(column.name) - 1]
        if path not in others and (not holder or (holder in others and others[holder].fields)):
            yield path


def _sensitive(table: Table | None) -> set[Sensitive]:
    return {
        Sensitive(".".join(path) or "*", taint.classification)
        for path, taint in (table.taints if table else ())
    }


def _declared(verifier: Verifier, node: Node) -> set[Sensitive]:
    return {
        Sensitive(column.name.lower(), classification)
        for column in node.columns
        for label in declared_labels(column)
        for classification in verifier.graph.classifier.classify(label)
    }
