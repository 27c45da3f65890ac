"""Reads the header of a CREATE PROCEDURE, FUNCTION, MACRO, TRIGGER, TASK or EVENT, and finds its body."""

import re
from collections import deque
from itertools import takewhile

from msgspec import Struct

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.parsing.scan import Scanner
from dbt_grounded.sql.parsing.tokens import (
    Tokens,
    TokenTemplate,
    closing,
    is_comma,
    is_string,
    name_end,
    position,
    split,
    top_level,
    word,
    words_at,
)

_KINDS = {"proc": "procedure", "macro": "function", "event": "task"} | {
    kind: kind for kind in ("procedure", "function", "trigger", "task")
}
_MODIFIERS = words(
    "or replace alter temp temporary secure table aggregate constraint private public external"
)
_MODES = words("in out inout variadic @")
_LANGUAGES = ("sql", "plpgsql")
_MYSQL_BODIES = words("select insert update delete replace call")
_ALONE_ON_ITS_LINE = re.compile(r"\n\s*;\s*\n")


class RoutineHeader(Struct, kw_only=True):
    kind: str
    """`procedure`, `function`, `trigger` or `task`."""
    name: Tokens
    is_temporary: bool = False
    parameters: list[str] = []
    outputs: list[str] = []
    """The parameters that the caller reads afterwards."""
    tables: list[str] = []
    """The parameters that are tables."""
    returns: str = ""
    """The first word of the return type, such as `table` or `trigger`."""
    columns: Tokens = []
    """The column names of RETURNS TABLE (...)."""
    table: Tokens = []
    """The table that a trigger is on."""
    row_names: list[str] = []
    """The names that REFERENCING gives to a trigger's rows."""
    function: Tokens = []
    """The function that a Postgres trigger calls in place of a body."""
    source: str = ""
    """The text of a body that is given as a string."""


def read_routine(
    tokens: Tokens, following: deque[Tokens], scanner: Scanner
) -> tuple[RoutineHeader, list[Tokens] | None] | None:
    """Returns None for any other statement. A body with semicolons takes its rest from `following`."""
    grammar = scanner.dialect.grammar
    at = _kind_position(tokens, grammar)
    if at is None:
        return None
    said = set(words_at(tokens, 0, at))
    start = at + (4 if words_at(tokens, at + 1, 2) == ["if", "not"] else 1)
    end = name_end(tokens, start + (words_at(tokens, start, 1) == ["#"]))
    header = RoutineHeader(
        kind=_KINDS[word(tokens[at])], name=tokens[start:end], is_temporary=bool(said & {"temp", "temporary"})
    )
    if not header.name:
        return None
    body = _body_position(tokens, end, header, grammar)
    _read_parameters(tokens[end:body], header)
    if header.kind == "trigger":
        _read_trigger(tokens[end:body], header)
    returned = _read_return_type(tokens[end:body], header)
    if "table" in said or words_at(tokens, body, 2) == ["as", "table"]:
        header.returns = "table"
    first = tokens[body + (words_at(tokens, body, 1)[0] in ("as", "do")) :]
    if first and is_string(first[0]) and grammar not in ("duckdb", "tsql"):
        language = position(tokens, "language", start=end)
        is_sql = language is None or "".join(t.text for t in tokens[language + 1 :][:1]).lower() in _LANGUAGES
        chunks = scanner.string(first[0]) if is_sql else None
        header.source = first[0].text
        return header, chunks
    if not first:
        return header, None
    if grammar == "duckdb" and word(first[0]) == "table":
        first = first[1:]
    chunks = _rest_of_body(first, following, scanner)
    if returned:  # T-SQL's `RETURNS @rows TABLE (...)`
        template = TokenTemplate(returned[0], grammar)
        chunks = [template("DECLARE {}", returned), *chunks, template("SELECT * FROM {}", returned[:2])]
    return header, chunks


def _kind_position(tokens: Tokens, grammar: str) -> int | None:
    first = word(tokens[0])
    if first != "create" and (first, grammar) != ("alter", "tsql"):
        return None
    leading = words_at(tokens, 1, 12)
    at = len(list(takewhile(_MODIFIERS.__contains__, leading[:-1])))
    if leading[at] == "definer":  # MySQL's `DEFINER = user@host`
        at = next((n for n, text in enumerate(leading) if text in (*_KINDS, "view")), at)
    is_routine = leading[at] in _KINDS and (leading[at] != "event" or grammar == "mysql")
    return at + 1 if is_routine and ("table" not in leading[:at] or leading[at] == "function") else None


