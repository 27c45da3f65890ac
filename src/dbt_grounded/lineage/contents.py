"""What a table holds: what its SQL puts there, and what earlier builds have left."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

import msgspec

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.record import Earlier, RecordedLabels, origins_of, recorded_in, united
from dbt_grounded.lineage.roots import roots
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.taints import Taints
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.tracer import Tracer
from dbt_grounded.project.materializations.feeders import Feeders
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.warehouse import Warehouse, WarehouseError, Write
from dbt_grounded.sql.facts import Column, Shape

_AS_CREATED = " (as created)"


class Contents:
    def __init__(
        self,
        project: Project,
        warehouse: Warehouse,
        origins: Origins,
        inputs: Inputs,
        tracer: Tracer,
        recorded: RecordedLabels,
    ) -> None:
        self._project, self._warehouse = project, warehouse
        self._origins, self._inputs, self._tracer, self._recorded = origins, inputs, tracer, recorded
        self._feeders = Feeders(project)
        self._productions: dict[str, Table | None] = {}
        self._definitions: dict[tuple[Relation, str], Table | None] = {}

    def trace(self, node: Node, compiled: Compiled) -> Trace:
        trace = self._traced(node, compiled, self._own_earlier(node, compiled))
        if self._warehouse.replaces(node) and _reads_its_old_table(trace):
            with suppress(WarehouseError):
                if writes := self._warehouse.record(node.relation):
                    trace = self._traced(
                        node,
                        compiled,
                        msgspec.structs.replace(self._earlier(node, writes), complete=True, is_read=True),
                    )
        elif trace.has_uneven_union and trace.table.on_record and self._is_left_alone(node):
            # This SQL cannot have filled the table, and the record says what did.
            trace = self._traced(node, compiled, self._own_earlier(node, Compiled()), aligned=True)
        # A view that feeds the table answers for its rows, but the table's readers see them.
        for view, queries in self._feeders.of(node):
            # Until the view is replaced, its old definition goes on inserting.
            earlier = self._own_earlier(self._project.nodes[view.id.partition(" ")[0]], Compiled(queries))
            for path, taint in self._traced(view, Compiled(queries), earlier).table.taints:
                trace.table.taints.add(path, taint)
        return trace

    def definition(self, view: Node, sql: str, find: Callable[[Relation], Table]) -> Trace:
        """Trace the SQL that an existing view was created with."""
        return self._tracer.trace(view, Compiled((sql,)), Table(view.relation, None, view), find, Earlier())

    def stored(self, relation: Relation) -> Table:
        """What an existing view finds under this name."""
        return self._finder(Node(id=_AS_CREATED, name="", kind="model"), Compiled())(relation)

    def forget(self) -> None:
        """Drop all that was derived from other nodes' traces."""
        self._productions.clear()
        self._definitions.clear()

    def _is_left_alone(self, node: Node) -> bool:
        """Whether its table exists and this run does not write to it."""
        warehouse = self._warehouse
        is_stored = warehouse.connected and node.kind in ("model", "snapshot") and not node.ephemeral
        return is_stored and not warehouse.builds(node) and bool(warehouse.kind(node.relation))

    def _traced(self, node: Node, compiled: Compiled, earlier: Earlier, aligned: bool = False) -> Trace:
        return (self._tracer.aligning_unions() if aligned else self._tracer).trace(
            node, compiled, self._origins.table(node.relation, node), self._finder(node, compiled), earlier
        )

    def _finder(self, node: Node, compiled: Compiled) -> Callable[[Relation], Table]:
        return cache(partial(self._find, node, compiled, self._inputs.finder(node)))

    def _find(
        self, node: Node, compiled: Compiled, find: Callable[[Relation], Table], relation: Relation
    ) -> Table:
        table = find(relation)
        is_other_projects = table.node is not None and table.node.id.startswith("model.")
        if table.shape is None and (is_other_projects or node.id.endswith(_AS_CREATED)):
            table = self._known_by_record(table, relation)
        if table.shape is None:
            # Hooks may keep tables of their own, such as a log. What a model selects from must be catalogued.
            name = re.compile(rf"(?<!\w){re.escape(relation.name)}(?!\w)", re.IGNORECASE)
            in_its_query = not node.sender and any(map(name.search, compiled.queries))
            return table if in_its_query else self._inputs.created(relation) or table
        table = self._as_deferred(node, relation, table)
        maker = table.node if table.node and table.node.kind != "source" else None
        if (
            maker
            and maker.id in node.parents
            and (maker.ephemeral or maker.is_semantic or relation.folded() == maker.relation.folded())
        ):
            return table  # Its trace has its record, and dbt builds it first.
        return self._with_record(table, relation)

    def _known_by_record(self, table: Table, relation: Relation) -> Table:
        """A table that a gated build wrote is known, even if DataHub has not ingested it."""
        with suppress(WarehouseError):
            if self._warehouse.record(relation) and (names := self._warehouse.columns(relation)):
                return replace(table, shape=Shape(tuple(map(Column, names))))
        return table

    def _own_earlier(self, node: Node, compiled: Compiled) -> Earlier:
        warehouse = self._warehouse
        if node.kind not in ("model", "snapshot", "seed") or node.ephemeral or warehouse.replaces(node):
            return Earlier()
        if not warehouse.connected:
            return Earlier(complete=not node.accumulates)
        try:
            if warehouse.is_bypassed(node) or not warehouse.kind(node.relation):
                return Earlier()
            current = [self._inputs.with_sources_named(node, query) for query in compiled.queries]
            return self._earlier(node, warehouse.record(node.relation), current)
        except WarehouseError as error:
            reason = f"what earlier builds wrote into `{node.relation}` is not known: {error}"
            return Earlier(complete=False, uncertainties=(Uncertainty(node.title, reason),))

    def _with_record(self, table: Table, relation: Relation) -> Table:
        """For production's table, another project's, or one that a renamed or deleted model left."""
        try:
            writes = self._warehouse.record(relation)
        except WarehouseError as error:
            reason = f"what earlier builds wrote into `{relation}` is not known: {error}"
            return replace(table, uncertainties=(*table.uncertainties, Uncertainty(str(relation), reason)))
        if not writes:
            return table
        builder = self._inputs.builder(table)
        is_its_table = builder and builder.relation.folded() == relation.folded()
        holder = (
            builder
            if builder and is_its_table
            else Node(id="", name=str(relation), kind="model", relation=relation)
        )
        earlier = self._earlier(holder, writes)
        return replace(
            table,
            taints=Taints([*table.taints, *earlier.new_to(table.taints)]),
            recorded=united(table.recorded, earlier.recorded),
            on_record=earlier.complete,
        )

    def _earlier(self, holder: Node, writes: Sequence[Write], current: Sequence[str] = ()) -> Earlier:
        """`current` is SQL that is traced anyway."""
        recorded, columns = recorded_in(writes), []
        for write in writes:
            if write.sql and write.sql not in current and (view := self._defined(holder.relation, write)):
                names = [column.name for column in view.shape.columns] if view.shape else []
                served = {name.lower() or "*": roots(view, (name.lower(),)) for name in (*names, "")}
                recorded = united(recorded, served)
                columns += names
        taints = tuple(self._recorded.taints(recorded, holder))
        return Earlier(any(write.complete for write in writes), recorded, taints, tuple(columns))

    def _defined(self, relation: Relation, write: Write) -> Table | None:
        key = (relation.folded(), write.sql)
        if key not in self._definitions:
            self._definitions[key] = None  # Old definitions may read each other.
            view = Node(id=f"{write.node}{_AS_CREATED}", name=str(relation), kind="model", relation=relation)
            find = self._finder(view, Compiled((write.sql,)))
            trace = self.definition(view, write.sql, find)
            if trace.has_uneven_union and write.complete:
                # The view fails now, unless the warehouse expanded its stars when it was created.
                at_first = Earlier(recorded=origins_of(write))
                compiled, table = Compiled((write.sql,)), Table(relation, None, view)
                trace = self._tracer.aligning_unions().trace(view, compiled, table, find, at_first)
            self._definitions[key] = trace.table
        return self._definitions[key]

    def _as_deferred(self, reader: Node, relation: Relation, table: Table) -> Table:
        """Production's table holds what production's SQL put there, and another target may mask less."""
        maker = self._inputs.builder(table)
        if not maker or not maker.production_sql or relation.folded() == maker.relation.folded():
            return table
        if not (built := self._production(maker)):
            return table
        if reader.relation == reader.production and reader.production_sql:
            return built
        return replace(
            table,
            taints=Taints([*table.taints, *built.taints]),
            reads=lambda path: [read for each in (table, built) if each.reads for read in each.reads(path)],
            uncertainties=tuple(dict.fromkeys(table.uncertainties + built.uncertainties)),
        )

    def _production(self, node: Node) -> Table | None:
        for each in self._project.ancestry([node.id], self._productions):
            self._productions[each.id] = None  # Its old SQL may read what now reads it.
            if (home := each.production) and each.production_sql:
                twin = msgspec.structs.replace(each, relation=home, name=str(home), version="")
                earlier = Earlier(complete=not each.accumulates)
                self._productions[each.id] = self._traced(
                    twin, Compiled((each.production_sql,)), earlier
                ).table
        return self._productions[node.id]


def _reads_its_old_table(trace: Trace) -> bool:
    """Whether a pre-hook or the query reads `{{ this }}`. The branch not taken does not count."""
    own = trace.node.relation.folded()
    return any(
        script.body is not None
        and reference.kind == "table"
        and reference.table >= 0
        and script.analysis.tables[reference.table].folded() == own
        for script in trace.scripts[:1]
        for reference in script.analysis.references
    )
