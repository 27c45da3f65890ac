"""Judges each node before it runs, refuses those that fail, and keeps the run's verdicts."""

import threading
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import click
from dbt.adapters.factory import get_adapter
from dbt.task.clone import CloneTask
from msgspec.structs import replace

from dbt_grounded.errors import REPORT_IT, GroundedError, crash_message
from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.loading import catalog_for
from dbt_grounded.pipeline import Verifier
from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.plugin.console import StoppedError, warnings_are_errors
from dbt_grounded.plugin.folders import project_home
from dbt_grounded.plugin.intercept.statements import StatementChecker
from dbt_grounded.plugin.lifecycle.clone import CloneWarehouse, judge_copy
from dbt_grounded.plugin.lifecycle.test_nodes import is_ours
from dbt_grounded.plugin.project import project_of, sender_of, settings_of, state_nodes
from dbt_grounded.plugin.rendering.run_sql import RunSql
from dbt_grounded.plugin.warehouse.warehouse import AdapterWarehouse
from dbt_grounded.policy.baseline import Baseline
from dbt_grounded.policy.verdicts import amended, blank
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.warehouse import Write
from dbt_grounded.reports.grouping import grouped
from dbt_grounded.reports.text import describe
from dbt_grounded.sql.dialects import dialect_named


class Gate:
    def __init__(self, task: Any, warn_only: bool) -> None:
        """Raises GroundedError when the settings are wrong. Nothing is asked of DataHub yet."""
        config = task.config
        self._task, self._warn_only = task, warn_only
        self._strict = warnings_are_errors() and not warn_only
        self.settings, self.home = settings_of(config), project_home(config)
        dialect = dialect_named(self.settings.dialect or config.credentials.type)
        self._connection = SideConnection(get_adapter(config))
        self.sql = RunSql(config, task.manifest, dialect, self._connection)
        self._lock = threading.Lock()
        self.verifier: Verifier
        self.warehouse: AdapterWarehouse
        self.verdicts: dict[str, Verdict] = {}
        self.refused: set[str] = set()
        self.interrupted = False
        self.tests: dict[str, str] = {}
        """By model: the name of its test, if that is selected."""

    def open(self, selected: Collection[str]) -> None:
        """`selected` are the ids that dbt has selected."""
        tests = filter(is_ours, map(self._task.manifest.nodes.get, selected))
        self.tests = {test.depends_on.nodes[0]: test.name for test in tests}
        project = project_of(self._task, self.sql.of)
        kind = CloneWarehouse if isinstance(self._task, CloneTask) else AdapterWarehouse
        project.warehouse = self.warehouse = kind(
            self._task.config, self._task.manifest, self._connection, project.nodes, selected
        )
        catalog = catalog_for(self.settings, self.home, project.dialect)
        # An ephemeral model runs wherever its reader does.
        running = [id_ for id_ in {*selected, *self.tests} if id_ in project.nodes]
        inlined = (node.id for node in _inlined(project.nodes, running))
        hooks = (id_ for id_, node in project.nodes.items() if node.kind == "operation")
        self.verifier = Verifier(
            project,
            catalog,
            self.settings,
            selected={*running, *inlined, *hooks},
            baseline=Baseline.read(self.home / self.settings.baseline),
            warn_only=self._warn_only,
        )
        self.sql.connect(self.warehouse, self.verifier.selected, state_nodes(self._task))
        if any(project.nodes[id_].kind != "source" for id_ in running):
            threading.Thread(target=self._warm_up, daemon=True).start()

    def close(self, succeeded: Collection[str]) -> None:
        """`succeeded` are the ids of the nodes, run hooks and operations that sent all their statements."""
        self.warehouse.save_copies(succeeded)
        self._connection.close()
        self.sql.save()

    def interrupt(self) -> None:
        """dbt cancels the queries under way, but not a node that is still waiting for its verdict."""
        self.interrupted = True
        self.verifier.catalog.interrupt()

    def node_of(self, running: Any) -> Node:
        return self.verifier.project.nodes.get(running.unique_id) or sender_of(running)

    def checker(self, node: Node, running: Any) -> StatementChecker:
        return StatementChecker(
            node,
            running,
            self.verifier,
            enforce=partial(self.check, node),
            passed=partial(self._passed, node),
            would_stop=lambda findings: self.stops(amended(blank(node), findings)),
        )

    def admit(self, running: Any, checker: StatementChecker) -> None:
        """Judge a node that dbt has compiled and is about to run."""
        node = self.verifier.project.nodes.get(running.unique_id)
        if node and isinstance(self.warehouse, CloneWarehouse):
            self._admit_clone(node, running, checker, self.warehouse)
        elif node and node.is_semantic:
            self._enforce(self.verdict(node.id), "refused it")
            return
        elif node and node.kind == "function":
            if not node.python:
                self.check(node, partial(checker.returned, running.compiled_code, running.name))
        elif node and node.kind != "source":
            self._admit(node, checker, partial(self._compiled, node, running, checker))
            self.check(node, lambda: self._begin_write(node, self.verifier.write(node.id)))
            if node.kind == "test" and running.config.get("store_failures_as") == "view":
                self.check(node, partial(self._note_view, node))
        checker.start()

    def finish_writes(self) -> None:
        """Call this when all nodes have run."""
        self.warehouse.save()
        try:
            for view in () if self._warn_only else self.verifier.left_exposed(self.warehouse.built):
                self.warehouse.drop_view(view.relation)
        except GroundedError as error:
            self.warehouse.notices.append(f"The views that this run did not rebuild are NOT CHECKED. {error}")

    def admit_ahead(self, id_: str, checker: StatementChecker) -> None:
        """dbt compiles a microbatch model only batch by batch. Each of those is judged too."""
        node = self.verifier.project.nodes[id_]
        if not self.sql.of(node).missing:
            self._admit(node, checker, lambda: None)

    def admit_hook(self, id_: str, sql: str, checker: StatementChecker) -> None:
        self._admit(
            self.verifier.project.nodes[id_], checker, lambda: Compiled((), tuple(checker.setup), (sql,))
        )

    def check(
        self, node: Node, findings: Callable[[], Iterable[Finding]], action: str = "stopped it"
    ) -> None:
        """Add to a node's verdict, and stop the node if it no longer passes."""
        try:
            found = list(findings())
        except Exception as error:
            found = [self._crash(node, error)]
        if found:
            verdict = amended(self.verdicts.get(node.id) or blank(node), found)
            self._enforce(self._record(verdict), action)

    def verdict(self, id_: str) -> Verdict:
        """The verdict that a model's test reports, whether or not the model ran."""
        if id_ not in self.verdicts:
            self._record(self._judge(self.verifier.project.nodes[id_], lambda: None))
        return self.verdicts[id_]

    def stops(self, verdict: Verdict) -> bool:
        return verdict.blocked or (self._strict and verdict.status == "warn")

    def report(self, ahead: bool = False) -> Report:
        verdicts = dict(self.verdicts)
        for id_, node in self.verifier.selected.items() if ahead else ():
            if id_ not in verdicts and node.kind != "operation":
                verdicts[id_] = self._judge(node, lambda: None)
        in_order = [verdicts.pop(node.id, None) for node in self.verifier.project.ancestry(sorted(verdicts))]
        report = self.verifier.report([*filter(None, in_order), *verdicts.values()])
        return replace(report, notices=(*report.notices, *self.warehouse.notices))

    def never_reached(self) -> list[Verdict]:
        """Verdicts for the selected models that were not checked, as after an interrupt or a failure."""
        summary = "the run did not get as far as checking it"
        return [
            amended(
                blank(node), [Finding(rule="unverifiable", name=node.title, summary=summary, outage=True)]
            )
            for id_, node in self.verifier.selected.items()
            if id_ not in self.verdicts and node.kind in ("model", "snapshot") and not node.ephemeral
        ]

    def _admit(self, node: Node, checker: StatementChecker, compiled: Callable[[], Compiled | None]) -> None:
        self._enforce(self._record(self._judge(node, compiled)), "refused it")
        self.check(node, lambda: self.verifier.exposed_by(self.verifier.trace(node.id)), "refused it")
        with suppress(Exception):  # Only the emergency switch gets this far after a crash.
            checker.cleared(self.verifier.trace(node.id))

    def _admit_clone(
        self, node: Node, running: Any, checker: StatementChecker, warehouse: CloneWarehouse
    ) -> None:
        write: Write | None = None

        def copy() -> list[Finding]:
            nonlocal write
            findings, write = judge_copy(self.verifier, node, running, warehouse.can_clone_tables)
            return findings

        if warehouse.builds(node):
            self._admit(node, checker, lambda: None)
            self.check(node, copy, "refused it")
            self.check(node, lambda: self._begin_write(node, write))

    def _begin_write(self, node: Node, write: Write | None) -> list[Finding]:
        """It is run as a check, so that a failure becomes a finding."""
        if write:
            self.warehouse.begin_write(node, write)
        return []

    def _note_view(self, node: Node) -> list[Finding]:
        self.warehouse.copies.note({node.relation: self.verifier.definition(node.id)})
        return []

    def _passed(self, node: Node, trace: Trace) -> None:
        if trace.node.sender:  # A node's own hooks were judged with it.
            self.check(node, partial(self.verifier.exposed_by, trace))
        self.warehouse.copies.note(self.verifier.copies(trace))

    def _compiled(self, node: Node, running: Any, checker: StatementChecker) -> Compiled:
        for cte in getattr(running, "extra_ctes", ()):
            if cte.sql:
                self.verifier.verdict(cte.id, self.sql.as_inlined(cte))
        return self.sql.as_compiled(node, running, checker.setup)

    def _judge(self, node: Node, compiled: Callable[[], Compiled | None]) -> Verdict:
        try:
            verdict = self.verifier.verdict(node.id, compiled())
            ephemerals = _inlined(self.verifier.project.nodes, [node.id])
            inlined = [self._record(self.verifier.verdict(each.id)) for each in ephemerals]
        except Exception as error:
            return amended(blank(node), [self._crash(node, error)])
        return amended(verdict, [_inlines(each) for each in inlined if self.stops(each)])

    def _record(self, verdict: Verdict) -> Verdict:
        """A node's batches and statements add up: one that passes does not clear one that failed."""
        with self._lock:
            if known := self.verdicts.get(verdict.id):
                verdict = amended(verdict, (*known.findings, *known.waived))
            self.verdicts[verdict.id] = verdict
        return verdict

    def _enforce(self, verdict: Verdict, action: str) -> None:
        if self.interrupted:
            raise StoppedError("The run was interrupted.")
        if not self.stops(verdict):
            return
        self.refused.add(verdict.id)
        if test := self.tests.get(verdict.id):
            first, *others = verdict.findings
            more = f" (and {len(others)} more)" if others else ""
            raise StoppedError(f"The gate {action}: {first.summary.rstrip('.')}{more}. See the test {test}.")
        raise StoppedError(f"The gate {action}.\n{explain(verdict)}")

    def _crash(self, node: Node, error: Exception) -> Finding:
        ours = not isinstance(error, GroundedError)
        return Finding(
            rule="unverifiable",
            name=node.title,
            summary=crash_message(error) if ours else str(error),
            fix=REPORT_IT if ours else "",
            severity="warn" if self._warn_only else "error",
            outage=True,
        )

    def _warm_up(self) -> None:
        """Runs while dbt waits for the warehouse. A failure here recurs later, and is reported then."""
        with suppress(Exception):
            self.verifier.prefetch()
            cache = self.verifier.project.cache_file
            if not cache or not cache.exists():
                import_module("dbt_grounded.sql.analyse")


def explain(verdict: Verdict) -> str:
    return click.unstyle("\n".join(describe(verdict, finding) for finding in grouped(verdict)))


def _inlined(nodes: dict[str, Node], readers: Iterable[str]) -> list[Node]:
    found: dict[str, Node] = {}
    waiting = [parent for id_ in readers for parent in nodes[id_].parents]
    while waiting:
        node = nodes.get(waiting.pop())
        if node and node.ephemeral and node.id not in found:
            found[node.id] = node
            waiting += node.parents
    return list(found.values())


def _inlines(ephemeral: Verdict) -> Finding:
    first = ephemeral.findings[0]
    return Finding(
        rule="unverifiable",
        name=ephemeral.name,
        summary=f"it inlines the ephemeral model `{ephemeral.name}`, where {first.summary}",
        notes=(f"That is at {ephemeral.position(first)}.",),
        fix=first.fix,
    )