def _body_position(tokens: Tokens, start: int, header: RoutineHeader, grammar: str) -> int:
    starters = {"as", "begin", "return", "do"}
    if grammar == "mysql" and header.kind == "trigger":
        row = position(tokens, "row", start=start) or len(tokens)
        return row + (3 if words_at(tokens, row + 1, 1)[0] in ("follows", "precedes") else 1)
    if grammar == "mysql" and header.kind == "procedure":
        starters |= _MYSQL_BODIES
    for at in top_level(tokens, start):
        before = words_at(tokens, at - 2, 2)
        is_part_of_header = before[0] == "@" or before[1] in ("execute", "exec", "new", "old")
        if word(tokens[at]) in starters and not is_part_of_header and before[0] not in ("new", "old"):
            return at - 2 if words_at(tokens, at - 1, 2) == [":", "begin"] else at
    return len(tokens)


def _read_parameters(tokens: Tokens, header: RoutineHeader) -> None:
    if words_at(tokens, 0, 1) == ["("]:
        tokens = tokens[1 : closing(tokens, 0)]
    elif words_at(tokens, 0, 1) != ["@"]:
        return
    for parameter in filter(None, split(tokens, is_comma)):
        name = next((token for token in parameter if word(token) not in _MODES), parameter[0]).text.lower()
        header.parameters.append(name)
        if word(parameter[-1]) == "readonly":
            header.tables.append(f"@{name}")
        elif "table" in words_at(parameter, 1, 2):
            header.tables.append(name)
        if position(parameter, "out", "inout", "output") is not None:
            header.outputs.append(name)


def _read_trigger(tokens: Tokens, header: RoutineHeader) -> None:
    on = position(tokens, "on")
    if on is not None and words_at(tokens, on + 1, 1)[0] not in ("database", "all"):
        header.table = tokens[on + 1 : name_end(tokens, on + 1)]
    for at in top_level(tokens):
        if word(tokens[at]) in ("new", "old"):
            header.row_names += [t.text for t in tokens[at + 1 : at + 4] if word(t) not in ("table", "as")][
                :1
            ]
        elif words_at(tokens, at, 2) in (["execute", "function"], ["execute", "procedure"]):
            header.function = tokens[at + 2 : name_end(tokens, at + 2)]


def _read_return_type(tokens: Tokens, header: RoutineHeader) -> Tokens:
    """Returns the definition of a T-SQL function's table variable, if it has one."""
    at = position(tokens, "returns")
    if at is None:
        return []
    if words_at(tokens, at + 1, 1) == ["@"]:
        header.returns = "table"
        return tokens[at + 1 : closing(tokens, at + 4) + 1]
    header.returns = words_at(tokens, at + 1, 1)[0].replace("setof", "table")
    if words_at(tokens, at + 1, 2) == ["table", "("]:
        columns = split(tokens[at + 3 : closing(tokens, at + 2)], is_comma)
        header.columns = [column[0] for column in columns if column]
    return []


def _rest_of_body(first: Tokens, following: deque[Tokens], scanner: Scanner) -> list[Tokens]:
    body, depth = [first], _opened_blocks(first)
    declaring = word(first[0]) == "declare" and not depth
    runs_to_go = not scanner.dialect.needs_semicolons and word(first[0]) != "begin"
    while following and (depth > 0 or declaring or runs_to_go):
        # Hooks are joined to the model's query by a semicolon on its own line, which stands for GO.
        ends_batch = word(following[0][0]) == "go" or _ALONE_ON_ITS_LINE.search(
            scanner.sql, body[-1][-1].end + 1, following[0][0].start
        )
        if ends_batch and not scanner.dialect.needs_semicolons:
            break
        body.append(following.popleft())
        depth += _opened_blocks(body[-1])
        declaring = declaring and position(body[-1], "begin") is None
    return body


def _opened_blocks(tokens: Tokens) -> int:
    """How many more BEGINs and CASEs than ENDs there are."""
    depth = 0
    for at in top_level(tokens):
        before, text, after = words_at(tokens, at - 1, 3)
        if text == "begin":
            depth += after not in ("tran", "transaction", "work", "distributed")
        elif text == "case":
            depth += before != "end"
        elif text == "end" and before != ".":
            is_last = at + 3 >= len(tokens)  # In T-SQL an IF after END is the next statement.
            depth -= not (is_last and after in ("if", "loop", "while", "for", "repeat"))
    return depth
