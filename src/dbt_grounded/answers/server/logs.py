"""The server's log. It holds no key, no conversation and no row."""

import logging
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from logging.handlers import QueueHandler, QueueListener
from queue import SimpleQueue
from typing import Any

log = logging.getLogger("dbt_grounded.serve")


class _RedactingFormatter(logging.Formatter):
    def formatException(self, ei: Any) -> str:
        """The traceback and the type, without the message, which could quote a header or a cell."""
        kind, _, frames = ei
        return "".join([*traceback.format_tb(frames), kind.__name__])


@contextmanager
def logging_to_stderr() -> Iterator[None]:
    """A thread does the writing, so that a stalled pipe or disk holds up no reply."""
    queue: SimpleQueue[logging.LogRecord] = SimpleQueue()
    handler = QueueHandler(queue)
    handler.setFormatter(_RedactingFormatter("%(asctime)s %(levelname)s %(message)s"))
    listener = QueueListener(queue, logging.StreamHandler())
    log.setLevel(logging.INFO)
    logging.getLogger("urllib3").setLevel(logging.ERROR)  # Its warnings quote the webhook's URL.
    logging.root.addHandler(handler)
    listener.start()
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        listener.stop()
