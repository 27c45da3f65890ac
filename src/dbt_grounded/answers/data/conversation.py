"""The results, the question and the answer in a conversation, in OpenAI's or Anthropic's format."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.find import embedded_tables, find_tables, sql_in
from dbt_grounded.answers.data.table import Table
from dbt_grounded.errors import GroundedError

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "function")
_RESULTS = ("tool_result", "mcp_tool_result", "function_call_output")


class Conversation(Struct):
    tables: list[Table] = []
    question: str = ""
    answer: str = ""
    """Empty unless the assistant had the last word."""


def read_conversation(messages: Sequence[Mapping[str, Any]]) -> Conversation:
    if not isinstance(messages, list | tuple) or not all(isinstance(item, Mapping) for item in messages):
        raise GroundedError("`messages` must be a list of objects, each with a `role` and its `content`.")
    found = Conversation()
    queries: dict[str, str | None] = {}
    written_sql = None
    for message in messages:
        texts: list[str] = []
        parts = list(_parts(message))
        for part in parts:
            call = str(
                part.get("tool_use_id") or part.get("tool_call_id") or part.get("call_id") or part.get("id")
            )
            if part.get("type") in _CALLS:
                function = part["function"] if isinstance(part.get("function"), Mapping) else part
                queries[call] = sql_in(function.get("input") or function.get("arguments"))
            elif part.get("type") in _RESULTS and not part.get("is_error"):
                texts.clear()  # What was said before a result is not an answer to it.
                found.tables += _with_sql(_result(part), queries.get(call) or written_sql)
            elif isinstance(part.get("text"), str):
                texts.append(part["text"])
        text = "\n".join(texts)
        if message.get("role") == "assistant":
            # An assistant's own tables are claims, never evidence.
            written_sql = sql_in(text) if "```" in text else None
            found.answer = "" if parts and parts[-1].get("type") in _CALLS else text
        else:
            pasted = embedded_tables(text)
            found.tables += _with_sql(pasted, sql_in(text) if "```" in text else written_sql)
            found.answer = ""
            if message.get("role") == "user" and text and not pasted:
                found.question = text
    found.tables = found.tables[-limits.RESULTS :]
    return found


def _parts(message: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """A message as Anthropic's content blocks."""
    content = message.get("content")
    if message.get("role") in ("tool", "function"):
        yield {**message, "type": "tool_result"}
    elif "role" not in message:
        yield message
    elif isinstance(content, str):
        yield {"text": content}
    for blocks in (
        content if message.get("role") not in ("tool", "function") else None,
        message.get("tool_calls"),
    ):
        if isinstance(blocks, list):
            yield from (block for block in blocks if isinstance(block, Mapping))


def _result(part: Mapping[str, Any]) -> list[Table]:
    content = part.get("content", part.get("output"))
    try:
        return find_tables(content)
    except limits.LimitError:
        raise
    except GroundedError:
        return []  # Tools also return prose and logs.


def _with_sql(tables: list[Table], sql: str | None) -> list[Table]:
    for table in tables:
        table.comes_from(table.sql or sql)
    return tables
