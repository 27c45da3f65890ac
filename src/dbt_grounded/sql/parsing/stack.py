"""Makes room on the call stack for deeply nested SQL, and gives it back afterwards."""

import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

_STACK_BYTES = 128 << 20
_stack_size_lock = threading.Lock()


class _RecursionLimit:
    """All threads share Python's recursion limit, so the last analysis to finish restores it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running = 0
        self._original: int | None = None

    @contextmanager
    def restored(self) -> Iterator[None]:
        with self._lock:
            self._running += 1
        try:
            yield
        finally:
            with self._lock:
                self._running -= 1
                if not self._running and self._original is not None:
                    original, self._original = self._original, None
                    sys.setrecursionlimit(original)

    def raise_to(self, frames: int) -> None:
        """Call this inside `restored`."""
        with self._lock:
            if frames > sys.getrecursionlimit():
                self._original = self._original or sys.getrecursionlimit()
                sys.setrecursionlimit(frames)


recursion_limit = _RecursionLimit()


def on_a_large_stack(job: Callable[[], T]) -> T:
    """The compiled parser recurses in C, where a stack overflow would end the process."""
    with ThreadPoolExecutor(1) as pool:
        with _stack_size_lock:
            usual = threading.stack_size(_STACK_BYTES)
            try:
                future = pool.submit(job)
            finally:
                threading.stack_size(usual)
        return future.result()
