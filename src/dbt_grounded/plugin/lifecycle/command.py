"""Attaches the plugin to one dbt command, and detaches it when the command ends."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from typing import Any

from dbt_grounded.errors import GroundedError
from dbt_grounded.plugin.internals import moved, wrapped
from dbt_grounded.plugin.jinja_view import JinjaView
from dbt_grounded.project.config import Switch, emergency_switch

_LEAVE_THEIR_FIRST_MANIFEST = ("parse", "list", "ls")
"""Other commands write manifest.json again as they end."""


@contextmanager
def gated(which: str) -> Iterator[None]:
    mode = emergency_switch()
    if missing := moved():
        if mode == "on":
            raise GroundedError(
                f"dbt-grounded cannot gate dbt-core {version('dbt-core')}, "
                f"which has moved {', '.join(missing)}. Upgrade dbt-grounded, or use dbt-core 1.9 to 1.12. "
                "DBT_GROUNDED=off runs without the gate."
            )
        from dbt_grounded.plugin.console import warn

        warn(f"DBT_GROUNDED={mode}, and this dbt cannot be gated: NOTHING IS CHECKED.")
        yield
        return

    from dbt.context.manifest import ManifestContext
    from dbt.contracts.graph.manifest import Manifest
    from dbt.task.base import ConfiguredTask

    command = _Command(which, mode)
    with (
        wrapped(ConfiguredTask, "__init__", command.attach),
        wrapped(Manifest, "write", command.write_manifest),
        wrapped(ManifestContext, "to_dict", command.add_view),
    ):
        yield


class _Command:
    def __init__(self, which: str, mode: Switch) -> None:
        self._which, self._mode = which, mode
        self._view = JinjaView(mode)
        self._lists_tests = which in _LEAVE_THEIR_FIRST_MANIFEST

    def attach(self, construct: Callable[..., None], task: Any, *arguments: Any, **options: Any) -> None:
        from dbt.task.clone import CloneTask
        from dbt.task.compile import CompileTask
        from dbt.task.list import ListTask
        from dbt.task.run import RunTask
        from dbt.task.run_operation import RunOperationTask

        from dbt_grounded.plugin.lifecycle.test_nodes import offer_tests

        construct(task, *arguments, **options)
        self._lists_tests = True
        if isinstance(task, RunTask | CloneTask):
            from dbt_grounded.plugin.folders import project_home
            from dbt_grounded.plugin.lifecycle.task import guard

            report = guard(task, self._mode, retry=self._which == "retry")
            self._view = JinjaView(self._mode, report, project_home(task.config))
        elif isinstance(task, RunOperationTask):
            from dbt_grounded.plugin.lifecycle.operation import guard_operation

            guard_operation(task, self._mode)
        elif isinstance(task, CompileTask):
            from dbt_grounded.plugin.lifecycle.compilation import GuardedCompilation

            GuardedCompilation(task, self._mode)
        elif isinstance(task, ListTask) and self._mode != "off":
            offer_tests(task)

    def write_manifest(self, write: Callable[..., None], manifest: Any, path: str) -> None:
        """Every command's manifest.json has our tests, for the tools that join run results to it."""
        from dbt_grounded.plugin.lifecycle.test_nodes import tests_added

        with tests_added(manifest) if self._lists_tests and self._mode != "off" else nullcontext():
            write(manifest, path)

    def add_view(self, build: Callable[..., dict[str, Any]], context: Any) -> dict[str, Any]:
        members = build(context)
        # Not while parsing: partial parsing would keep what a macro made of it.
        if members.get("execute"):
            members.setdefault("grounded_plugin", self._view)
        return members
