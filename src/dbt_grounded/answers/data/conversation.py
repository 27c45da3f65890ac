"""The results, the question and the answer in a conversation, in OpenAI's or Anthropic's format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.find import embedded_tables, find_tables, sql_in
from dbt_grounded.answers.data.printed import decoded
from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.errors import GroundedError

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use", "function_call", "function")
_ERROR = re.compile(
    r"[\w .()\[\]]{0,60}(?:error|exception|failed|denied|timed out)(?: [\w .()\[\]'`\"]{0,100})?(?::|\.?$)"
    r"|traceback \(",
    re.IGNORECASE,
)
_RESULTS = ("tool_result", "mcp_tool_result", "function_call_output")


class ChatEvidence(Struct):
    tables: list[ResultTable] = []
    question: str = ""
    answer: str = ""
    """Empty unless the assistant had the last word."""
    query_failed: bool = False
    """Whether SQL was run for the last question, and every run of it ended in an error."""
    earlier_text: list[str] = []
    """All that was said before the answer, with the SQL and the errors."""


def read_conversation(messages: Sequence[Mapping[str, Any]]) -> ChatEvidence:
    if not isinstance(messages, list | tuple) or not all(isinstance(item, Mapping) for item in messages):
        raise GroundedError("`messages` must be a list of objects, each with a `role` and its `content`.")
    found = ChatEvidence()
    queries: dict[str, str | None] = {}
    written_sql = None
    failures: list[bool] = []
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
            elif part.get("type") in _RESULTS:
                texts.clear()  # What was said before a result is not an answer to it.
                sql, content = queries.get(call) or written_sql, part.get("content", part.get("output"))
                has_failed = bool(part.get("is_error")) or _is_error(content)
                tables = [] if has_failed else _with_sql(_result(content), sql)
                found.tables += tables
                if not tables:
                    found.earlier_text += [sql or "", str(content)]
                if sql or tables:
                    failures.append(has_failed)
            elif isinstance(part.get("text"), str):
                texts.append(part["text"])
        text = "\n".join(texts)
        found.earlier_text.append(found.answer)
        if message.get("role") == "assistant":
            # An assistant's own tables are claims, never evidence.
            written_sql = sql_in(text) if "```" in text else None
            found.answer = "" if parts and parts[-1].get("type") in _CALLS else text
        else:
            pasted = embedded_tables(text)
            found.tables += _with_sql(pasted, sql_in(text) if "```" in text else written_sql)
            found.answer = ""
            found.earlier_text.append(text)
            if message.get("role") == "user" and text and not pasted:
                found.question = text
                # A question that follows an error without any result is still answered from nothing.
                failures = failures if not found.tables else []
    found.query_failed = bool(failures) and all(failures)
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


def _is_error(content: object) -> bool:
    """Whether a tool's output reports an error. Only Anthropic's format has a flag for that."""
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], Mapping):
        content = content[0].get("text")
    if isinstance(content, str) and content.lstrip().startswith("{"):
        content = decoded(content.strip())
    if isinstance(content, Mapping):
        has_failed = content.get("status") in ("error", "failed") or content.get("success") is False
        return has_failed or any(content.get(key) for key in ("error", "isError"))
    return isinstance(content, str) and bool(_ERROR.match(content.lstrip()[:200]))


def _result(content: object) -> list[ResultTable]:
    try:
        return find_tables(content)
    except limits.LimitError:
        raise
    except GroundedError:
        return []  # Tools also return prose and logs.


def _with_sql(tables: list[ResultTable], sql: str | None) -> list[ResultTable]:
    for table in tables:
        table.comes_from(table.sql or sql)
    return tables
