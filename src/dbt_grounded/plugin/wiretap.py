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
            # dbt trims and indents, and a stretch is enough to know it by.
            if MAY_MOVE_DATA.search(value):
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
def tapped(adapter: Any) -> Iterator[None]:
    builtin = frozenset(get_adapter_package_names(adapter.type()))

    def call_macro(call: Callable[..., Any], generator: Any, /, *arguments: Any, **options: Any) -> Any:
        listener, macro = _listener.get(), getattr(generator, "macro", None)
        if not listener or not macro:
            return call(generator, *arguments, **options)
        is_builtin, callers = macro.package_name in builtin, listener._callers
        # Any other first macro was called by a model's or a hook's own Jinja.
        dbt_started_it = bool(callers) or macro.name.startswith("materialization_")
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


def _sender(rows_of: Callable[[Any], Any] | None) -> Callable[..., Any]:
    def send(original: Callable[..., Any], sql: str, *arguments: Any, **options: Any) -> Any:
        listener = _listener.get()
        if not listener or listener._is_dbts(str(sql)):
            return original(sql, *arguments, **options)
        listener.sending(str(sql))
        with listening(None):  # One of these methods may call another.
            reply = original(sql, *arguments, **options)
        if rows_of:
            listener.fetched(str(sql), rows_of(reply))
        return reply

    return send


_SENDS = {
    "execute": _sender(lambda reply: reply[1]),
    "add_query": _sender(lambda reply: None),
    "get_column_schema_from_query": _sender(None),
}
