"""Turns a script into a flat list of steps. Every branch and every loop counts as running once.

sqlglot parses plain statements only, so control flow, variables and cursors are read here, from tokens.
"""

from collections import deque
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from sqlglot.tokenizer_core import Token

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.errors import UnreadableError
from dbt_grounded.sql.parsing.batches import unseparated
from dbt_grounded.sql.parsing.long_queries import in_parts
from dbt_grounded.sql.parsing.routines import RoutineHeader, read_routine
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

MAX_QUERY_TOKENS = 1_000_000
"""A token takes about 300 bytes, and up to 900 while its tree is in memory too."""

QUERY_WORDS = ("select", "with", "from", "(", "values", "pivot", "unpivot")

_BLOCK_WORDS = words("begin else then try catch loop repeat atomic")
_LOOPS = words("loop repeat while for foreach")
_CONDITIONS = words("if elseif elsif while until when case")
_STARTS_BODY = words("begin declare return insert update delete merge create call with select table < <<")
_DECLARE_SECTIONS = ("snowflake", "postgres", "redshift")
_HANDLER_BODIES = words("begin set insert update delete select call resignal signal rollback")

Role = Literal[
    "statement",
    "ctes",  # The first part of a long WITH. Its CTEs belong to the next step.
    "loop",  # A loop starts here.
    "condition",  # An expression that only decides what runs next.
    "assign",  # The variables get the value of an expression.
    "into",  # The variables get the columns of a query or a cursor, in order.
    "record",  # The variable stands for the rows of a query or a cursor.
    "return",  # The routine returns an expression, or the rows of a query or a cursor.
]


class Step(Struct):
    tokens: Tokens
    """A statement. An expression is given as `SELECT (expression)`."""
    role: Role = "statement"
    names: list[str] = []
    declares: bool = False
    """The names are new variables, which end with the script or the routine."""
    cursor: str = ""
    """The cursor or result set that is read, in place of a statement."""
    is_expression: bool = False


class Routine(Struct):
    header: RoutineHeader
    body: "list[Step | Routine] | None"
    """None if there is no body, or it is not SQL."""
    words: set[str]
    """The words of the body."""


Steps = list[Step | Routine]


def script_steps(scanner: Scanner) -> Steps:
    return _Splitter(scanner, in_routine=False).read(scanner.script())


