"""`grace_days`: a new label only warns, for a while, on the columns that already held its data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, timedelta

from msgspec.structs import replace

from dbt_grounded.errors import CatalogError
from dbt_grounded.findings import ColumnPath, Finding
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.taints import TaintPaths
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import Node
from dbt_grounded.project.warehouse import RecordedOrigin, WarehouseError, Write


class Grace:
    def __init__(self, days: int, graph: Graph, today: date) -> None:
        self._days, self._graph, self._today = timedelta(days), graph, today

    def apply(self, trace: Trace, finding: Finding) -> Finding:
        """The finding as a warning, if the column already held every one of its origins."""
        if not self._days or finding.rule != "sensitive-output" or finding.target or not finding.paths:
            return finding
        days = [self._labelled_on(trace, finding, origin) for origin in finding.paths.origins()]
        known = [day for day in days if day]
        if len(known) < len(days):
            return finding
        last = min(known) + self._days
        if last < self._today:
            return replace(finding, notes=(*finding.notes, f"Its grace period ended on {last}."))
        note = f"The label is new, and the table already holds this column. It is an error after {last}."
        return replace(finding, severity="warn", grace_until=last, notes=(*finding.notes, note))

    def dated(self, node: Node, write: Write) -> Write:
        """The write with the day on which each label that came after the data was first seen."""
        if not self._days:
            return write
        earlier = self._record(node)
        since: dict[str, date] = {}
        for origin in write.origins:
            for classification in origin.classifications:
                before = [
                    (each, old) for each in earlier for old in each.origins if _name(old) == _name(origin)
                ]
                if day := self._first_seen(before, classification, None):
                    since[_key(origin, classification)] = day
        return replace(write, labelled_since=since)

    def _labelled_on(self, trace: Trace, finding: Finding, origin: ColumnPath) -> date | None:
        """None for a new flow, and for a label of unknown age."""
        set_on = min((label.set_on or date.min for label in origin.labels), default=date.min)
        in_datahub = None if set_on == date.min else set_on
        if writes := self._record(trace.node):
            return self._first_seen(
                list(self._held(writes, finding, origin)), finding.classification, in_datahub
            )
        return in_datahub if in_datahub and self._is_in_lineage(trace, finding, origin) else None

    def _held(
        self, writes: Sequence[Write], finding: Finding, origin: ColumnPath
    ) -> Iterator[tuple[Write, RecordedOrigin]]:
        # The record ends at the source, which is the last hop of a label from further upstream.
        name = f"{(origin.origin, *origin.hops)[-1].lower()}."
        is_copy = isinstance(finding.paths, TaintPaths) and finding.paths.taint.copied
        for write in writes:
            for old in map(write.origins.__getitem__, write.columns.get(finding.name.lower(), ())):
                is_masked = self._graph.classifier.masked(finding.classification, frozenset(old.masks))
                # A column that was computed from the origin, as its length is, did not hold the value.
                is_widened = is_copy and not old.copied
                if not is_widened and old.path and name.startswith(f"{_name(old)}.") and not is_masked:
                    yield write, old

    def _first_seen(
        self, held: Sequence[tuple[Write, RecordedOrigin]], classification: str, set_on: date | None
    ) -> date | None:
        days = [write.labelled_since.get(_key(old, classification)) for write, old in held]
        if any(classification not in old.classifications for _, old in held):
            days.append(self._today)
        first = min(filter(None, days), default=None)
        return min(first, set_on) if first and set_on else first

    def _is_in_lineage(self, trace: Trace, finding: Finding, origin: ColumnPath) -> bool:
        """With no record, DataHub's column lineage must show that the data is already there."""
        with suppress(CatalogError):
            return any(
                each.path[:1] == (finding.name.lower(),)
                and ".".join((str(each.origin.relation), *each.origin.path)).lower() == origin.origin.lower()
                for dataset in trace.table.datasets
                for each in self._graph.upstream.inherited(dataset)
            )
        return False

    def _record(self, node: Node) -> Sequence[Write]:
        with suppress(WarehouseError):
            return self._graph.warehouse.record(node.relation) if node.relation.schema else ()
        return ()


def _name(origin: RecordedOrigin) -> str:
    return ".".join((str(origin.relation), *origin.path))


def _key(origin: RecordedOrigin, classification: str) -> str:
    return f"{classification}:{_name(origin)}"
