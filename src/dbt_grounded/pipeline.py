"""The one pipeline, which every interface calls: trace the graph, apply the rules, then apply policy."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date
from functools import cached_property, partial

from msgspec.structs import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.lineage.copies import copies_of, views_of
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.lookahead import looking_ahead
from dbt_grounded.lineage.prefetch import prefetch
from dbt_grounded.lineage.record import definition_of, unrecorded_masks, write_of
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.vocabulary import misspellings
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.policy.custody import Custodian
from dbt_grounded.policy.grace import Grace
from dbt_grounded.policy.policy import Policy
from dbt_grounded.policy.verdicts import verdict_of
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.project.warehouse import Write
from dbt_grounded.rules.checker import Checker
from dbt_grounded.write_effects import WriteEffects

_TABLES = ("model", "snapshot", "seed")


class Verifier:
    """Judges the nodes of one project. Threads may share it.

    `selected` are the ids that this run reports on, by default all. Errors in unselected ancestors are
    reported on their children.
    """

    def __init__(
        self,
        project: Project,
        catalog: Catalog,
        settings: Settings,
        *,
        selected: Collection[str] | None = None,
        baseline: Baseline | None = None,
        warn_only: bool = False,
        today: date | None = None,
        as_version_1: bool = False,
    ) -> None:
        self.project, self.catalog, self.settings = project, catalog, settings
        self.selected = {
            id_: node
            for id_, node in project.nodes.items()
            if (node.runs_sql or node.kind == "seed") and (selected is None or id_ in selected)
        }
        self.baseline = Baseline.read(project.directory / settings.baseline) if baseline is None else baseline
        self.today, self.warn_only = today or date.today(), warn_only
        # Evidence has to hold the SQL of every ancestor.
        needs_sql = project.nodes if settings.evidence else self.selected
        self.graph = Graph(project, catalog, settings, self.today, as_version_1, needs_sql)
        self.policy = Policy(settings, project, self.baseline, self.today, warn_only)
        self.checker = Checker(project, catalog, settings, self.graph, self.selected, self.policy)
        self._grace = Grace(settings.grace_days, self.graph, self.today)
        self._verdicts: dict[str, Verdict] = {}
        self._effects = WriteEffects(project, self.graph, self.policy, self._grace, self._will_be_built)
        self._lock = threading.RLock()
        if project.warehouse.connected:
            inputs = (node for node in project.ancestry(self.selected) if node.kind in ("source", *_TABLES))
            kept = (node for node in inputs if not node.ephemeral and node.id not in self.selected)
            project.warehouse.expect(
                each for node in kept for each in (node.relation, node.production) if each
            )

    def prefetch(self) -> None:
        """Ask the catalog, in bulk, for all that the selection needs. It may run beside `verdict`."""
        prefetch(self.catalog, self.project.ancestry(self.selected))

    def trace(self, id_: str) -> Trace:
        """The facts behind a node's verdict."""
        with self._lock:
            return self.graph.trace(id_)

    def findings(self, id_: str) -> list[Finding]:
        """What the rules find in a node, before policy weighs it."""
        with self._lock:
            return self.checker.findings(self.graph.trace(id_))

    def verdict(self, id_: str, compiled: Compiled | None = None) -> Verdict:
        """Judge a node of the project. `compiled` is its SQL, where the caller is about to run it."""
        with self._lock:
            known = self.graph.traces.get(id_)
            # The warehouse's answers may be from before this run built the node's parents.
            if compiled and known and (known.compiled != compiled or known.asked_warehouse):
                self.forget(id_)
            if id_ not in self._verdicts:
                trace = self.graph.trace(id_, compiled)
                self._verdicts[id_] = self._judge(trace, self.checker.findings(trace))
            return self._verdicts[id_]

    def try_out(
        self, node: Node, compiled: Compiled, counts: Callable[[Finding, Trace], bool] | None = None
    ) -> tuple[Verdict, Trace]:
        """Judge SQL beside the project. `counts` picks the findings that policy is asked about."""
        with self._lock:
            trace = self.graph.beside(node, compiled)
            if node.sender:
                self.graph.note_written(trace)
            findings = [each for each in self.checker.findings(trace) if not counts or counts(each, trace)]
            return self._judge(trace, findings), trace

    def forget(self, id_: str) -> None:
        """The node's SQL has changed, so it and its readers are judged again when they are next asked for."""
        with self._lock:
            stale = self.graph.forget(id_)
            self.checker.forget(stale)
            for each in stale:
                self._verdicts.pop(each, None)

    def judged(self) -> dict[str, Verdict]:
        """The verdicts so far."""
        with self._lock:
            return dict(self._verdicts)

    def write(self, id_: str) -> Write | None:
        """What building the node puts into its table, for the record."""
        with self._lock:
            node = self.project.nodes[id_]
            if node.kind not in _TABLES or node.ephemeral:
                return None
            trace, traces = self.graph.trace(id_), self.graph.traces
            write = write_of(trace, traces, self.project.warehouse.replaces(node))
            return self._grace.dated(node, self.graph.clean_tables.marked(write, trace, traces))

    def copies(self, trace: Trace) -> dict[Relation, Write]:
        """What a node's hooks and macros put into other tables and views, for the record."""
        with self._lock:
            sender = self._sender(trace)
            return copies_of(trace, sender) | dict(views_of(trace, sender, self.graph))

    def definition(self, id_: str) -> Write:
        """The record of a view that has the node's query."""
        with self._lock:
            return replace(definition_of(self.graph.trace(id_), self.graph.traces), complete=True)

    def exposed_by(self, trace: Trace) -> list[Finding]:
        """What existing views and grants would serve, against policy, as soon as this SQL has run."""
        with self._lock:
            found = list(self._effects.of_copies(trace, copies_of(trace, self._sender(trace))))
            if self.project.warehouse.builds(trace.node):
                found += self._effects.of_build(trace)
            unique = {each.summary: each for each in found}.values()
            return [replace(each, severity="warn") if self.warn_only else each for each in unique]

    def left_exposed(self, built: Collection[str]) -> list[Node]:
        """The views that must be dropped, since the run wrote under them and then did not replace them."""
        with self._lock:
            return self._effects.left_exposed(built)

    def verify(
        self, progress: Callable[[list[Node]], Iterable[Node]] = iter, may_fork: bool = False
    ) -> Report:
        """Judge the whole selection. With `may_fork`, other processes may help."""
        self.prefetch()
        ancestry = list(self.project.ancestry(self.selected))
        nodes = [node for node in ancestry if node.id in self.selected]
        with looking_ahead(self.project, self.graph, ancestry if may_fork else ()):
            verdicts = [self.verdict(node.id) for node in progress(nodes)]
        report = self.report(verdicts)
        if not report.models:
            raise GroundedError("There is nothing to check: no model or SQL file was found.")
        return report

    def report(self, verdicts: Iterable[Verdict]) -> Report:
        """Sum up a run, and keep its analyses for the next."""
        with self._lock:
            self.graph.save_analyses()
            tables = (id_ for id_, node in self.project.nodes.items() if node.kind in ("model", "snapshot"))
            whole_project = bool(self.project.name) and all(id_ in self._verdicts for id_ in tables)
            notices = (
                *self.policy.notices(whole_project, self.graph.declassifier.used),
                *(self._misspellings if whole_project else ()),
                *self._uncompiled(),
                *unrecorded_masks(self.graph.traces.values() if self.project.warehouse.connected else ()),
                *self.graph.declassifier.refusals(),
                *self.catalog.notices(),
            )
            return Report(
                self.with_custody(filter(self._is_worth_a_line, verdicts)), notices, self.catalog.description
            )

    def with_custody(self, verdicts: Iterable[Verdict]) -> tuple[Verdict, ...]:
        """Add who can read each one's sensitive columns, as far as the nodes traced so far show."""
        with self._lock:
            judged, custodian = (
                list(verdicts),
                Custodian(self.project, self.settings, self.graph, self.policy),
            )
            return tuple(
                replace(each, custody=custody) if (custody := custodian.of(each)) else each for each in judged
            )

    def _judge(self, trace: Trace, findings: list[Finding]) -> Verdict:
        return verdict_of(
            trace,
            self.policy.weigh(trace.node, findings, partial(self._grace.apply, trace)),
            self.project.directory,
        )

    def _sender(self, trace: Trace) -> Node:
        return self.project.nodes.get(trace.node.sender, trace.node)

    def _will_be_built(self, node: Node) -> bool:
        """A refusal above a node would skip it."""
        above = [each.id for each in self.project.ancestry([node.id]) if each.id in self.selected]
        return not any(self.verdict(id_).status == "fail" for id_ in reversed(above))

    def _uncompiled(self) -> Iterator[str]:
        traces = (each for id_, each in self.graph.traces.items() if id_ not in self.selected)
        names = [each.node.title for each in traces if each.compiled.missing and each.table.taints]
        if names and not self.project.warehouse.connected:
            others = f" and {len(names) - 1} other ancestors have" if names[1:] else " has"
            yield (
                f"`{names[0]}`{others} no compiled SQL, so every label is assumed to reach every column. "
                "Run `dbt compile` without a selection."
            )

    def _is_worth_a_line(self, verdict: Verdict) -> bool:
        """A run hook or a plain seed is left out unless there is something to say about it."""
        node = self.project.nodes.get(verdict.id)
        is_quiet = verdict.kind == "operation" or (node is not None and not node.runs_sql)
        return not is_quiet or bool(verdict.findings or verdict.waived)

    @cached_property
    def _misspellings(self) -> tuple[str, ...]:
        return tuple(misspellings(self.catalog, self.graph.classifier))
