"""Checks the statements that may write while `dbt compile`, `docs generate` or `show` renders a node.

Few projects send any. The gate starts only for the first, so these commands usually do not need DataHub.
"""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from dbt.adapters.factory import get_adapter

from dbt_grounded.plugin.intercept.adapter import Listener, intercepted, listening
from dbt_grounded.plugin.internals import wrap
from dbt_grounded.project.config import Switch
from dbt_grounded.sql.classification import may_write

if TYPE_CHECKING:
    from dbt_grounded.plugin.lifecycle.gate import Gate


class GuardedCompilation:
    def __init__(self, task: Any, mode: Switch) -> None:
        self._task, self._mode = task, mode
        self._cleanup, self._lock = ExitStack(), threading.Lock()
        wrap(task, "execute_nodes", self._execute_nodes)
        wrap(task, "call_runner", self._call_runner)

    def checker(self, running: Any) -> Listener:
        with self._lock:
            gate = self._gate
        return gate.checker(gate.node_of(running), running) if gate else Listener()

    @cached_property
    def _gate(self) -> "Gate | None":
        from dbt_grounded.plugin.lifecycle.operation import statement_gate

        return self._cleanup.enter_context(statement_gate(self._task, self._mode))

    def _execute_nodes(self, execute: Callable[[], Any]) -> Any:
        with intercepted(get_adapter(self._task.config)), self._cleanup:
            return execute()

    def _call_runner(self, call: Callable[[Any], Any], runner: Any) -> Any:
        with listening(_WriteListener(self, runner.node)):
            return call(runner)


class _WriteListener(Listener):
    def __init__(self, compilation: GuardedCompilation, running: Any) -> None:
        super().__init__()
        self._compilation, self._running = compilation, running
        self._checker: Listener | None = None

    def sending(self, sql: str) -> None:
        if may_write(sql):
            self._checker = self._checker or self._compilation.checker(self._running)
            self._checker.sending(sql)