class _Splitter:
    def __init__(self, scanner: Scanner, in_routine: bool) -> None:
        self._scanner, self._grammar = scanner, scanner.dialect.grammar
        self._in_routine = in_routine
        self._in_block = False
        self._declaring = False
        """Between DECLARE and BEGIN, where each statement declares a variable."""
        self._result_sets: set[str] = set()
        self._steps: Steps = []

    def read(self, chunks: Iterable[Tokens]) -> Steps:
        if not self._scanner.dialect.needs_semicolons:
            chunks = (piece for chunk in chunks for piece in unseparated(chunk))
        waiting = deque(filter(None, chunks))
        while waiting:
            tokens = waiting.popleft()
            while tokens:
                tokens = self._take(tokens, waiting)
        return self._steps

    def _take(self, tokens: Tokens, waiting: deque[Tokens]) -> Tokens:
        """Adds the step that the tokens start with, and returns the tokens after it."""
        first = word(tokens[0])
        if first in QUERY_WORDS and not (self._in_routine or self._in_block):
            self._statement(tokens)
            return []
        second = words_at(tokens, 1, 1)[0]
        if first in ("end", "go") and len(tokens) < 4:
            return []
        if first in _LOOPS:
            self._steps.append(Step(tokens[:1], "loop"))
        if first in _BLOCK_WORDS or first in ("end", "go"):
            if first == "begin":
                self._declaring, self._in_block = False, True
            return tokens[1:]
        if second == ":" and words_at(tokens, 2, 1)[0] in ("begin", "loop", "while", "repeat", "for"):
            return tokens[2:]  # A label.
        if first in ("<", "<<"):  # PL/pgSQL's `<<label>>`
            return tokens[5 if first == "<" else 3 :]
        if first == "exception":
            return tokens[position(tokens, "then") or len(tokens) :]
        if first in _CONDITIONS:
            end = _header_end(tokens)
            # `CASE a WHEN b` has two expressions.
            for condition in split(tokens[1:end], lambda token: first == "case" and word(token) == "when"):
                self._expression("condition", condition)
            return tokens[end + 1 :]
        if first in ("for", "foreach"):
            end = _header_end(tokens)
            self._loop(tokens[1:end])
            return tokens[end + 1 :]
        if first == "declare" and words_at(tokens, 2, 1) == ["handler"]:
            return tokens[position(tokens, *_HANDLER_BODIES) or len(tokens) :]
        if found := read_routine(tokens, waiting, self._scanner):
            self._routine(*found)
        elif not (self._variables(tokens) or self._control(tokens) or self._string(tokens)):
            self._statement(tokens)
        return []

    def _statement(self, tokens: Tokens) -> None:
        for part, more_follow in in_parts(tokens, self._scanner.dialect):
            if len(part) > MAX_QUERY_TOKENS:
                raise UnreadableError(f"One query is longer than the limit of {MAX_QUERY_TOKENS:,} tokens")
            self._steps.append(Step(part, "ctes" if more_follow else "statement"))

    def _expression(
        self, role: Role, tokens: Tokens, names: Iterable[Token] = (), declares: bool = False
    ) -> None:
        if tokens and (role != "condition" or "select" in map(word, tokens)):
            select = TokenTemplate(tokens[0], self._grammar)("SELECT ({})", tokens)
            self._steps.append(Step(select, role, _texts(names), declares, is_expression=True))

    def _rows(self, role: Role, source: Tokens, names: list[str], declares: bool = False) -> None:
        """`source` is a query or the name of a cursor."""
        if source:
            is_name = len(source) == 1 or words_at(source, 1, 1) == ["("]
            cursor = (
                source[0].text.lower() if is_name and word(source[0]) not in (*QUERY_WORDS, "execute") else ""
            )
            self._steps.append(Step(source, role, names, declares, cursor))

    def _routine(self, header: RoutineHeader, body: list[Tokens] | None) -> None:
        said = {token.text.lower() for chunk in body or () for token in chunk if not is_string(token)}
        if body and header.kind == "function" and word(body[0][0]) not in _STARTS_BODY:
            body = [TokenTemplate(body[0][0], self._grammar)("RETURN {}", body[0]), *body[1:]]
        steps = None if body is None else _Splitter(self._scanner, in_routine=True).read(body)
        self._steps.append(Routine(header, steps, said))

    def _string(self, tokens: Tokens) -> bool:
        """DO, EXECUTE IMMEDIATE and EXEC run a string. A constant one is analysed in their place."""
        if word(tokens[0]) not in ("do", "execute", "exec"):
            return False
        fillers = ("immediate", "sp_executesql", "language", "plpgsql", "(", ")")
        rest = [token for token in tokens[1:] if word(token) not in fillers]
        if len(rest) != 1 or not is_string(rest[0]) or (chunks := self._scanner.string(rest[0])) is None:
            return False
        self._steps += _Splitter(self._scanner, in_routine=word(tokens[0]) == "do").read(chunks)
        return True

    def _control(self, tokens: Tokens) -> bool:
        first, second = words_at(tokens, 0, 2)
        if first == "assert":
            end = position(tokens, "as", ",") or len(tokens)
            self._expression("condition", tokens[1:end])
        elif first == "perform":
            self._expression("condition", TokenTemplate(tokens[0], self._grammar)("SELECT {}", tokens[1:]))
        elif first in ("exit", "continue"):
            self._expression("condition", tokens[(position(tokens, "when") or len(tokens)) + 1 :])
        elif first != "return":
            return first == "null" and len(tokens) == 1
        elif second == "query":
            self._rows("return", tokens[2:], [])
        elif words_at(tokens, 1, 2) == ["table", "("]:
            self._rows("return", tokens[3:-1], [])
        else:
            self._expression("return", tokens[2 if second == "next" else 1 :])
        return True

    def _loop(self, header: Tokens) -> None:
        """`r IN query`, `r AS query`, `i IN 1 TO 9`, `x IN ARRAY a`, or in Databricks only the query."""
        at = None if words_at(header, 0, 1)[0] in QUERY_WORDS else position(header, "in", "as")
        names = [token for token in header[: at or 0] if not is_comma(token)]
        source = header[0 if at is None else at + 1 :]
        if words_at(source, 0, 1) == ["array"]:
            self._expression("assign", source[1:], names[:1], declares=True)
        elif position(source, "to") is not None or _is_range(source, self._scanner.sql):
            self._expression("assign", TokenTemplate(header[0], self._grammar)("0"), names, declares=True)
        else:
            self._rows("into" if names[1:] else "record", source, _texts(names), declares=True)

    def _variables(self, tokens: Tokens) -> bool:
        """Declarations, assignments and cursors. Returns False for any other statement."""
        first = word(tokens[0])
        cursor = position(tokens[:8], "cursor") if first in ("declare", "set") else None
        if first == "declare" and self._grammar in _DECLARE_SECTIONS:
            self._declaring = self._in_routine or self._grammar == "snowflake"
        is_local = self._declaring or (self._in_block and self._grammar in ("mysql", "databricks"))
        if first == "let" or cursor or (first == "declare" and is_local):
            self._declaration(tokens[1:])
        elif self._declaring and first not in _STARTS_BODY:
            self._declaration(tokens)
        elif first == "open":
            query = position(tokens, "for")
            self._rows("record", tokens[query + 1 :] if query else [], _texts(tokens[1:2]))
        elif first == "fetch":
            into = position(tokens, "into") or len(tokens)
            role: Role = "into" if tokens[into:] else "return"
            self._rows(role, tokens[into - 1 : into], _variable_names(tokens[into + 1 :]))
        elif words_at(tokens, 0, 2) == ["get", "diagnostics"] or first in ("close", "deallocate", "move"):
            pass
        else:
            return self._assignment(tokens) or self._select_into(tokens)
        return True

    def _declaration(self, tokens: Tokens) -> None:
        tokens = tokens[words_at(tokens, 0, 1) == ["@"] :]
        if not tokens:
            return
        kind = position(tokens[:6], "cursor", "resultset", start=1)
        equals = position(
            tokens, *(("for", "is") if kind else ()), ":=", "default", "=", start=(kind or 0) + 1
        )
        value = tokens[equals + 1 :] if equals else []
        if kind:
            self._result_sets.add(tokens[0].text.lower())
        if kind and words_at(tokens, kind + 1, 1) == ["("]:  # A cursor's parameters.
            self._declaration(tokens[kind + 2 : closing(tokens, kind + 1)])
        if kind and value:
            self._rows("record", value, _texts(tokens[:1]), declares=True)
        else:
            names = [name[0] for name in split(tokens[:equals], is_comma) if name]
            self._expression("assign", value or TokenTemplate(tokens[0], self._grammar)("NULL"), names, True)

    def _assignment(self, tokens: Tokens) -> bool:
        """`a := b`, `a.field := b` and `a[1] := b`. PL/pgSQL also takes `=`."""
        end = name_end(tokens, 0)
        if words_at(tokens, end, 1) == ["["]:
            end = closing(tokens, end) + 1
        operator = words_at(tokens, end, 1)[0]
        if operator != ":=" and not (operator == "=" and self._in_routine):
            return False
        if tokens[0].text.lower() in self._result_sets:
            self._rows("record", tokens[end + 1 :], _texts(tokens[:1]))
        else:
            # In a trigger, `new.a` is a column of the table and not a variable.
            name = tokens[2:3] if word(tokens[0]) == "new" else tokens[:1]
            self._expression("assign", tokens[end + 1 :], name)
        return True

    def _select_into(self, tokens: Tokens) -> bool:
        """In a routine, `SELECT ... INTO a, b` and `RETURNING ... INTO a, b` set variables."""
        is_procedural = self._in_routine or (self._in_block and self._grammar == "snowflake")
        if not is_procedural or self._grammar == "tsql":
            return False
        into = position(tokens, "into", start=position(tokens, "select", "returning") or 0)
        if not into or position(tokens[:into], "select", "returning") is None:
            return False
        if words_at(tokens, into + 1, 1)[0] in ("temp", "temporary", "table", "outfile", "dumpfile", "@"):
            return False
        start = end = into + 1 + (words_at(tokens, into + 1, 1) == ["strict"])
        while True:
            end = name_end(tokens, end + (words_at(tokens, end, 1) == [":"]))
            if words_at(tokens, end, 1) != [","]:
                break
            end += 1
        self._steps.append(Step(tokens[:into] + tokens[end:], "into", _variable_names(tokens[start:end])))
        return True


def _texts(names: Iterable[Token]) -> list[str]:
    return [name.text.lower() for name in names]


def _variable_names(tokens: Tokens) -> list[str]:
    """From a list such as `:a, @b, c.field`."""
    lists = ([token for token in name if word(token) not in (":", "@")] for name in split(tokens, is_comma))
    return _texts(name[-1 if word(name[0]) == "new" else 0] for name in lists if name)


def _is_range(tokens: Tokens, sql: str) -> bool:
    """PL/pgSQL's `1..9`."""
    return (
        bool(tokens) and word(tokens[0]) not in QUERY_WORDS and ".." in sql[tokens[0].start : tokens[-1].end]
    )


def _header_end(tokens: Tokens) -> int:
    """Where the THEN, DO or LOOP of a condition or a loop is."""
    cases = 0
    for at in top_level(tokens, 1):
        text = word(tokens[at])
        if text in ("then", "do", "loop", "end") and not cases:
            return at
        cases += (text == "case") - (text == "end")
    return len(tokens)
