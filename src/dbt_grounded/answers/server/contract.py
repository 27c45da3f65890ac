"""What the API takes and returns. The OpenAPI document is generated from these types."""

import os
import time
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dbt_grounded.answers import AnswerCheck, Verification

BASE_PATH = "/api/v1/governance/data-verification"
KEY_HEADER = "X-Grounded-Key"
CLIENT_HEADER = "X-Grounded-Client"

Api = Literal["chat-completions", "responses", "messages"]
Outcome = Literal["supported", "contradicted", "unverifiable", "unchecked"]
Reason = Literal["no-data", "overload", "disk", "expired", "too-large", "incomplete", "unreadable", "crashed"]
_Word = Annotated[str, Meta(pattern=r"^[!-~]{1,200}$")]
_Instant = Annotated[datetime, Meta(tz=True)]


class VerifyRequest(Struct, forbid_unknown_fields=True):
    """An `answer` and its `data`, or a conversation that holds both."""

    answer: Annotated[str | None, Meta(description="Default: the last assistant message.")] = None
    data: Annotated[
        Any,
        Meta(description="`{columns, rows}`, records, CSV or Markdown text, or a list of several results."),
    ] = None
    messages: Annotated[
        list[dict[str, Any]] | None, Meta(description="In OpenAI's or Anthropic's format.")
    ] = None
    question: str | None = None
    title: str | None = None
    sql: str | None = None
    checks: Annotated[
        list[AnswerCheck] | None,
        Meta(description="The answer's claims as DuckDB queries over the table `t`."),
    ] = None


class TrailEntry(Struct, frozen=True, kw_only=True):
    """An entry of the audit trail."""

    id: str
    at: _Instant
    client: str
    verdict: Outcome
    reason: Annotated[Reason | None, Meta(description="Why there is no `verification`.")] = None
    replies: Annotated[int, Meta(description="Replies that were shed together share one entry.")] = 1
    api: Api | None = None
    model: str | None = None
    reply_id: Annotated[str | None, Meta(description="The `id` that the provider gave the reply.")] = None
    verification: Verification | None = None


class TrailQuery(Struct, forbid_unknown_fields=True):
    client: _Word | None = None
    verdict: Outcome | None = None
    reply_id: _Word | None = None
    id: _Word | None = None
    since: _Instant | None = None
    until: _Instant | None = None
    before: Annotated[_Word | None, Meta(description="The `next` of the previous page.")] = None
    limit: Annotated[int, Meta(ge=1, le=500)] = 50


class TrailPage(Struct):
    """Entries of the trail, newest first."""

    checks: list[TrailEntry]
    next: str | None


class GatewayStatus(Struct):
    """What this gateway has done since it started."""

    pending: int
    replies: Annotated[dict[str, int], Meta(description="How many replies ended in each verdict.")]
    problems: Annotated[list[str], Meta(description="What keeps checks or alerts waiting now.")]
    unknown_client: Annotated[
        int, Meta(description="How many replies went unchecked because `--check` does not name their client.")
    ]


class Problem(Struct):
    message: str


class Failure(Struct):
    """The body of every error. The OpenAI and Anthropic libraries show its message."""

    error: Problem


class Refusal(Exception):
    """Ends a request with this status and a `Failure`."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status, self.message = status, message


def new_id() -> str:
    """Ids sort by time, and are unique across gateways."""
    return f"{time.time_ns() // 1000:014x}{os.urandom(6).hex()}"


def time_of(check_id: str) -> datetime:
    return datetime.fromtimestamp(int(check_id[:14], 16) / 1e6, UTC)
