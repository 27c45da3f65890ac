"""The traced graph of a project: which labels reach which columns. It knows nothing of rules or policy."""

from collections.abc import Callable, Collection, Container, Iterable, Mapping
from datetime import date
from functools import partial
from typing import TypeVar

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import REPORT_IT, GroundedError, crash_message
from dbt_grounded.lineage.cache import AnalysisCache
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.clean_tables import CleanTables
from dbt_grounded.lineage.contents import Contents
from dbt_grounded.lineage.declassify import Declassifier
from dbt_grounded.lineage.drift import Drift
from dbt_grounded.lineage.external import ExternalLabels
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.model_labels import ModelLabels
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.own_taints import OwnTaints
from dbt_grounded.lineage.personal_names import PersonalNames
from dbt_grounded.lineage.record import RecordedLabels
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.tracer import Tracer
from dbt_grounded.lineage.upstream import Upstream
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.project.warehouse import Remembering
from dbt_grounded.sql.dialects import dialect_named
from dbt_grounded.sql.facts import Context, Shape

Found = TypeVar("Found")


class Graph:
    """Traces each node once, on demand and after all that it reads. One thread uses it at a time."""

    def __init__(
        self,
        project: Project,
        catalog: Catalog,
        settings: Settings,
        today: date,
        as_version_1: bool,
        needs_sql: Container[str],
    ) -> None:
        """`as_version_1` follows only labels on columns, as for version 1 evidence.

        A node that is not in `needs_sql` may be described by the record alone.
        """
        self._project = project
        self.warehouse = warehouse = Remembering(project.warehouse)
        self.traces: dict[str, Trace] = {}
        """The nodes that have been traced so far, each after its inputs."""
        self.classifier = classifier = Classifier(settings, as_version_1)
        self.declassifier = Declassifier(settings.declassify, today, project.nodes)
        functions = (node.relation.folded() for node in project.nodes.values() if node.kind == "function")
        self.context = Context(
            dialect_named(settings.dialect or project.dialect),
            project.database,
            project.schema,
            classifier.masking_functions,
            reading_functions=frozenset(functions),
        )
        self.analyses = AnalysisCache(project.cache_file)
        self._origins = origins = Origins(catalog, classifier)
        self.upstream = upstream = Upstream(catalog, classifier, self.context)
        external = ExternalLabels(
            origins, upstream, classifier, PersonalNames(settings), self.declassifier, as_version_1
        )
        self._inputs = inputs = Inputs(project, catalog, origins, external, self.traces)
        recorded = RecordedLabels(inputs, classifier, self.declassifier)
        tracer = Tracer(
            project,
            self.context,
            classifier,
            inputs,
            self.analyses,
            Drift(warehouse, inputs, external, classifier),
            OwnTaints(origins, external, recorded, ModelLabels(project, inputs, recorded), warehouse),
            self.declassifier,
        )
        self._contents = Contents(project, warehouse, origins, inputs, tracer, recorded)
        self.clean_tables = CleanTables(project, warehouse, origins, inputs, recorded)
        self._needs_sql = needs_sql
        self._not_clean: set[str] = set()
        self._from_sql: dict[str, Trace] = {}
        self.builder, self.known_names, self.note_written = (
            inputs.builder,
            inputs.known_names,
            inputs.note_written,
        )

    def trace(self, id_: str, compiled: Compiled | None = None) -> Trace:
        """`compiled` is the node's SQL, where the caller has it. It is used if the node is not traced yet."""
        if id_ not in self.traces:
            self._take_clean_tables(self._project.nodes[id_].parents)
            self._add(self._project.ancestry([id_], self.traces), given={id_: compiled} if compiled else {})
        return self.traces[id_]

    def beside(self, node: Node, compiled: Compiled) -> Trace:
        """Trace SQL that is not part of the graph."""
        self._take_clean_tables(node.parents)
        self._add(self._before(node.parents, [node.id]), [node.id])
        return self._settled(partial(self._attempt, node, compiled), [node.id])

    def definition(self, view: Node, sql: str, find: Callable[[Relation], Table]) -> Trace:
        return self._contents.definition(view, sql, find)

    def table(self, node: Node) -> Table:
        """What a `ref()` or a `source()` gives."""
        return self._settled(partial(self._inputs.table, node))

    def catalogued(self, node: Node) -> Table:
        """The node's table as the catalog has it, without tracing anything."""
        return self._origins.table(node.relation, node)

    def named(self, relation: Relation) -> Table:
        """What a hard-coded name gives."""
        return self._settled(partial(self._inputs.named, relation))

    def stored(self, relation: Relation) -> Table:
        """What an existing view finds under a name, with all that earlier builds left there."""
        return self._settled(partial(self._contents.stored, relation))

    def forget_definitions(self) -> None:
        """Call this when views may have been replaced."""
        self._contents.forget()

    def maker(self, table: Table) -> Trace | None:
        """The trace of the node that builds a table, under whatever name it was read."""
        node = self.builder(table)
        if not node or not self.trace(node.id).from_record:
            return self.trace(node.id) if node else None
        if node.id not in self._from_sql:
            self._from_sql[node.id] = self.beside(node, self._project.compile(node))
        return self._from_sql[node.id]

    def forget(self, id_: str) -> set[str]:
        """Drop a node's trace and those of its readers, and return their ids."""
        stale = {id_}
        for other, trace in self.traces.items():
            read = (builder.id for builder in map(self.builder, trace.inputs) if builder)
            if not stale.isdisjoint(trace.node.parents) or not stale.isdisjoint(read):
                stale.add(other)
        for other in stale:
            self.traces.pop(other, None)
            self._from_sql.pop(other, None)
        self._contents.forget()
        return stale

    def save_analyses(self) -> None:
        self.analyses.save(self._project.nodes)

    def _take_clean_tables(self, ids: Iterable[str]) -> None:
        """On each way up from these nodes, take the first table with nothing sensitive from the record."""
        pending = list(ids) if self.warehouse.connected else []
        for id_ in pending:
            node = self._project.nodes.get(id_)
            if node and id_ not in self.traces and id_ not in self._not_clean:
                find = partial(self.clean_tables.trace, node)
                if id_ not in self._needs_sql and (trace := self._settled(find)):
                    self.traces.setdefault(id_, trace)
                else:
                    self._not_clean.add(id_)
                    pending += node.parents

    def _add(
        self, nodes: Iterable[Node], waiting: Collection[str] = (), given: Mapping[str, Compiled] = {}
    ) -> None:
        """A hard-coded name shows only in the analysis. Its model is then traced, and its reader again."""
        stack, held = list(nodes)[::-1], set(waiting)
        while stack:
            node = stack[-1]
            if node.kind != "source" and node.id not in self.traces:
                held.add(node.id)
                self._inputs.missing.clear()
                trace = self._attempt(node, given.get(node.id))
                if first := self._missing(held):
                    stack += reversed(first)
                    continue
                self.traces[node.id] = trace
                held.discard(node.id)
            stack.pop()

    def _settled(self, work: Callable[[], Found], waiting: Collection[str] = ()) -> Found:
        while True:
            self._inputs.missing.clear()
            found = work()
            if not (first := self._missing(waiting)):
                return found
            self._add(first, waiting)

    def _missing(self, waiting: Collection[str]) -> list[Node]:
        if self._inputs.missing:
            self._contents.forget()
        return self._before(self._inputs.missing, waiting)

    def _before(self, ids: Iterable[str], waiting: Collection[str]) -> list[Node]:
        """These nodes and their untraced ancestors, without those that depend on a node that is waiting."""
        chains = ([*self._project.ancestry([id_], self.traces)] for id_ in ids)
        usable = (chain for chain in chains if not any(node.id in waiting for node in chain))
        return [node for chain in usable for node in chain if node.kind != "source"]

    def _attempt(self, node: Node, compiled: Compiled | None) -> Trace:
        try:
            return self._contents.trace(node, compiled or self._project.compile(node))
        except GroundedError:
            raise
        except Exception as error:  # A crash must not read as a pass, nor hide the other models' verdicts.
            crash = Uncertainty(node.title, crash_message(error, node.title), REPORT_IT, outage=True)
            table = Table(node.relation, Shape((), open=True), node, uncertainties=(crash,))
            return Trace(node, Compiled(), (), table, opaque=True)
