"""The tools of one conversation: only the eight, within a budget, and every call on record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NamedTuple, Protocol

from dbt_grounded.agents.generate.results import Call
from dbt_grounded.catalog.catalog import Catalog

READ_TOOLS = (
    "search",
    "get_entities",
    "list_schema_fields",
    "get_lineage",
    "get_lineage_paths_between",
    "get_dataset_queries",
    "search_documents",
    "grep_documents",
)


class Tool(NamedTuple):
    name: str
    description: str
    parameters: dict[str, Any]


class ToolError(Exception):
    """The language model is told, and may try something else."""


class Source(Protocol):
    tools: list[Tool]

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The reply, as JSON."""


@contextmanager
def open_source(catalog: Catalog) -> Iterator[Source]:
    if catalog.remote:
        from dbt_grounded.agents.generate.tools.server import start_server

        with start_server(catalog.source.server) as server:
            yield server
    else:
        from dbt_grounded.agents.generate.tools.file import FileTools

        yield FileTools(catalog)


class Toolbox:
    def __init__(self, source: Source, budget: int, calls: list[Call], show: Callable[[Call], None]) -> None:
        self.tools = [tool for tool in source.tools if tool.name in READ_TOOLS]
        self.calls = calls
        self._source, self._budget, self._show = source, budget, show
        self._opened = perf_counter()

    @property
    def calls_left(self) -> int:
        return self._budget - len(self.calls)

    def call(self, name: str, arguments: dict[str, Any]) -> Call:
        started = perf_counter()
        if self.calls_left <= 0:
            return Call(name, arguments, "No tool calls are left. Answer now.", True, 0, 0)
        try:
            if name not in (tool.name for tool in self.tools):
                raise ToolError(f"There is no tool `{name}`.")
            reply, failed = self._source.call(name, arguments), False
        except ToolError as error:
            reply, failed = str(error), True
        call = Call(name, arguments, reply, failed, started - self._opened, perf_counter() - started)
        self.calls.append(call)
        self._show(call)
        return call
