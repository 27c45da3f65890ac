"""Tokenizes a script and splits it at semicolons, within the size limits."""

import re
from functools import cache, partial
from itertools import compress, count, islice, takewhile
from operator import attrgetter, eq

from sqlglot.errors import SqlglotError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import Token, TokenType

from dbt_grounded.sql.dialects import Dialect
from dbt_grounded.sql.errors import UnreadableError
from dbt_grounded.sql.parsing.rewrites import clarified
from dbt_grounded.sql.parsing.stack import recursion_limit
from dbt_grounded.sql.parsing.tokens import (
    CLOSERS,
    OPENERS,
    Tokens,
    grammar_named,
    tokenize,
    tokenize_string,
    word,
)

MAX_CHARACTERS = 10_000_000
MAX_TOKENS = 2_500_000
MAX_NESTING = 200

_WORD = re.compile(r"\w+|\S")
_FRAMES_A_LEVEL = 60

_AS_WRITTEN = "sqlglot.anonymous"
"""sqlglot keeps a call's name and arguments as written if this comment follows the call."""

_TYPES = frozenset(Parser.TYPE_TOKENS)
_BEFORE_TYPES = (TokenType.DCOLON, TokenType.ALIAS, TokenType.VAR, TokenType.IDENTIFIER)

_ROLES = {
    **dict.fromkeys(OPENERS, "open"),
    **dict.fromkeys(CLOSERS, "close"),
    **dict.fromkeys((TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE), "prefix"),
    TokenType.DOT: "dot",
    TokenType.CASE: "case",
    TokenType.END: "end",
    TokenType.SEMICOLON: "semicolon",
    TokenType.PIPE_GT: "pipe",
}


class Scanner:
    """Reads one script, and any SQL in its strings."""

    def __init__(self, sql: str, dialect: Dialect) -> None:
        self.sql = " " + sql[1:] if sql.startswith("\ufeff") else sql
        self.dialect = dialect
        self.depth = 0
        """The deepest nesting seen so far."""
        self.has_pipes = False

    def script(self) -> list[Tokens]:
        sql = self.sql
        if len(sql) > MAX_CHARACTERS:
            raise UnreadableError(f"The SQL is longer than the limit of {MAX_CHARACTERS:,} characters")
        if len(sql) > MAX_TOKENS and next(islice(_WORD.finditer(sql), MAX_TOKENS, None), None):
            raise UnreadableError(f"The SQL is longer than the limit of {MAX_TOKENS:,} tokens")
        try:
            chunks = self.split(clarified(tokenize(sql, self.dialect.grammar), sql, self.dialect.grammar))
        except SqlglotError as error:
            cause = str(error.__cause__ or "a quote or a comment is not closed")
            raise UnreadableError(f"The SQL cannot be tokenized: {cause}") from None
        if not chunks:
            raise UnreadableError("There is no SQL statement")
        return chunks

    def string(self, string: Token) -> list[Tokens] | None:
        """The statements in a string. Returns None if it cannot be tokenized."""
        grammar = self.dialect.grammar
        try:
            return self.split(clarified(tokenize_string(string, self.sql, grammar), string.text, grammar))
        except SqlglotError:
            return None

    def split(self, tokens: Tokens) -> list[Tokens]:
        chunks, depth, has_pipes = _scan(tokens, _rewritten_functions(self.dialect.grammar))
        self.depth, self.has_pipes = max(self.depth, depth), self.has_pipes or has_pipes
        recursion_limit.raise_to(400 + _FRAMES_A_LEVEL * depth)
        return chunks


@cache
def _rewritten_functions(grammar: str) -> frozenset[str]:
    """The functions that sqlglot would rewrite, except a few whose nodes its parser depends on."""
    parser = grammar_named(grammar).parser_class
    return frozenset(parser.FUNCTIONS) - {
        *parser.FUNCTION_PARSERS,
        "COLUMNS",
        "TABLE",
        "IDENTIFIER",
        "NTH_VALUE",
    }


def _scan(tokens: Tokens, rewritten: frozenset[str]) -> tuple[list[Tokens], int, bool]:
    """One pass that splits at semicolons, measures nesting, looks for pipes and marks the calls."""
    chunks: list[Tokens] = []
    opened: list[tuple[int, int]] = []  # Each open bracket, and the depth outside it.
    start = depth = deepest = closed_depth = 0
    closed = -MAX_NESTING
    has_pipes = False
    kinds = list(map(_ROLES.get, map(attrgetter("token_type"), tokens)))
    for at in compress(count(), kinds):
        role = kinds[at]
        if role == "dot" and kinds[at - 2] != "dot":
            continue
        if role == "open":
            opened.append((at, depth))
            # `a[1][2]` and `a.f().g()` nest as much as brackets within brackets do.
            chained = closed == at - 1 or (closed == at - 3 and kinds[at - 2] == "dot")
            reached = depth = (closed_depth if chained else depth) + 1
        elif role == "close":
            if opened:
                closed, closed_depth = at, depth
                opening, depth = opened.pop()
                name = tokens[opening - 1]
                if name.text.upper() in rewritten:
                    tokens[at].comments = [_AS_WRITTEN]
                if name.token_type in _TYPES:
                    _keep_as_a_call(tokens, opening, at)
            continue
        elif role == "dot" or role == "prefix":
            step = 2 if role == "dot" else 1
            if at < step or kinds[at - step] != role:
                continue
            run = kinds[at : at + step * MAX_NESTING + 1 : step]
            reached = depth + len(list(takewhile(partial(eq, role), run)))
        elif role == "case":
            reached = depth = depth + 1
        else:
            has_pipes = has_pipes or role == "pipe"
            depth = max(0, depth - (role == "end"))
            if role == "semicolon":
                chunks.append(tokens[start:at])
                start, opened, depth = at + 1, [], 0
            continue
        if reached > deepest:
            deepest = reached
            if deepest > MAX_NESTING:
                raise UnreadableError(
                    f"The SQL nests deeper than the limit of {MAX_NESTING}", tokens[at].start
                )
    return [chunk for chunk in (*chunks, tokens[start:]) if chunk], deepest, has_pipes


def _keep_as_a_call(tokens: Tokens, opening: int, closing: int) -> None:
    """Stops sqlglot from parsing `list(a)[1]` and `date(a) 'alias'` as types, which would lose `a`."""
    after = [token.token_type for token in tokens[closing + 1 : closing + 3]]
    is_subscript = after[:1] == [TokenType.L_BRACKET] and TokenType.R_BRACKET not in after
    if is_subscript:
        tokens[closing].comments = []  # With the comment, sqlglot would parse this as `list[1]`.
    if (
        (is_subscript or after[:1] == [TokenType.STRING])
        and tokens[opening - 2].token_type not in _BEFORE_TYPES
        and any(not t.text.isdigit() and word(t) not in (",", "max") for t in tokens[opening + 1 : closing])
    ):
        tokens[opening - 1].token_type = TokenType.VAR
