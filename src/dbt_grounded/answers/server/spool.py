"""The queue of pending checks. Each is a private file on the gateway's own disk.

They stay out of the trail's database, whose logs and backups would keep whole conversations, and which may
be down. A file is named `ID.CLIENT.pending`, so that even one that cannot be read can be accounted for.
"""

import os
import shutil
import threading
from collections import Counter
from contextlib import suppress
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

import filelock
import msgspec
from msgspec import Struct

from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.contract import Api, Reason, new_id
from dbt_grounded.answers.server.replies import MALFORMED, Prompt, Uncheckable, decompress
from dbt_grounded.errors import SettingsError


class Exchange(Struct):
    """The two bodies as they crossed the gateway."""

    client: str
    api: Api
    request: bytes
    request_encoding: str
    reply: bytes
    reply_encoding: str

    @property
    def size(self) -> int:
        return len(self.request) + len(self.reply)


class Pending(Struct):
    """A file's content, as MessagePack."""

    version: Literal[1]
    api: Api
    prompt: bytes
    reply: bytes
    reply_encoding: str


def identify(name: str) -> tuple[str, str]:
    """The id and the client in a file's name."""
    check_id, _, client = name.removesuffix(".pending").partition(".")
    return check_id, client


class Spool:
    def __init__(self, state_dir: Path, capacity: int) -> None:
        self.folder = state_dir / "pending"
        self.folder.mkdir(exist_ok=True)
        self.folder.chmod(0o700)
        self._owner = filelock.FileLock(state_dir / "lock")
        try:
            self._owner.acquire(blocking=False)
        except filelock.Timeout:
            raise SettingsError(f"Another gateway uses {state_dir}. Give each its own --state-dir.") from None
        files = sorted(self.folder.glob("[0-9a-f]" * len(new_id()) + ".*.pending"))
        self._sizes = {file.name: file.stat().st_size for file in files}
        self._disk_bytes = sum(self._sizes.values())
        self._capacity = capacity
        self._unwritten = self._unwritten_bytes = 0
        self._shed: Counter[tuple[str, Reason]] = Counter()
        self._lock = threading.Lock()  # Never held across I/O: the event loop takes it.
        self._queue: SimpleQueue[tuple[str, Exchange] | None] = SimpleQueue()
        self.arrived = threading.Event()
        self._writer = threading.Thread(target=self._write_all, daemon=True)
        self._writer.start()

    def __len__(self) -> int:
        return len(self._sizes) + self._unwritten

    def offer(self, exchange: Exchange) -> None:
        """Returns at once, whatever the state of the disk."""
        with self._lock:
            if (
                len(self) >= self._capacity
                or self._unwritten_bytes + exchange.size > limits.UNWRITTEN_BYTES
                or self._disk_bytes + exchange.size > limits.PENDING_BYTES
            ):
                self._shed[exchange.client, "overload"] += 1
                return
            self._unwritten += 1
            self._unwritten_bytes += exchange.size
        self._queue.put((new_id(), exchange))

    def shed(self, client: str, reason: Reason) -> None:
        with self._lock:
            self._shed[client, reason] += 1

    def take_shed(self) -> Counter[tuple[str, Reason]]:
        with self._lock:
            taken, self._shed = self._shed, Counter()
        return taken

    def oldest(self, count: int) -> list[str]:
        with self._lock:
            return list(islice(self._sizes, count))

    def remove(self, name: str, reason: Reason | None = None) -> None:
        """Delete a file. With a `reason`, its reply is counted as shed."""
        (self.folder / name).unlink(missing_ok=True)
        with self._lock:
            self._disk_bytes -= self._sizes.pop(name)
        if reason:
            self.shed(identify(name)[1], reason)

    def flush(self, seconds: float) -> None:
        """Finish writing the queued exchanges, and stop."""
        self._queue.put(None)
        self._writer.join(seconds)

    def _write_all(self) -> None:
        for check_id, exchange in iter(self._queue.get, None):
            try:
                self._write(f"{check_id}.{exchange.client}.pending", _content(exchange))
            except Uncheckable as error:
                self.shed(exchange.client, error.reason)
            except OSError:
                self.shed(exchange.client, "disk")
            except MALFORMED:
                self.shed(exchange.client, "unreadable")
            with self._lock:
                self._unwritten -= 1
                self._unwritten_bytes -= exchange.size
            self.arrived.set()

    def _write(self, name: str, content: bytes) -> None:
        if shutil.disk_usage(self.folder).free - len(content) < limits.FREE_DISK_BYTES:
            raise Uncheckable("disk")
        # No temporary file is needed. A file is queued only when whole, and a partial one is `unreadable`.
        target = self.folder / name
        try:
            with open(target, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(content)
        except OSError:
            with suppress(OSError):
                target.unlink()
            raise
        with self._lock:
            self._sizes[target.name] = len(content)
            self._disk_bytes += len(content)


def _content(exchange: Exchange) -> bytes:
    prompt = msgspec.json.decode(decompress(exchange.request, exchange.request_encoding), type=Prompt)
    pending = Pending(1, exchange.api, msgspec.json.encode(prompt), exchange.reply, exchange.reply_encoding)
    return msgspec.msgpack.encode(pending)
