"""Runs the rules over the traced graph."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property, partial
from itertools import takewhile
from typing import Protocol

from msgspec.structs import replace

from dbt_grounded import rules
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation, nearest
from dbt_grounded.errors import REPORT_IT, GroundedError, crash_message
from dbt_grounded.findings import Finding
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.keys import Keys
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.vocabulary import vocabulary_uncertainties
from dbt_grounded.project.materializations.feeders import fed_model
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.rules.sensitive_output import holding
from dbt_grounded.rules.subject import Subject


class Permissions(Protocol):
    """What the rules need to know of policy."""

    def allows(self, node: Node, finding: Finding) -> bool: ...

    def may_read(self, node: Node, finding: Finding, grantee: str) -> bool: ...

    def preview(self, node: Node, findings: Iterable[Finding]) -> Iterator[Finding]: ...


class Checker:
    def __init__(
        self,
        project: Project,
        catalog: Catalog,
        settings: Settings,
        graph: Graph,
        selected: Collection[str],
        permissions: Permissions,
    ) -> None:
        self._project, self._catalog, self._settings, self._graph = project, catalog, settings, graph
        self._selected, self._permissions = selected, permissions
        self.keys = Keys(project, catalog, graph)
        self._similar_tables: Callable[[Relation], list[str]] = cache(self._find_similar_tables)
        self._unreported: dict[str, tuple[Uncertainty, ...]] = {}
        """By node: the errors in it and above it that this run does not report, since they are unselected."""
        self._first_reporters: dict[str, str] = {}

    @cached_property
    def vocabulary_uncertainties(self) -> tuple[Uncertainty, ...]:
        return vocabulary_uncertainties(self._project, self._catalog, self._settings, self._graph.classifier)

    def findings(self, trace: Trace) -> list[Finding]:
        traces = self._graph.traces
        new = list(takewhile(lambda id_: id_ not in self._unreported, reversed(traces)))
        for id_ in reversed(new):  # Inputs come first.
            self._unreported[id_] = (*self._inherited(traces[id_]), *self._own_unreported(traces[id_]))
        return self._check(trace)

    def forget(self, ids: Collection[str]) -> None:
        self.keys.forget()
        self._first_reporters = {key: id_ for key, id_ in self._first_reporters.items() if id_ not in ids}
        for id_ in ids:
            self._unreported.pop(id_, None)

    def _check(self, trace: Trace) -> list[Finding]:
        node = trace.node
        uncertainties = (*trace.table.uncertainties, *self._inherited(trace), *self.vocabulary_uncertainties)
        subject = Subject(
            trace=trace,
            project=self._project,
            catalog=self._catalog,
            settings=self._settings,
            keys=self.keys,
            masking_functions=self._graph.context.masking_functions,
            uncertainties=uncertainties,
            allows=lambda arrival: self._permissions.allows(node, holding(trace, arrival)),
            may_read=self._permissions.may_read,
            similar_tables=self._similar_tables,
            unnamed=self._unnamed,
            is_first_to_report=partial(self._is_first_to_report, trace),
        )
        try:
            return [each for each in rules.check(subject) if not self._target_may_hold(trace, each)]
        except GroundedError:
            raise
        except Exception as error:  # A crash must not read as a pass, nor hide the other models' verdicts.
            summary = crash_message(error, node.title)
            return [
                Finding(rule="unverifiable", name=node.title, summary=summary, fix=REPORT_IT, outage=True)
            ]

    def _target_may_hold(self, trace: Trace, finding: Finding) -> bool:
        """A view may feed a model what that model is allowed to hold, since the labels follow it there."""
        model = fed_model(self._project, trace.node, trace.compiled)
        if not model or finding.rule != "sensitive-output":
            return False
        is_fed = finding.target.lower() == str(model.relation).lower()
        return is_fed and self._permissions.allows(model, replace(finding, target=""))

    def _inherited(self, trace: Trace) -> tuple[Uncertainty, ...]:
        builders = filter(None, map(self._graph.builder, trace.inputs))
        return tuple(dict.fromkeys(each for node in builders for each in self._unreported.get(node.id, ())))

    def _own_unreported(self, trace: Trace) -> Iterator[Uncertainty]:
        """An unselected node that reads an unknown table has unknown labels, unless policy accepts that."""
        node = trace.node
        unnamed = {table.unnamed.name for table in trace.inputs if table.unnamed}
        if node.id in self._selected or not (unnamed or any(trace.mistakes("unknown-table"))):
            return
        for finding in self._permissions.preview(node, self._check(trace)):
            is_error = finding.severity == "error" and not finding.waiver
            if is_error and (finding.rule == "unknown-table" or finding.name in unnamed):
                reason = f"its ancestor `{node.title}` has unknown labels: {finding.summary}"
                yield Uncertainty(node.title, reason, _select_it(node))

    def _unnamed(self, table: Table) -> Uncertainty | None:
        node = table.node
        is_unselected = node and node.kind not in ("source", "function") and node.id not in self._selected
        if node and is_unselected and table.reads and table.shape and table.shape.open:
            reason = f"the columns of `{node.title}` are not known, so those read from it are unchecked"
            return Uncertainty(node.title, reason, _select_it(node))
        return table.unnamed

    def _is_first_to_report(self, trace: Trace, key: str) -> bool:
        """As an error, a finding has to stop every model that has it."""
        id_ = trace.node.id
        if self._settings.rules.get("suspected-pii") == "error" or id_ not in self._selected:
            return True
        return self._first_reporters.setdefault(key, id_) == id_

    def _find_similar_tables(self, relation: Relation) -> list[str]:
        by_name: dict[str, list[str]] = {}
        for known in dict.fromkeys((*map(str, self._catalog.similar(relation)), *self._graph.known_names())):
            by_name.setdefault(known.rpartition(".")[2], []).append(known)
        found = (known for name in nearest(relation.name, by_name) for known in by_name[name])
        return list(
            {known.lower(): known for known in found if known.lower() != str(relation).lower()}.values()
        )


def _select_it(node: Node) -> str:
    return f"Select `{node.title}` too, to see why."
