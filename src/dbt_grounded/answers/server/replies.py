"""The providers' wire formats: a request and its reply become conversations that end in an answer."""

import re
from collections import defaultdict
from io import BytesIO
from typing import Any

import msgspec
import urllib3
from msgspec import Raw, Struct

from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.contract import Api, Reason

Json = dict[str, Any]
_NULL = Raw(b"null")
_ENDINGS: dict[str, Api] = {
    "/chat/completions": "chat-completions",
    "/responses": "responses",
    "/messages": "messages",
}
MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError, urllib3.exceptions.HTTPError)


class Uncheckable(Exception):
    def __init__(self, reason: Reason) -> None:
        self.reason = reason


class Prompt(Struct):
    """All that is kept of a request. Other fields can hold credentials, such as an MCP server's token."""

    messages: Raw = _NULL
    system: Raw = _NULL
    input: Raw = _NULL
    instructions: Raw = _NULL

    def conversation(self) -> list[Json]:
        messages, system, items, instructions = map(msgspec.json.decode, msgspec.structs.astuple(self))
        turns = [{"role": "user", "content": items}] if isinstance(items, str) else items or messages or []
        return [{"role": "system", "content": system or instructions or ""}, *turns]


class Reply(Struct):
    id: str | None
    model: str | None
    choices: list[list[Json] | None]
    """The messages of each choice, or None for one that was cut short, perhaps inside a number."""


def api_of(path: str) -> Api | None:
    if "/threads/" in path:  # OpenAI's Assistants store messages here, and give no answer.
        return None
    return next((api for ending, api in _ENDINGS.items() if path.rstrip("/").endswith(ending)), None)


def decompress(body: bytes, encoding: str, limit: int = limits.CHECKED_BYTES) -> bytes:
    if encoding:
        headers = {"Content-Encoding": encoding}
        body = urllib3.HTTPResponse(BytesIO(body), headers, preload_content=False).read(limit + 1)
    if len(body) > limit:
        raise Uncheckable("too-large")
    return body.removeprefix(b"\xef\xbb\xbf")


def read_reply(api: Api, body: bytes) -> Reply:
    join, choices = {
        "chat-completions": (_join_chat, _chat_choices),
        "responses": (_join_response, _response_choices),
        "messages": (_join_message, _message_choices),
    }[api]
    whole = msgspec.json.decode(body) if body.lstrip().startswith(b"{") else join(_events(body))
    return Reply(_label(whole.get("id")), _label(whole.get("model")), choices(whole))


def _label(value: object) -> str | None:
    return value[:200] if isinstance(value, str) and value.isprintable() else None


def _events(stream: bytes) -> list[Json]:
    """The data of each server-sent event that arrived whole."""
    events = b"".join(line + b"\n" for line in stream.splitlines()).split(b"\n\n")[:-1]
    data = (b"\n".join(re.findall(rb"(?m)^data: ?(.*)", event)) for event in events)
    found = [msgspec.json.decode(text) for text in data if text.strip() not in (b"", b"[DONE]")]
    if not found:
        raise Uncheckable("unreadable")
    return found


def _join_chat(events: list[Json]) -> Json:
    texts: defaultdict[int, list[str]] = defaultdict(list)
    endings, calls = {}, {}
    for choice in (choice for event in events for choice in event.get("choices") or ()):
        index, delta = choice.get("index", 0), choice.get("delta") or {}
        texts[index].append(delta.get("content") or "")
        if delta.get("tool_calls"):
            calls[index] = delta["tool_calls"]
        if choice.get("finish_reason"):
            endings[index] = choice["finish_reason"]
    choices = [
        {
            "finish_reason": endings.get(index, "length"),
            "message": {"content": "".join(text), "tool_calls": calls.get(index)},
        }
        for index, text in sorted(texts.items())
    ]
    return next((event for event in events if event.get("id")), {}) | {"choices": choices}


def _chat_choices(whole: Json) -> list[list[Json] | None]:
    def messages(choice: Json) -> list[Json] | None:
        if choice.get("finish_reason") in ("length", "content_filter"):
            return None
        return [] if choice["message"].get("tool_calls") else [choice["message"] | {"role": "assistant"}]

    return list(map(messages, whole["choices"])) or [None]


def _join_response(events: list[Json]) -> Json:
    """The last event repeats the whole response."""
    return next(
        (event["response"] for event in reversed(events) if "response" in event), {"status": "failed"}
    )


def _response_choices(whole: Json) -> list[list[Json] | None]:
    return [whole["output"] if whole.get("status", "completed") == "completed" else None]


def _join_message(events: list[Json]) -> Json:
    whole: Json = {}
    blocks: dict[int, Json] = {}
    deltas: defaultdict[int, list[Json]] = defaultdict(list)
    for event in events:
        match event.get("type"):
            case "message_start":
                whole |= event["message"]
            case "message_delta":
                whole |= event["delta"]
            case "content_block_start":
                blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                deltas[event["index"]].append(event["delta"])
    for index, block in blocks.items():
        if block["type"] == "text":
            block["text"] += "".join(delta.get("text", "") for delta in deltas[index])
        elif arguments := "".join(delta.get("partial_json", "") for delta in deltas[index]):
            block["input"] = arguments
    return whole | {"content": list(blocks.values()), "stop_reason": whole.get("stop_reason") or "max_tokens"}


def _message_choices(whole: Json) -> list[list[Json] | None]:
    cut_short = whole.get("stop_reason") in ("max_tokens", "model_context_window_exceeded", "refusal")
    return [None if cut_short else [{"role": "assistant", "content": whole["content"]}]]
