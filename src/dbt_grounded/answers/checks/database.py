"""Run untrusted queries in a child process, which can be stopped whatever a query is doing."""

import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.errors import GroundedError, MissingExtraError

_START_SECONDS = 120
_MOST_IDLE_WORKERS = 4


class CheckError(Exception):
    """A check proves nothing, for the reason given."""

    def __init__(self, reason: str, for_model: str | None = None) -> None:
        super().__init__(reason)
        self.for_model = for_model or reason
        """The reason without any value from the rows."""


class _Worker:
    def __init__(self) -> None:
        script = Path(__file__).with_name("worker.py")
        self.owner = os.getpid()
        self.process = subprocess.Popen(
            [sys.executable, "-P", script, str(limits.QUERY_MEMORY_BYTES)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )

    def call(self, method: str, argument: object, seconds: float) -> Any:
        assert self.process.stdin and self.process.stdout
        request = json.dumps([method, argument], ensure_ascii=False)
        timer = threading.Timer(seconds, self.process.kill)
        timer.start()
        line = b""
        try:
            with suppress(OSError):
                self.process.stdin.write(request.encode(errors="replace") + b"\n")
                self.process.stdin.flush()
                line = self.process.stdout.readline()
        finally:
            timer.cancel()
            if not line.endswith(b"\n"):
                self.stop()
        if not line.endswith(b"\n"):
            raise CheckError("The query was stopped at the limit of time or memory.")
        reply = json.loads(line)
        if "error" not in reply:
            return reply["value"]
        message = " ".join(reply["error"].partition("\nLINE ")[0].split())[:400]
        kind = message.partition(":")[0]
        # An error at run time, such as a failed cast, quotes the cell that caused it.
        is_static = kind in ("Binder Error", "Catalog Error", "Parser Error")
        raise CheckError(message, message if is_static else f"The query failed while it ran: {kind}.")

    def stop(self) -> None:
        self.process.kill()
        with suppress(OSError, ValueError):
            self.process.communicate()


_idle: list[_Worker] = []
"""Starting a worker takes longer than checking an answer, so they are reused."""


@atexit.register
def _stop_idle_workers() -> None:
    for worker in _idle:
        if worker.owner == os.getpid():
            worker.stop()


def _take_worker() -> _Worker:
    with suppress(IndexError):
        while True:
            worker = _idle.pop()
            if worker.owner == os.getpid() and worker.process.poll() is None:
                return worker
    return _Worker()


class ResultDatabase:
    """The results as DuckDB tables, with no access to files, the network or extensions."""

    def __init__(self, tables: Mapping[str, ResultTable]) -> None:
        if not find_spec("duckdb"):
            raise MissingExtraError("checks")
        self.tables = tables
        self._worker: _Worker | None = None
        self._seconds_left = float(limits.ALL_QUERIES_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if worker := self._worker:
            with suppress(CheckError):
                worker.call("load", {}, limits.QUERY_SECONDS)
            if len(_idle) < _MOST_IDLE_WORKERS:
                _idle.append(worker)
            else:
                worker.stop()

    def call(self, method: str, argument: object) -> Any:
        """Call a method of the worker's `QueryRunner`."""
        if self._seconds_left <= 0:
            raise CheckError(f"The queries have used up their {limits.ALL_QUERIES_SECONDS} seconds.")
        worker = self._loaded_worker()
        started = time.monotonic()
        try:
            return worker.call(method, argument, limits.QUERY_SECONDS)
        finally:
            self._seconds_left -= time.monotonic() - started
            if worker.process.poll() is not None:
                self._worker = None

    def _loaded_worker(self) -> _Worker:
        if self._worker is None:
            self._worker = _take_worker()
            tables = {
                name: [(key, column.type, column.typed_values) for key, column in table.sql_columns.items()]
                or [("value", "DOUBLE", [])]
                for name, table in self.tables.items()
            }
            try:
                self._worker.call("load", tables, _START_SECONDS)
            except CheckError as error:
                raise GroundedError(f"The result cannot be loaded into DuckDB. {error.for_model}") from error
        return self._worker
