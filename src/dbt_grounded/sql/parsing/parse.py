"""Parses a script into statements, within the size limits and without logging anything."""

import logging
import re
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from itertools import compress, count, islice, takewhile
from operator import attrgetter, eq

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.parser import Parser
from sqlglot.tokenizer_core import TokenType

from dbt_grounded.sql.dialects import Dialect
from dbt_grounded.sql.errors import UnreadableError
from dbt_grounded.sql.facts import Gap
from dbt_grounded.sql.parsing.blocks import in_parts, plain_statements
from dbt_grounded.sql.parsing.pipes import unpiped
from dbt_grounded.sql.parsing.repairs import repaired
from dbt_grounded.sql.parsing.rewrites import clarified
from dbt_grounded.sql.parsing.stack import on_a_large_stack, recursion_limit
from dbt_grounded.sql.parsing.tokens import CLOSERS, OPENERS, Tokens, grammar_named, tokenize, word

MAX_CHARACTERS = 10_000_000
MAX_TOKENS = 2_500_000
MAX_QUERY_TOKENS = 1_000_000
"""A token takes about 300 bytes, and up to 900 while its tree is in memory too."""
MAX_NESTING = 200

_WORD = re.compile(r"\w+|\S")

_FRAMES_A_LEVEL = 60
_SHALLOW, _SHORT = 20, 5_000
"""A statement that is deeper or longer may not fit the stack of the caller's thread."""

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


class ParsedStatement(Struct):
    tokens: Tokens
    """For a query only the first token is kept, to save memory."""
    tree: exp.Expr | None
    error: Gap | None = None
    """Why there is no tree."""
    is_prelude: bool = False
    """This is the first part of a long WITH. Its CTEs belong to the next statement."""


_quiet = threading.local()
logging.getLogger("sqlglot").addFilter(lambda record: not getattr(_quiet, "on", False))


@contextmanager
def quietly() -> Iterator[None]:
    """Silences sqlglot in this thread alone."""
    before, _quiet.on = getattr(_quiet, "on", False), True
    try:
        yield
    finally:
        _quiet.on = before


def parse(sql: str, dialect: Dialect) -> tuple[int, Iterator[ParsedStatement]]:
    """Returns the number of statements and an iterator, so only one tree is in memory at a time."""
    if len(sql) > MAX_CHARACTERS:
        raise UnreadableError(f"The SQL is longer than the limit of {MAX_CHARACTERS:,} characters")
    if len(sql) > MAX_TOKENS and next(islice(_WORD.finditer(sql), MAX_TOKENS, None), None):
        raise UnreadableError(f"The SQL is longer than the limit of {MAX_TOKENS:,} tokens")
    if sql.startswith("\ufeff"):
        sql = " " + sql[1:]
    try:
        tokens = clarified(tokenize(sql, dialect.grammar), sql, dialect.grammar)
    except SqlglotError as error:
        cause = str(error.__cause__ or "a quote or a comment is not closed")
        raise UnreadableError(f"The SQL cannot be tokenized: {cause}") from None
    chunks, depth, has_pipes = _scan(tokens, _rewritten_functions(dialect.grammar))
    if not chunks:
        raise UnreadableError("There is no SQL statement")
    recursion_limit.raise_to(400 + _FRAMES_A_LEVEL * depth)
    whole = [statement for chunk in chunks for statement in plain_statements(chunk, dialect)]
    parts = deque(part for statement in whole for part in in_parts(statement, dialect))
    if any(len(part) > MAX_QUERY_TOKENS for part, _ in parts):
        raise UnreadableError(f"One query is longer than the limit of {MAX_QUERY_TOKENS:,} tokens")

    def next_statement() -> ParsedStatement:
        part, is_prelude = parts.popleft()
        statement = _statement(unpiped(part, dialect.grammar) if has_pipes else part, sql, dialect)
        statement.is_prelude = is_prelude
        return statement

    def statements() -> Iterator[ParsedStatement]:
        while parts:
            is_small = depth <= _SHALLOW and len(parts[0][0]) <= _SHORT
            yield next_statement() if is_small else on_a_large_stack(quietly()(next_statement))

    return len(whole), statements()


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


def _statement(tokens: Tokens, sql: str, dialect: Dialect) -> ParsedStatement:
    outcome = _tree(tokens, sql, dialect)
    if isinstance(outcome, exp.Expr):
        return ParsedStatement(tokens[:1] if isinstance(outcome, exp.Query) else tokens, outcome)
    other = repaired(tokens, sql, dialect.grammar)
    if other is not tokens:
        _scan(other, _rewritten_functions(dialect.grammar))
    tree = outcome if other is tokens else _tree(other, sql, dialect)
    if isinstance(tree, Gap) and any(token.comments for token in other):
        for token in other:  # Some syntax only follows a function that sqlglot has recognised.
            token.comments = []
        tree = _tree(other, sql, dialect)
    return (
        ParsedStatement(tokens, tree)
        if isinstance(tree, exp.Expr)
        else ParsedStatement(tokens, None, outcome)
    )


def _tree(tokens: Tokens, sql: str, dialect: Dialect) -> exp.Expr | Gap:
    start = tokens[0].start
    # The parser can backtrack exponentially, so we limit the number of nodes that it builds.
    parser = grammar_named(dialect.grammar).parser(max_nodes=100_000 + 5 * len(tokens))
    try:
        trees = parser.parse(tokens, sql)
    except ParseError as error:
        detail = error.errors[0] if error.errors else {}
        place = (detail.get("line"), detail.get("col"))
        token = next((token for token in tokens if (token.line, token.col) == place), tokens[0])
        if "Maximum number of AST nodes" in str(error):
            return Gap("The SQL takes too long to parse", start)
        return Gap(f"The SQL cannot be parsed near `{sql[token.start : token.end + 1][:40]}`", token.start)
    except RecursionError:
        return Gap("The SQL nests too deeply to parse", start)
    except Exception as error:  # sqlglot's parser fails in many ways on text that is not SQL.
        return Gap(f"The SQL cannot be parsed: {type(error).__name__} in the parser", start)
    if len(trees) != 1 or trees[0] is None or isinstance(trees[0], exp.Command | exp.Alias):
        return Gap(f"This `{tokens[0].text.upper()}` statement cannot be parsed", start)
    return trees[0]
