"""The tools of one conversation. It enforces the budget and records every call."""

from collections.abc import Callable, Iterable
from time import perf_counter
from typing import Any

from dbt_grounded.agents.generate.results import Call
from dbt_grounded.agents.generate.tools.tool import ToolError, ToolSource


class Toolbox:
    def __init__(
        self, sources: Iterable[ToolSource], budget: int, calls: list[Call], show: Callable[[Call], None]
    ) -> None:
        offered = [(tool, source) for source in sources for tool in source.tools]
        self.tools = [tool for tool, _ in offered]
        self.calls = calls
        self._sources = {tool.name: source for tool, source in offered}
        self._budget, self._show = budget, show
        self._opened = perf_counter()

    @property
    def calls_left(self) -> int:
        return self._budget - len(self.calls)

    def call(self, name: str, arguments: dict[str, Any]) -> Call:
        started = perf_counter()
        if self.calls_left <= 0:
            return Call(name, arguments, "No tool calls are left. Answer now.", True, 0, 0)
        try:
            if name not in self._sources:
                raise ToolError(f"There is no tool `{name}`.")
            reply, failed = self._sources[name].call(name, arguments), False
        except ToolError as error:
            reply, failed = str(error), True
        call = Call(name, arguments, reply, failed, started - self._opened, perf_counter() - started)
        self.calls.append(call)
        self._show(call)
        return call
