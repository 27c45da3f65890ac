"""Spares a partial build from rendering the ancestors of a table that holds nothing sensitive.

The record says where all of a table's data came from, and those columns' labels are looked up afresh. What it
cannot show is a label that was set since on a model in between, or a rebuild from other SQL that the gate did
not see. So it is trusted only while the code and the labels of every model above are as they were.
"""

from collections.abc import Mapping

from msgspec.structs import replace

from dbt_grounded.common.cache_file import digest
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.record import RecordedLabels, recorded_in
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.materializations.feeders import Feeders
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.warehouse import Warehouse, WarehouseError, Write
from dbt_grounded.sql.facts import Column, Shape


class CleanTables:
    def __init__(
        self,
        project: Project,
        warehouse: Warehouse,
        origins: Origins,
        inputs: Inputs,
        recorded: RecordedLabels,
    ) -> None:
        self._project, self._warehouse, self._origins = project, warehouse, origins
        self._inputs, self._recorded, self._feeders = inputs, recorded, Feeders(project)
        self._fingerprints: dict[str, bytes] = {}
        self._fully_known: dict[str, bool] = {}

    def marked(self, write: Write, trace: Trace, traces: Mapping[str, Trace]) -> Write:
        """The write, with what a later run needs to do without the SQL, if it may."""
        table, node = trace.table, trace.node
        if not _may_be_clean(node) or table.taints or table.suspects or not table.shape or table.shape.open:
            return write
        columns = table.shape.columns
        if any(each.fields for each in columns) or not self._is_fully_known(node, traces):
            return write
        return replace(write, clean=self._fingerprint(node), names=tuple(each.name for each in columns))

    def trace(self, node: Node) -> Trace | None:
        """A trace with no inputs, or None if the node's SQL is needed."""
        if not _may_be_clean(node) or node.production or self._warehouse.replaces(node):
            return None
        try:
            writes = self._warehouse.record(node.relation)
            is_table = self._warehouse.kind(node.relation) == "table"
        except WarehouseError:
            return None
        if not is_table or len(writes) != 1 or not writes[0].complete or not writes[0].clean:
            return None
        recorded = recorded_in(writes)
        if writes[0].clean != self._fingerprint(node) or any(self._feeders.of(node)):
            return None
        outside = {self._inputs.external(each) for each in {origin.relation for origin in writes[0].origins}}
        is_unsure = any(table and (table.uncertainties or table.shape is None) for table in outside)
        if is_unsure or any(self._recorded.taints(recorded, node)):
            return None
        table = Table(
            node.relation,
            Shape(tuple(map(Column, writes[0].names))),
            node,
            self._origins.table(node.relation, node).datasets,
            reads=lambda _: (),
            recorded=recorded,
            on_record=True,
        )
        return Trace(node, Compiled(), (), table, columns=writes[0].names, from_record=True)

    def _fingerprint(self, start: Node) -> str:
        for node in self._project.ancestry([start.id], self._fingerprints):
            parents = [self._fingerprints.get(parent) for parent in node.parents]
            own = () if node.kind in ("source", "seed") else (node.code, self._labels(node))
            self._fingerprints[node.id] = digest((node.id, node.relation, own, parents))
        return self._fingerprints[start.id].hex()

    def _labels(self, node: Node) -> object:
        table = self._origins.table(node.relation, node)
        on_columns = sorted((path, each.classification) for path, each in self._origins.labels(table, [node]))
        return on_columns, sorted(self._origins.unexplained(table)), bool(table.uncertainties)

    def _is_fully_known(self, start: Node, traces: Mapping[str, Trace]) -> bool:
        """Whether the models above read only known tables, and each other only through `ref()`."""
        pending = [start.id]
        while start.id not in self._fully_known:
            trace = traces.get(pending[-1])
            parents = trace.node.parents if trace and not trace.from_record else ()
            parents = tuple(each for each in parents if each in traces)
            if unknown := [each for each in parents if each not in self._fully_known]:
                pending += unknown
                continue
            builders = filter(None, map(self._inputs.builder, trace.inputs if trace else ()))
            self._fully_known[pending.pop()] = bool(
                trace
                and not trace.table.uncertainties
                and not any(table.shape is None or table.unnamed for table in trace.inputs)
                and all(each.id in parents or each.kind == "seed" for each in builders)
                and all(self._fully_known[each] for each in parents)
            )
        return self._fully_known[start.id]


def _may_be_clean(node: Node) -> bool:
    return node.kind == "model" and node.materialized == "table"
