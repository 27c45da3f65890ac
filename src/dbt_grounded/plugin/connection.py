"""A warehouse connection for the gate's own queries."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from dbt_grounded.plugin.intercept.adapter import listening

Result = TypeVar("Result")


class SideConnection:
    """dbt gives each thread its own connection, so work in this thread cannot end a node's transaction."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._thread = ThreadPoolExecutor(1, "dbt-grounded")

    def run(self, work: Callable[[], Result]) -> Result:
        """The connection opens if the work sends a query, and is released afterwards with all its locks."""

        def connected() -> Result:
            with listening(None), self._adapter.connection_named("dbt-grounded"):
                return work()

        return self._thread.submit(copy_context().run, connected).result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
