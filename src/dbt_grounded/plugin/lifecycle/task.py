"""Attaches the gate to one of dbt's tasks: `build`, `run`, `snapshot`, `seed`, `test` or `clone`."""

import threading
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from typing import Any

from dbt.adapters.factory import get_adapter
from dbt.artifacts.schemas.results import TestStatus, TimingInfo
from dbt.artifacts.schemas.run import RunResult
from dbt.task.build import BuildTask
from dbt.task.clone import CloneTask
from dbt.task.run import MicrobatchModelRunner
from dbt.task.test import TestTask

from dbt_grounded.findings import Report
from dbt_grounded.plugin import console
from dbt_grounded.plugin.console import StoppedError
from dbt_grounded.plugin.intercept.adapter import Listener, intercepted, listen, listening
from dbt_grounded.plugin.internals import wrap
from dbt_grounded.plugin.lifecycle.finalize import finalize
from dbt_grounded.plugin.lifecycle.gate import Gate, explain
from dbt_grounded.plugin.lifecycle.report_files import remove_latest
from dbt_grounded.plugin.lifecycle.start import Start
from dbt_grounded.plugin.lifecycle.test_nodes import hide_from_jinja, is_ours, offer_tests
from dbt_grounded.project.config import Switch


def guard(task: Any, mode: Switch, retry: bool) -> Callable[[bool], Report]:
    """Returns a function that gives the run's report so far."""
    if task.config.args.which != "freshness":
        remove_latest(task.config)
    if isinstance(task, BuildTask | TestTask) and (mode != "off" or retry):
        offer_tests(task)
    return _GuardedTask(task, mode).report


