"""Hears every statement that Jinja sends to the warehouse, and knows who wrote it."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from dbt.adapters.factory import get_adapter_package_names
from dbt_common.clients.jinja import BaseMacroGenerator

from dbt_grounded.plugin.internals import wrapped

MAY_MOVE_DATA = re.compile(
    r"\b(select|from|table|create|insert|merge|update|alter|rename|copy|unload|export|put|call|exec|execute"
    r"|do|use|set|declare|pivot|unpivot|summarize|pragma|attach)\b|;\s*\S",
    re.IGNORECASE,
)
"""A statement with none of these words, such as COMMIT or VACUUM, is not worth parsing."""

_LOOKS_UP = re.compile(r"(get|list|check)_")


class Listener:
    """Follows the macros of one node, in one thread."""

    def __init__(self) -> None:
        self.macros: dict[str, str] = {}
        """The source of each macro that has run, but for dbt's own."""
        self.materializing = False
        """Until then, a macro that starts has been called by a model's or a hook's own Jinja."""
        self._callers: list[bool] = []
        """For each macro under way, whether what it sends is dbt's own doing."""
        self._fragments: set[str] = set()

    def sending(self, sql: str) -> None:
        """Raise to stop a statement that is not dbt's own."""

    def fetched(self, sql: str, table: Any) -> None:
        """Raise to keep its rows from Jinja. Without a table they are read from a cursor, unseen."""

    def suspect(self, value: object) -> None:
        """Text from the project that dbt's macros may paste into statements of theirs."""
        if isinstance(value, str):
            # One word, such as `merge`, is only a name. White space goes because dbt trims and indents.
            if MAY_MOVE_DATA.search(value) and not re.fullmatch(r"\s*[\w+.-]+\s*", value):
                self._fragments.add("".join(value.split())[:200])
        elif isinstance(value, Mapping | list | tuple):
            for item in value.values() if isinstance(value, Mapping) else value:
                self.suspect(item)

    def _is_dbts(self, sql: str) -> bool:
        if not self._callers or not all(self._callers):
            return False
        packed = "".join(sql.split()) if self._fragments else ""
        return not any(fragment in packed for fragment in self._fragments)


_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def listen(listener: Listener) -> None:
    """Until the enclosing `listening` ends."""
    _listener.set(listener)


@contextmanager
def intercepted(adapter: Any) -> Iterator[None]:
    builtin = frozenset(get_adapter_package_names(adapter.type()))

    def call_macro(call: Callable[..., Any], generator: Any, /, *arguments: Any, **options: Any) -> Any:
        listener, macro = _listener.get(), getattr(generator, "macro", None)
        if not listener or not macro:
            return call(generator, *arguments, **options)
        is_builtin, callers = macro.package_name in builtin, listener._callers
        dbt_started_it = bool(callers) or (
            listener.materializing and macro.name.startswith("materialization_")
        )
        callers.append(is_builtin and dbt_started_it and macro.name != "run_hooks")
        try:
            returned = call(generator, *arguments, **options)
        finally:
            callers.pop()
        if not is_builtin:
            listener.macros[macro.unique_id] = macro.macro_sql
            if callers and all(callers):
                listener.suspect(returned)
        return returned

    with ExitStack() as stack:
        stack.enter_context(wrapped(BaseMacroGenerator, "call_macro", call_macro))
        stack.enter_context(wrapped(adapter, "execute_macro", _execute_macro))
        for name in ("pre_model_hook", "post_model_hook"):
            stack.enter_context(wrapped(adapter, name, _unheard))
        for name, send in _SENDS.items():
            if hasattr(adapter, name):
                stack.enter_context(wrapped(adapter, name, send))
        yield


def _execute_macro(execute: Callable[..., Any], macro_name: str, *arguments: Any, **options: Any) -> Any:
    """The adapter's own look-ups, such as `get_columns_in_relation`, are dbt's whoever asks."""
    listener = _listener.get()
    if not listener or not _LOOKS_UP.match(macro_name):
        return execute(macro_name, *arguments, **options)
    callers, listener._callers = listener._callers, [True]
    try:
        return execute(macro_name, *arguments, **options)
    finally:
        listener._callers = callers


def _unheard(work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with listening(None):
        return work(*arguments, **options)


def _sender(rows_of: Callable[[Any], Any] | None) -> Callable[..., Any]:
    def send(original: Callable[..., Any], sql: str, *arguments: Any, **options: Any) -> Any:
        listener = _listener.get()
        if not listener or listener._is_dbts(str(sql)):
            return original(sql, *arguments, **options)
        listener.sending(str(sql))
        reply = _unheard(original, sql, *arguments, **options)  # One of these methods may call another.
        if rows_of:
            listener.fetched(str(sql), rows_of(reply))
        return reply

    return send


_SENDS = {
    "execute": _sender(lambda reply: reply[1]),
    "add_query": _sender(lambda reply: None),
    "get_column_schema_from_query": _sender(None),
}
