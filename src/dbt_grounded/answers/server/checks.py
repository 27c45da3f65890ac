"""What runs in a worker process: bytes in, verdicts out."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from dbt_grounded.answers import Verification, verify_data_grounding
from dbt_grounded.answers.limits import LimitError
from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.contract import Check, Refusal, VerifyRequest, time_of
from dbt_grounded.answers.server.replies import MALFORMED, Json, Prompt, Uncheckable, decompress, read_reply
from dbt_grounded.answers.server.spool import Pending, identify
from dbt_grounded.errors import GroundedError
from dbt_grounded.language_model import language_model

Judge = tuple[str | None, str | None]
"""The name and the URL of the language model for what arithmetic leaves."""
_BATCH_SECONDS = 0.5


def verify_request(body: bytes, encoding: str, judge: Judge) -> bytes:
    try:
        request = msgspec.json.decode(decompress(body, encoding, limits.REQUEST_BYTES), type=VerifyRequest)
    except Uncheckable:
        raise Refusal(413, f"The body unpacks to over {limits.REQUEST_BYTES // limits.MIB} MiB.") from None
    except MALFORMED as error:
        raise Refusal(400, f"The body is not a valid request: {error}") from None
    try:
        return msgspec.json.encode(_verify(judge, **msgspec.structs.asdict(request)))
    except GroundedError as error:
        raise Refusal(413 if isinstance(error, LimitError) else 400, str(error)) from None


def check_pending(folder: Path, names: list[str], judge: Judge) -> dict[str, list[Check]]:
    """The trail's entries for each file, for as many as half a second allows."""
    deadline = time.monotonic() + _BATCH_SECONDS
    done = {}
    for name in names:
        done[name] = _check_file(folder / name, judge)
        if time.monotonic() > deadline:
            break
    return done


def _check_file(file: Path, judge: Judge) -> list[Check]:
    check_id, client = identify(file.name)
    entry = partial(Check, id=check_id, at=time_of(check_id), client=client, verdict="unchecked")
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
        if (outcome := _outcome(history, choice, judge))
    ]


def _outcome(history: list[Json], choice: list[Json] | None, judge: Judge) -> Json | None:
    """An entry's own fields, or None for a reply that only calls a tool."""
    if choice is None:
        return {"reason": "incomplete"}
    if not choice:
        return None
    try:
        found = _verify(judge, messages=[*history, *choice])
    except GroundedError as error:
        return {"reason": "too-large" if isinstance(error, LimitError) else "unreadable"}
    if not found.answer:
        return None
    if not found.tables:  # Talk that is not about data is none of the trail's business.
        return {"verdict": "unverifiable", "reason": "no-data"}
    return {"verdict": found.verdict, "verification": found}


def _verify(judge: Judge, **arguments: Any) -> Verification:
    name, url = judge
    return verify_data_grounding(**arguments, model=language_model(name, url) if name else None)
