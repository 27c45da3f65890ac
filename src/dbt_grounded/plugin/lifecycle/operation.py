"""Checks the statements that `dbt run-operation` sends."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from dbt.adapters.factory import get_adapter

from dbt_grounded.plugin.intercept.adapter import intercepted, listening
from dbt_grounded.plugin.internals import wrap
from dbt_grounded.plugin.lifecycle.finalize import finalize_operation
from dbt_grounded.plugin.lifecycle.start import Start
from dbt_grounded.project.config import Switch
from dbt_grounded.project.model import Node


def guard_operation(task: Any, mode: Switch) -> None:
    def run(original: Callable[[], Any]) -> Any:
        start = Start(task, mode)
        start.open(())
        if not start.gate:
            return original()
        checker = start.gate.checker(_operation(task), None)
        try:
            with closing(start.gate), intercepted(get_adapter(task.config)), listening(checker):
                return original()
        finally:
            finalize_operation(start.gate, start.notices)

    wrap(task, "run", run)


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
