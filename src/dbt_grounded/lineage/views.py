"""Finds what the views that already exist below a table would serve once it is written."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import msgspec

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.record import definition_of
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.taints import Taints
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.warehouse import Write
from dbt_grounded.sql.facts import Column, Shape

_View = tuple[Node, Write]
_SET_OPERATION = re.compile(r"\b(?:union|intersect)\b", re.IGNORECASE)


class ExistingViews:
    def __init__(self, project: Project, graph: Graph) -> None:
        self._project, self._warehouse, self._graph = project, project.warehouse, graph
        self._children = project.children()

    def below(self, trace: Trace) -> Iterator[Trace]:
        """The trace of each view's definition, with only the taints that this node's write affects."""
        own = trace.node.relation.folded()
        if not (trace.table.taints or own in self._above_unions) or self._is_unchanged_view(trace):
            return
        changed = {own: self._as_written(trace)}
        # A union of stars matches columns by position, so new positions move the other branches' data too.
        moves_columns = own in self._above_unions and self._has_other_columns(changed[own])
        if trace.table.taints or moves_columns:
            yield from self._below(trace.node, changed, moves_columns)

    def below_copy(self, trace: Trace, target: Relation) -> Iterator[Trace]:
        """The same for another table, which the node's hooks or macros write."""
        table = self._untainted(target)
        for arrival in trace.arrivals:
            arrival.fill(table)
        names = dict.fromkeys((*_names(table), *(path[0] for path, _ in table.taints if path)))
        shape = Shape(tuple(map(Column, names)), open=not _names(table))
        node = self._graph.builder(table) or Node(id="", name=target.name, kind="model", relation=target)
        return self._below(node, {target.folded(): replace(table, shape=shape)}, moves_columns=False)

    def _below(self, start: Node, changed: dict[Relation, Table], moves_columns: bool) -> Iterator[Trace]:
        readers: dict[Relation, list[_View]] = {}
        for relation, writes in self._warehouse.views().items():
            for write in writes:
                for read in write.reads:
                    readers.setdefault(read, []).append((self._model_of(relation, write), write))
        served: dict[Relation, dict[str, Trace]] = {}
        queue = [(start, set(changed))]
        for node, above in queue:
            unrecorded = self._unrecorded_below(node) if node.kind != "test" else ()
            views = [*readers.get(node.relation.folded(), ()), *unrecorded]
            self._warehouse.expect(read for _, write in views for read in write.reads if read not in changed)
            for view, write in views:
                name = view.relation.folded()
                if name in above:  # Old definitions may read each other.
                    continue
                definitions = served.setdefault(name, {})
                definitions[write.sql] = self._trace(view, write, changed, moves_columns)
                table = _united([each.table for each in definitions.values()])
                if _differ(table, changed[name]) if name in changed else table.taints or moves_columns:
                    changed[name] = table
                    queue.append((view, above | {name}))
        yield from (each for definitions in served.values() for each in definitions.values())

    def as_it_stands(self, view: Node) -> list[Trace]:
        """What a view serves now, from all of its inputs."""
        self._graph.forget_definitions()
        writes = self._warehouse.views().get(view.relation.folded(), ())
        return [self._trace(self._model_of(view.relation.folded(), each), each, {}, True) for each in writes]

    def _trace(self, view: Node, write: Write, changed: dict[Relation, Table], all_taints: bool) -> Trace:
        """Without `all_taints`, the tables that are not among `changed` have none."""
        tables = {read: self._stored(read) for read in write.reads if all_taints and read not in changed}
        served = self._graph.definition(
            view,
            write.sql,
            lambda each: changed.get(each.folded()) or tables.get(each.folded()) or self._untainted(each),
        )
        for arrival in served.arrivals:  # Those of a hook's or a test's view have a target.
            arrival.fill(served.table)
        if not write.complete:  # Its file stands in for its definition, and may have new columns.
            has = {each.lower() for each in self._warehouse.columns(view.relation) or ()}
            served.arrivals = tuple(each for each in served.arrivals if each.column.lower() in {"*", *has})
        return served

    @cached_property
    def _above_unions(self) -> set[Relation]:
        """The tables that reach an existing view with a star and a union, directly or through other views."""
        views = self._warehouse.views()
        writes = (write for each in views.values() for write in each)
        pending = [write for write in writes if "*" in write.sql and _SET_OPERATION.search(write.sql)]
        found: set[Relation] = set()
        for write in pending:
            for read in set(write.reads) - found:
                found.add(read)
                pending += views.get(read, ())
        return found

    def _is_unchanged_view(self, trace: Trace) -> bool:
        """Creating a view again as it was changes nothing below it."""
        node = trace.node
        recorded = {write.sql for write in self._warehouse.record(node.relation)} if node.is_view else set()
        return recorded == {definition_of(trace, self._graph.traces).sql}

    def _as_written(self, trace: Trace) -> Table:
        shape = trace.table.shape or Shape((), open=True)
        known = {column.name.lower(): column for column in shape.columns}
        names = self._warehouse.columns_after(trace.node, list(known)) or known
        columns = tuple(known.get(name.lower()) or Column(name) for name in names)
        return Table(trace.node.relation, Shape(columns, shape.open), taints=trace.table.taints)

    def _has_other_columns(self, table: Table) -> bool:
        return _names(self._untainted(table.relation)) != _names(table)

    def _untainted(self, relation: Relation) -> Table:
        names = self._warehouse.columns(relation) or ()
        return Table(relation, Shape(tuple(map(Column, names)), open=not names))

    def _stored(self, relation: Relation) -> Table:
        """A model's table has the columns that the warehouse shows, even if the run is yet to rebuild it."""
        table = self._graph.stored(relation)
        return (
            replace(self._untainted(relation), taints=table.taints) if self._graph.builder(table) else table
        )

    def _model_of(self, relation: Relation, write: Write) -> Node:
        """Policy applies to the view's model as it is now, or as it was if it no longer builds this view."""
        node = self._project.nodes.get(write.node)
        if node and node.relation.folded() == relation:
            return msgspec.structs.replace(node, columns=())
        return msgspec.structs.replace(
            write.model or Node(id=write.node, name=relation.name, kind="model"), relation=relation
        )

    def _unrecorded_below(self, node: Node) -> Iterator[_View]:
        """The views that were created before there was a record."""
        children = list(self._children.get(node.id, ()))
        for child in map(self._project.nodes.__getitem__, children):
            if child.ephemeral:
                children += (each for each in self._children.get(child.id, ()) if each not in children)
            elif (
                child.kind == "model"
                and self._warehouse.kind(child.relation) == "view"
                and not self._warehouse.record(child.relation)
            ):
                write = definition_of(self._graph.trace(child.id), self._graph.traces)
                yield msgspec.structs.replace(child, columns=()), write


def _united(tables: Sequence[Table]) -> Table:
    """A view with any of these definitions. Its columns are final: the warehouse still has the old ones."""
    first = tables[0]
    shape = first.shape if all(each.shape == first.shape for each in tables) else Shape((), open=True)
    return Table(first.relation, shape, taints=Taints(each for table in tables for each in table.taints))


def _differ(one: Table, other: Table) -> bool:
    return one.shape != other.shape or set(one.taints.pairs()) != set(other.taints.pairs())


def _names(table: Table) -> list[str]:
    return [column.name.lower() for column in (table.shape.columns if table.shape else ())]
