"""The functions that run in a worker process. They take request bodies and return verdicts."""

import threading
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from dbt_grounded.answers import Verification, verify_data_grounding
from dbt_grounded.answers.limits import LimitError
from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.contract import Refusal, TrailEntry, VerifyRequest, time_of
from dbt_grounded.answers.server.replies import MALFORMED, Json, Prompt, Uncheckable, decompress, read_reply
from dbt_grounded.answers.server.spool import Pending, identify
from dbt_grounded.errors import GroundedError
from dbt_grounded.language_model import language_model

if TYPE_CHECKING:
    from pydantic_ai.models import Model

ModelChoice = tuple[str | None, str | None]
"""The name and the URL of the language model, if there is one."""
_BATCH_SECONDS = 0.5
_MODEL_BATCH_SECONDS = 10
_MODEL_THREADS = 16
_threads = ThreadPoolExecutor(_MODEL_THREADS)


def verify_request(body: bytes, encoding: str, model: ModelChoice) -> bytes:
    try:
        request = msgspec.json.decode(decompress(body, encoding, limits.REQUEST_BYTES), type=VerifyRequest)
    except Uncheckable:
        raise Refusal(413, f"The body unpacks to over {limits.REQUEST_BYTES // limits.MIB} MiB.") from None
    except MALFORMED as error:
        raise Refusal(400, f"The body is not a valid request: {error}") from None
    try:
        return msgspec.json.encode(_verify(model, **msgspec.structs.asdict(request)))
    except GroundedError as error:
        raise Refusal(413 if isinstance(error, LimitError) else 400, str(error)) from None


def check_pending(folder: Path, names: list[str], model: ModelChoice) -> dict[str, list[TrailEntry]]:
    """The trail's entries for the first files, as many as can be started within the time for a batch."""
    # With a model, a check mostly waits for the network, so several run at once.
    threads, seconds = (_MODEL_THREADS, _MODEL_BATCH_SECONDS) if model[0] else (1, _BATCH_SECONDS)
    deadline = time.monotonic() + seconds
    waiting = deque(names)
    done = {}

    def work() -> None:
        while time.monotonic() < deadline:
            try:
                name = waiting.popleft()
            except IndexError:
                return
            done[name] = _check_file(folder / name, model)

    futures = [_threads.submit(work) for _ in range(threads)]
    wait(futures)
    for future in futures:
        future.result()
    return done


def _check_file(file: Path, model: ModelChoice) -> list[TrailEntry]:
    check_id, client = identify(file.name)
    entry = partial(TrailEntry, id=check_id, at=time_of(check_id), client=client, verdict="unchecked")
    try:
        pending = msgspec.msgpack.decode(file.read_bytes(), type=Pending)
        history = msgspec.json.decode(pending.prompt, type=Prompt).conversation()
        reply = read_reply(pending.api, decompress(pending.reply, pending.reply_encoding))
    except Uncheckable as error:
        return [entry(reason=error.reason)]
    except (OSError, *MALFORMED):
        return [entry(reason="unreadable")]
    entry = partial(entry, api=pending.api, model=reply.model, reply_id=reply.id)
    return [
        entry(id=f"{check_id}-{index}" if index else check_id, **outcome)
        for index, choice in enumerate(reply.choices)
        if (outcome := _outcome(history, choice, model))
    ]


def _outcome(history: list[Json], choice: list[Json] | None, model: ModelChoice) -> Json | None:
    """An entry's own fields, or None for a reply that only calls a tool."""
    if choice is None:
        return {"reason": "incomplete"}
    if not choice:
        return None
    try:
        found = _verify(model, messages=[*history, *choice])
    except GroundedError as error:
        return {"reason": "too-large" if isinstance(error, LimitError) else "unreadable"}
    if not found.answer:
        return None
    if not found.tables and not found.claims:  # The trail keeps no conversation that is not about data.
        return {"verdict": "unverifiable", "reason": "no-data"}
    return {"verdict": found.verdict, "verification": found}


def _verify(model: ModelChoice, **arguments: Any) -> Verification:
    return verify_data_grounding(**arguments, model=_model_for_thread(model, threading.get_ident()))


@cache
def _model_for_thread(model: ModelChoice, _thread: int) -> "Model | None":
    """A model's connections belong to one event loop, and each thread has its own."""
    name, url = model
    return language_model(name, url) if name else None