class _GuardedTask:
    def __init__(self, task: Any, mode: Switch) -> None:
        self._task, self._mode = task, mode
        self._start = Start(task, mode)
        self._cleanup = ExitStack()
        self._held_back: set[str] = set()
        self._opened = False
        wrap(task, "run", self._run)
        wrap(task, "execute_with_hooks", self._open)
        wrap(task, "execute_nodes", self._execute_nodes)
        wrap(task, "run_queue", self._run_queue)
        wrap(task, "call_runner", self._call_runner)
        if not isinstance(task, CloneTask):
            wrap(task, "safe_run_hooks", self._run_hooks)
            wrap(task, "get_hook_sql", self._render_hook)

    @property
    def _gate(self) -> Gate | None:
        return self._start.gate

    def report(self, ahead: bool) -> Report:
        return self._gate.report(ahead) if self._gate and self._opened else Report(())

    def _run(self, run: Callable[[], Any]) -> Any:
        try:
            with self._cleanup:
                return run()
        finally:
            if self._gate and self._opened:
                finalize(self._gate, self._task, self._start.notices)
            else:
                for notice in self._start.notices:
                    console.warn(notice)

    def _open(self, execute: Callable[..., Any], selected: Collection[str]) -> Any:
        self._start.open(selected)
        if self._gate:
            self._opened = True
            self._cleanup.enter_context(intercepted(get_adapter(self._task.config)))
            self._cleanup.callback(self._close, self._gate)
        return execute(selected)

    def _close(self, gate: Gate) -> None:
        ran = (each for each in self._task.node_results if each.status not in ("error", "skipped"))
        gate.close({each.node.unique_id for each in ran})

    def _run_hooks(self, run: Callable[..., Any], *arguments: Any) -> Any:
        hide_from_jinja(self._task.manifest)
        with listening(None):
            return run(*arguments)

    def _render_hook(self, render: Callable[..., str], adapter: Any, hook: Any, *arguments: Any) -> str:
        if not self._gate:
            return render(adapter, hook, *arguments)
        listen(checker := self._gate.checker(self._gate.node_of(hook), hook))
        try:
            sql = render(adapter, hook, *arguments)
            if sql.strip():
                self._gate.admit_hook(hook.unique_id, sql, checker)
        except StoppedError as error:
            # Raised here it would end dbt without results. Raised as the hook is sent, it fails the hook.
            listen(_Refusal(error))
            return "-- refused"
        return sql

    def _execute_nodes(self, execute: Callable[[], list[Any]]) -> list[Any]:
        """`--fail-fast` skips the test of the model that it stopped at."""
        if self._gate:
            self._gate.warehouse.forget_columns()  # The start hooks may have changed tables.
        try:
            results = execute()
        finally:
            if self._gate:
                self._gate.finish_writes()
        for index, result in enumerate(results if self._gate else ()):
            if result.status == "skipped" and self._has_answer(result.node):
                results[index] = self._answer(result.node)
        return results

    def _run_queue(self, run: Callable[..., None], *arguments: Any) -> None:
        try:
            run(*arguments)
        except (KeyboardInterrupt, SystemExit):
            if self._gate:
                self._gate.interrupt()
            raise

    def _call_runner(self, call: Callable[[Any], Any], runner: Any) -> Any:
        node, gate = runner.node, self._gate
        if is_ours(node):
            wrap(runner, "run_with_hooks", partial(self._test, runner))
            return call(runner)
        if not gate:
            return call(runner)
        # dbt skips a failed model's children too, but not after `on_error: continue`.
        if any(parent in gate.refused or parent in self._held_back for parent in node.depends_on_nodes):
            self._held_back.add(node.unique_id)
            runner.do_skip(runner.skip_cause)
        ours = gate.node_of(node)
        checker = gate.checker(ours, node)

        def run(original: Callable[..., Any], compiled: Any, manifest: Any) -> Any:
            batch = getattr(runner, "batch_idx", None)
            if isinstance(runner, MicrobatchModelRunner) and batch is None:
                gate.admit_ahead(node.unique_id, checker)
                return original(compiled, manifest)
            succeeded = False
            try:
                gate.admit(compiled, checker)
                result = original(compiled, manifest)
                succeeded = result.status == "success"
                return result
            finally:
                gate.warehouse.end_write(ours, succeeded=succeeded, first_batch=not batch)
                if not succeeded and gate.warehouse.kept_sensitive_rows(ours):
                    self._held_back.add(node.unique_id)

        wrap(runner, "run", run)
        with listening(checker):
            result = call(runner)
        if node.is_ephemeral_model and result.status == "success":
            # It never runs, and its test would otherwise have it rendered again.
            gate.sql.as_compiled(ours, node)
        return result

    def _test(self, runner: Any, run: Callable[[Any], Any], manifest: Any) -> Any:
        if runner.skip and not self._has_answer(runner.node):
            return run(manifest)
        runner.before_execute()
        result = self._answer(runner.node)
        runner.node.update_event_status(node_status=result.status, finished_at=_now().isoformat())
        runner.print_result_line(result)
        return result

    def _has_answer(self, node: Any) -> bool:
        return bool(self._gate and is_ours(node) and node.depends_on.nodes[0] in self._gate.verdicts)

    def _answer(self, test: Any) -> RunResult:
        started, clock = _now(), time.perf_counter()
        status, message, failures = TestStatus.Warn, "The gate is off, so the model was not checked.", 1
        if self._gate:
            verdict = self._gate.verdict(test.depends_on.nodes[0])
            message, failures = explain(verdict), len(verdict.findings)
            passed = TestStatus.Warn if failures else TestStatus.Pass
            status = TestStatus.Fail if self._gate.stops(verdict) else passed
        if status == TestStatus.Warn and self._mode != "on" and console.warnings_are_errors():
            # dbt would turn the warning into an error, and the emergency switch must win.
            console.warn(f"{test.name}: {message}")
            status = TestStatus.Pass
        return RunResult(
            node=test,
            status=status,
            message=message or None,
            failures=failures,
            timing=[TimingInfo(name, started, _now()) for name in ("compile", "execute")],
            execution_time=time.perf_counter() - clock,
            thread_id=threading.current_thread().name,
            adapter_response={},
        )


class _Refusal(Listener):
    def __init__(self, error: StoppedError) -> None:
        super().__init__()
        self._error = error

    def sending(self, sql: str) -> None:
        raise self._error


def _now() -> datetime:
    """dbt's times are UTC without a zone."""
    return datetime.now(UTC).replace(tzinfo=None)
