"""Finds what the views that already exist below a table would serve once it is written."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.record import definition_of
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.warehouse import Write
from dbt_grounded.sql.facts import Column, Shape

_View = tuple[Node, Write]


class ExistingViews:
    def __init__(self, project: Project, graph: Graph) -> None:
        self._project, self._warehouse, self._graph = project, project.warehouse, graph
        self._children = project.children()

    def below(self, trace: Trace) -> Iterator[Trace]:
        """The trace of each view's definition, with only the taints that come through this node."""
        own = trace.node.relation.folded()
        if not trace.table.taints or self._is_unchanged_view(trace):
            return
        readers: dict[Relation, list[_View]] = {}
        for relation, writes in self._warehouse.views().items():
            for write in writes:
                for read in write.reads:
                    readers.setdefault(read, []).append((self._model_of(relation, write), write))
        tainted = {own: self._as_written(trace)}
        queue = [trace.node]
        for node in queue:
            views = [*readers.get(node.relation.folded(), ()), *self._unrecorded_below(node)]
            self._warehouse.expect(read for _, write in views for read in write.reads if read not in tainted)
            for view, write in views:
                name = view.relation.folded()
                served = self._graph.definition(view, write.sql, lambda each: self._input(each, tainted))
                if not write.complete:  # Its file stands in for its definition, and may have new columns.
                    has = {each.lower() for each in self._warehouse.columns(view.relation) or ()}
                    served.arrivals = tuple(a for a in served.arrivals if a.column.lower() in {"*", *has})
                known = set(tainted[name].taints.pairs()) if name in tainted else set()
                if name != own and not known.issuperset(served.table.taints.pairs()):
                    tainted[name] = served.table
                    queue.append(view)
                    yield served

    def _is_unchanged_view(self, trace: Trace) -> bool:
        """Creating a view again as it was changes nothing below it."""
        node = trace.node
        recorded = {write.sql for write in self._warehouse.record(node.relation)} if node.is_view else set()
        return recorded == {definition_of(trace, self._graph.traces).sql}

    def _as_written(self, trace: Trace) -> Table:
        table, node = trace.table, trace.node
        kept = () if self._warehouse.replaces(node) else self._warehouse.columns(node.relation) or ()
        columns = {name.lower(): Column(name) for name in kept}
        columns |= {each.name.lower(): each for each in (table.shape.columns if table.shape else ())}
        return replace(
            table, node=None, shape=Shape(tuple(columns.values()), not table.shape or table.shape.open)
        )

    def _input(self, relation: Relation, tainted: dict[Relation, Table]) -> Table:
        if table := tainted.get(relation.folded()):
            return table
        names = self._warehouse.columns(relation) or ()
        return Table(relation, Shape(tuple(map(Column, names)), open=not names))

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
