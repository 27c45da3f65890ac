"""Worker processes for the checks. In a thread, a check would hold the GIL and delay the replies."""

import faulthandler
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from typing import Any, TypeVar

from dbt_grounded.answers import verify_data_grounding
from dbt_grounded.answers.server import limits

Result = TypeVar("Result")


class Workers:
    """A pool that starts on first use, and again after one of its processes has died."""

    def __init__(self, count: int, *, low_priority: bool) -> None:
        context = multiprocessing.get_context("spawn")
        self._new_pool = partial(ProcessPoolExecutor, count, context, _start, (low_priority,))
        self._pool = self._new_pool()

    def submit(self, function: Callable[..., Result], *arguments: Any) -> Future[Result]:
        try:
            return self._pool.submit(_with_deadline, function, *arguments)
        except BrokenProcessPool:
            self._pool = self._new_pool()
            return self._pool.submit(_with_deadline, function, *arguments)


def stop_all() -> None:
    for worker in multiprocessing.active_children():
        worker.kill()


def _start(low_priority: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which stops its workers last.
    threading.Thread(target=_exit_with_server, daemon=True).start()
    if low_priority:
        verify_data_grounding("There is 1 row.", [{"id": 1}])  # Warm up before lowering the priority.
        if sys.platform == "win32":
            import psutil

            psutil.Process().nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            os.nice(10)


def _exit_with_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


def _with_deadline(function: Callable[..., Result], *arguments: Any) -> Result:
    # This watchdog does not need the GIL, so it also ends a check that is stuck in C code.
    faulthandler.dump_traceback_later(limits.CHECK_SECONDS, exit=True)
    try:
        return function(*arguments)
    finally:
        faulthandler.cancel_dump_traceback_later()
