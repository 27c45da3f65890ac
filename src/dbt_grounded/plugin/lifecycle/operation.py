"""Checks the statements that `dbt run-operation` sends."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from dbt.adapters.factory import get_adapter

from dbt_grounded.plugin.intercept.adapter import intercepted, listening
from dbt_grounded.plugin.internals import wrap
from dbt_grounded.plugin.lifecycle.finalize import finalize_operation
from dbt_grounded.plugin.lifecycle.gate import Gate
from dbt_grounded.plugin.lifecycle.start import Start
from dbt_grounded.project.config import Switch
from dbt_grounded.project.model import Node


def guard_operation(task: Any, mode: Switch) -> None:
    def run(original: Callable[[], Any]) -> Any:
        operation = _operation(task)
        succeeded: set[str] = set()
        with statement_gate(task, mode, succeeded) as gate:
            checker = gate.checker(operation, None) if gate else None
            with intercepted(get_adapter(task.config)), listening(checker):
                outcome = original()
            if task.interpret_results(outcome):
                succeeded.add(operation.id)
            return outcome

    wrap(task, "run", run)


@contextmanager
def statement_gate(task: Any, mode: Switch, succeeded: Collection[str] = ()) -> Iterator[Gate | None]:
    """A gate for a command that builds no node. `succeeded` is read when the gate closes."""
    start = Start(task, mode)
    start.open(())
    try:
        yield start.gate
    finally:
        if start.gate:
            start.gate.close(succeeded)
            finalize_operation(start.gate, start.notices)


def _operation(task: Any) -> Node:
    """`allow` selects it as it would a model, by the macro's name or its file."""
    root = task.config.project_name
    package, _, name = (task.args.macro or "inline").rpartition(".")
    macro = task.manifest.find_macro_by_name(name, root, package or None)
    package, path = (macro.package_name, macro.original_file_path.replace("\\", "/")) if macro else (root, "")
    return Node(
        id=f"operation.{package}.{name}",
        name=name,
        kind="operation",
        package="" if package == root else package,
        path=path,
        file=path,
    )
