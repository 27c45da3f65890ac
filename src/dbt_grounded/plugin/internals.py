"""The parts of dbt that we use beyond its public interface, and how we wrap them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from importlib.metadata import version
from inspect import signature
from pkgutil import resolve_name
from typing import Any, NamedTuple

_TASK = "dbt.task.run:RunTask"
_NEEDED = {
    "dbt.task.base:ConfiguredTask.__init__": ("args", "config", "manifest"),
    f"{_TASK}.run": (),
    "dbt.task.base:ConfiguredTask.compile_manifest": (),
    f"{_TASK}.execute_with_hooks": ("selected_uids",),
    f"{_TASK}.execute_nodes": (),
    f"{_TASK}.run_queue": (),
    f"{_TASK}.call_runner": ("runner",),
    f"{_TASK}.safe_run_hooks": ("adapter", "hook_type"),
    f"{_TASK}.get_hook_sql": ("adapter", "hook"),
    "dbt.task.run_operation:RunOperationTask.run": (),
    "dbt.task.run:ModelRunner.run": ("compiled_node", "manifest"),
    "dbt.task.run:ModelRunner.do_skip": (),
    "dbt.task.test:TestRunner.run_with_hooks": ("manifest",),
    "dbt.task.test:TestRunner.print_result_line": ("result",),
    "dbt.context.providers:generate_runtime_model_context": ("config", "manifest"),
    "dbt.context.manifest:ManifestContext.to_dict": (),
    "dbt.contracts.graph.manifest:Manifest.write": ("path",),
    "dbt.adapters.base.impl:BaseAdapter.execute": (),
    "dbt.adapters.base.impl:BaseAdapter.execute_macro": ("macro_name",),
    "dbt_common.clients.jinja:BaseMacroGenerator.call_macro": (),
}
"""Each function, with the parameters that follow its first."""


class Probe(NamedTuple):
    version: str
    moved: list[str]
    """What this dbt lacks, or has with other parameters."""
    discovered: bool
    """Whether dbt finds our plugin."""


def probe() -> Probe:
    from dbt.plugins.manager import PluginManager

    discovered = PluginManager.get_prefixed_modules()  # type: ignore[no-untyped-call]
    return Probe(version("dbt-core"), moved(), "dbt_grounded" in discovered)


def moved() -> list[str]:
    return [name for name, parameters in _NEEDED.items() if not _has(name, parameters)]


def wrap(owner: object, name: str, wrapper: Callable[..., Any]) -> None:
    """Send calls of a method through `wrapper`, which is given the original first."""
    original = getattr(owner, name)

    @wraps(original)
    def method(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(owner, name, method)


@contextmanager
def wrapped(owner: object, name: str, wrapper: Callable[..., Any]) -> Iterator[None]:
    """Like `wrap`, but undone afterwards. Use it for classes and objects that outlive the command."""
    own = vars(owner).get(name)
    wrap(owner, name, wrapper)
    try:
        yield
    finally:
        if own is None:
            delattr(owner, name)
        else:
            setattr(owner, name, own)


def _has(name: str, parameters: tuple[str, ...]) -> bool:
    try:
        found = tuple(signature(resolve_name(name)).parameters)
    except (ImportError, AttributeError):
        return False
    return found[1 : len(parameters) + 1] == parameters
