"""Sends independent requests at the same time."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")

_WORKERS = 12


def batches(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def halves(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """A single item stays as it is."""
    return batches(items, (len(items) + 1) // 2)


def in_background(task: Callable[[], Value]) -> Future[Value]:
    """Unlike a thread pool's workers, a daemon thread does not keep an interrupted process alive."""
    future: Future[Value] = Future()
    Thread(target=_complete, args=([(future, task)],), name="dbt-grounded-request", daemon=True).start()
    return future


def in_parallel(tasks: Iterable[Callable[[], Value]]) -> list[Value]:
    """The results in order. If tasks fail, the first one's exception is raised."""
    work = [(Future[Value](), task) for task in tasks]
    shared = iter(work)
    for _ in range(min(len(work), _WORKERS) - 1):
        in_background(lambda: _complete(shared))
    _complete(shared)
    for future, _task in work:
        future.exception()  # Nothing may still be running when the caller goes on.
    return [future.result() for future, _task in work]


def _complete(work: Iterable[tuple[Future[Value], Callable[[], Value]]]) -> None:
    for future, task in work:
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)
