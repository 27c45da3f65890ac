"""Intercepts each statement that Jinja sends through the adapter, and tells dbt's own from the project's."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

from dbt_common.clients.jinja import BaseMacroGenerator

from dbt_grounded.plugin.internals import wrapped
from dbt_grounded.plugin.materializations import macro_authors
from dbt_grounded.sql.classification import may_move_data

_LOOKS_UP = re.compile(r"(get|list|check)_")


class Listener:
    """Is told of the statements that one node sends, in one thread."""

    def __init__(self) -> None:
        self.macros: dict[str, str] = {}
        """The source of each macro that has run, except dbt's own."""
        self.materializing = False
        """False while the node compiles, when every macro call comes from the project's own Jinja."""
        self._callers: list[bool] = []
        """The macro call stack: for each macro, whether it is dbt's own and dbt called it."""
        self._fragments: set[str] = set()

    def sending(self, sql: str) -> None:
        """Raise to stop a statement that is not dbt's own."""

    def fetched(self, sql: str, table: Any) -> Any:
        """The table to hand to Jinja. There is none when Jinja gets a cursor and reads the rows itself."""
        return table

    def suspect(self, value: object) -> None:
        """Note text from the project. A statement of dbt's that contains it is checked like the project's."""
        if isinstance(value, str):
            # One word, such as `merge`, is only a name. White space is dropped because dbt reindents.
            if may_move_data(value) and not re.fullmatch(r"\s*[\w+.-]+\s*", value):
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
    """Replace the listener until the enclosing `listening` ends."""
    _listener.set(listener)


@contextmanager
def intercepted(adapter: Any) -> Iterator[None]:
    authors = macro_authors(adapter.get_macro_resolver(), adapter.type())

    def call_macro(call: Callable[..., Any], generator: Any, /, *arguments: Any, **options: Any) -> Any:
        listener, macro = _listener.get(), getattr(generator, "macro", None)
        if not listener or not macro:
            return call(generator, *arguments, **options)
        is_builtin, callers = authors.is_dbts(macro), listener._callers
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
            stack.enter_context(wrapped(adapter, name, _without_listener))
        for name, send in _SENDS.items():
            if hasattr(adapter, name):
                stack.enter_context(wrapped(adapter, name, send))
        yield


def _execute_macro(execute: Callable[..., Any], macro_name: str, *arguments: Any, **options: Any) -> Any:
    """The adapter's own look-ups, such as `get_columns_in_relation`, count as dbt's whoever calls them."""
    listener = _listener.get()
    if not listener or not _LOOKS_UP.match(macro_name):
        return execute(macro_name, *arguments, **options)
    callers, listener._callers = listener._callers, [True]
    try:
        return execute(macro_name, *arguments, **options)
    finally:
        listener._callers = callers


def _without_listener(work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    with listening(None):
        return work(*arguments, **options)


def _execute(original: Callable[..., Any], sql: str, *arguments: Any, **options: Any) -> Any:
    listener, (response, table) = _send(original, sql, arguments, options)
    return response, listener.fetched(str(sql), table) if listener else table


def _add_query(original: Callable[..., Any], sql: str, *arguments: Any, **options: Any) -> Any:
    listener, reply = _send(original, sql, arguments, options)
    if listener:
        listener.fetched(str(sql), None)
    return reply


def _describe(original: Callable[..., Any], sql: str, *arguments: Any, **options: Any) -> Any:
    return _send(original, sql, arguments, options)[1]


def _copy_table(original: Callable[..., Any], source: Any, destination: Any, materialization: str) -> Any:
    """BigQuery copies through its API. The copy is checked as the SQL that would do the same."""
    listener = _listener.get()
    if listener and not listener._is_dbts(""):
        for table in source if isinstance(source, list) else [source]:
            listener.sending(f"create table {destination} as select * from {table}")
    return original(source, destination, materialization)


def _send(
    original: Callable[..., Any], sql: str, arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[Listener | None, Any]:
    """The listener that was told of the statement, if any, and the adapter's reply."""
    listener = _listener.get()
    if not listener or listener._is_dbts(str(sql)):
        return None, original(sql, *arguments, **options)
    listener.sending(str(sql))
    # One of these methods may call another.
    return listener, _without_listener(original, sql, *arguments, **options)


_SENDS: dict[str, Callable[..., Any]] = {
    "execute": _execute,
    "add_query": _add_query,
    "get_column_schema_from_query": _describe,
    "copy_table": _copy_table,
}
