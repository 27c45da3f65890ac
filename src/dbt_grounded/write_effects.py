"""Judges what a write would expose through the views and the grants that the warehouse already has."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import cached_property, partial

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Finding
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.record import is_new, write_of
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.views import ExistingViews
from dbt_grounded.policy.grace import Grace
from dbt_grounded.policy.policy import Policy
from dbt_grounded.project.materializations.feeders import fed_model
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.warehouse import Write
from dbt_grounded.rules import sensitive_access, sensitive_output

_ANY_STATEMENT = ""
"""Stands for the writer of a copy, since a hook's or a macro's statement counts as sent once it passes."""


class WriteEffects:
    """`will_be_built` says whether nothing keeps this run from building a node."""

    def __init__(
        self,
        project: Project,
        graph: Graph,
        policy: Policy,
        grace: Grace,
        will_be_built: Callable[[Node], bool],
    ) -> None:
        self._project, self._warehouse, self._graph = project, project.warehouse, graph
        self._policy, self._grace, self._will_be_built = policy, grace, will_be_built
        self._to_mend: dict[str, set[str]] = {}
        """By writer: the views that would expose its data if the run did not replace them."""

    def of_build(self, trace: Trace) -> Iterator[Finding]:
        """For writing a node's own table."""
        node, warehouse = trace.node, self._warehouse
        # Listing grants takes a query for each table. Data that is there already was judged when it came.
        with_grants = bool(warehouse.has_grants and trace.table.taints) and is_new(
            write_of(trace, self._graph.traces, complete=False), warehouse.record(node.relation)
        )
        if with_grants and warehouse.keeps_grants(node):
            yield from self._refused(trace, self._wrongly_granted(trace))
        fed = fed_model(self._project, node, trace.compiled)
        for table in (trace, *([self._graph.trace(fed.id)] if fed else ())):
            yield from self._through(self._views.below(table), node.id, with_grants)

    def of_copies(self, trace: Trace, copies: Mapping[Relation, Write]) -> Iterator[Finding]:
        """For the other tables that a node's hooks or macros write."""
        for target, write in copies.items():
            with_grants = self._warehouse.has_grants and is_new(write, self._warehouse.record(target))
            yield from self._through(self._views.below_copy(trace, target), _ANY_STATEMENT, with_grants)

    def left_exposed(self, built: Collection[str]) -> list[Node]:
        """The views that had to be replaced for `built` to be safe, were not, and now break policy."""
        writers = (*built, _ANY_STATEMENT)
        ids = {view for id_ in writers for view in self._to_mend.get(id_, ()) if view not in built}
        return [
            view
            for view in map(self._project.nodes.__getitem__, sorted(ids))
            if any(self._forbidden_in(each, with_grants=True) for each in self._views.as_it_stands(view))
        ]

    def _through(self, views: Iterable[Trace], writer: str, with_grants: bool) -> Iterator[Finding]:
        for view in views:
            refused, model = self._forbidden_in(view, with_grants), self._model_of(view.node)
            if refused and model and self._warehouse.replaces(model) and self._will_be_built(model):
                self._to_mend.setdefault(writer, set()).add(model.id)
                continue
            for each in refused:
                is_output = each.rule == "sensitive-output"
                yield sensitive_output.through_view(each, view.node, bool(model)) if is_output else each

    def _model_of(self, view: Node) -> Node | None:
        """The model that still builds the view, under this name."""
        node = self._project.nodes.get(view.id)
        return (
            node
            if node and node.kind != "test" and node.relation.folded() == view.relation.folded()
            else None
        )

    def _forbidden_in(self, view: Trace, with_grants: bool) -> list[Finding]:
        granted = self._wrongly_granted(view) if with_grants else ()
        return self._refused(view, (*sensitive_output.findings_of(view), *granted))

    def _wrongly_granted(self, table: Trace) -> Iterator[Finding]:
        grantees = self._warehouse.grantees(table.node.relation) if table.arrivals else ()
        return sensitive_access.of_existing_grants(table, grantees, self._policy.may_read)

    def _refused(self, table: Trace, findings: Iterable[Finding]) -> list[Finding]:
        found = self._policy.preview(table.node, findings, partial(self._grace.apply, table))
        return [each for each in found if not each.waiver and each.severity == "error"]

    @cached_property
    def _views(self) -> ExistingViews:
        return ExistingViews(self._project, self._graph)
