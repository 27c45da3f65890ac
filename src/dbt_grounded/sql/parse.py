"""Turns a script into statements, within stated limits and without a word on the console."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from msgspec import Struct
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokens import TokenType

from dbt_grounded.sql.blocks import plain_statements
from dbt_grounded.sql.dialects import Dialect
from dbt_grounded.sql.facts import Gap
from dbt_grounded.sql.pipes import unpiped
from dbt_grounded.sql.repairs import repaired
from dbt_grounded.sql.tokens import CLOSERS, OPENERS, Tokens, grammar_named, tokenize

MAX_CHARACTERS = 10_000_000
MAX_NESTING = 200

_FRAMES_A_LEVEL = 60
_SHALLOW, _SHORT = 10, 5_000
"""A statement that is deeper or longer may not fit the stack of the caller's thread."""
_STACK_BYTES = 128 << 20

_AS_WRITTEN = "sqlglot.anonymous"
"""After a call, this comment makes sqlglot keep its name and arguments, rather than rewrite or drop them."""

_PREFIXES = frozenset({TokenType.NOT, TokenType.DASH, TokenType.PLUS, TokenType.TILDE})
_NOTABLE = (
    OPENERS | CLOSERS | _PREFIXES | {TokenType.CASE, TokenType.END, TokenType.SEMICOLON, TokenType.PIPE_GT}
)


class UnreadableError(Exception):
    def __init__(self, reason: str, offset: int = 0) -> None:
        self.gap = Gap(reason, offset)


class Statement(Struct):
    tokens: Tokens
    tree: exp.Expr | None
    error: Gap | None = None
    """Why there is no tree."""


_quiet = threading.local()
logging.getLogger("sqlglot").addFilter(lambda record: not getattr(_quiet, "on", False))
_stack_size_lock = threading.Lock()


@contextmanager
def quietly() -> Iterator[None]:
    """Silences sqlglot in this thread alone."""
    before, _quiet.on = getattr(_quiet, "on", False), True
    try:
        yield
    finally:
        _quiet.on = before


def parse(sql: str, dialect: Dialect) -> list[Statement]:
    if len(sql) > MAX_CHARACTERS:
        raise UnreadableError(f"The SQL is longer than the limit of {MAX_CHARACTERS:,} characters")
    if sql.startswith("\ufeff"):
        sql = " " + sql[1:]
    try:
        tokens = tokenize(sql, dialect.grammar)
    except SqlglotError as error:
        cause = str(error.__cause__ or "a quote or a comment is not closed")
        raise UnreadableError(f"The SQL cannot be split into words: {cause}") from None
    chunks, depth, has_pipes = _scan(tokens, _rewritten_functions(dialect.grammar))

    def parse_all() -> list[Statement]:
        pieces = [piece for chunk in chunks for piece in plain_statements(chunk, dialect)]
        return [_statement(unpiped(p, dialect.grammar) if has_pipes else p, sql, dialect) for p in pieces]

    if depth <= _SHALLOW and len(tokens) <= _SHORT:
        return parse_all()
    # The limit is the whole process's, so it is only ever raised.
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 500 + _FRAMES_A_LEVEL * depth))
    outcome: list[list[Statement] | Exception] = []

    def work() -> None:
        try:
            with quietly():
                outcome.append(parse_all())
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=work, daemon=True)
    with _stack_size_lock:
        usual = threading.stack_size(_STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(usual)
    thread.join()
    if isinstance(outcome[0], Exception):
        raise outcome[0]
    return outcome[0]


@cache
def _rewritten_functions(grammar: str) -> frozenset[str]:
    """Those that sqlglot would rewrite, less the few whose own nodes its parser goes on to look for."""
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
    chunks = []
    opened: list[int] = []
    start = deepest = cases = run = previous = 0
    has_pipes = False
    for at in [at for at, token in enumerate(tokens) if token.token_type in _NOTABLE]:
        token = tokens[at]
        kind = token.token_type
        if kind in CLOSERS:
            if opened and tokens[opened.pop() - 1].text.upper() in rewritten:
                token.comments = [_AS_WRITTEN]
            continue
        if kind in OPENERS:
            opened.append(at)
        elif kind == TokenType.CASE:
            cases += 1
        elif kind == TokenType.END:
            cases = max(0, cases - 1)
        elif kind in _PREFIXES:
            run, previous = run + 1 if previous == at - 1 else 0, at
        elif kind == TokenType.SEMICOLON:
            chunks.append(tokens[start:at])
            start, opened, cases = at + 1, [], 0
        else:
            has_pipes = True
        if len(opened) + cases + run > deepest:
            deepest = len(opened) + cases + run
            if deepest > MAX_NESTING:
                raise UnreadableError(f"The SQL nests deeper than the limit of {MAX_NESTING}", token.start)
    return [chunk for chunk in (*chunks, tokens[start:]) if chunk], deepest, has_pipes


def _statement(tokens: Tokens, sql: str, dialect: Dialect) -> Statement:
    outcome = _tree(tokens, sql, dialect)
    if isinstance(outcome, exp.Expr):
        return Statement(tokens, outcome)
    other = repaired(tokens, sql, dialect.grammar)
    if other is not tokens:
        _scan(other, _rewritten_functions(dialect.grammar))
    tree = outcome if other is tokens else _tree(other, sql, dialect)
    if isinstance(tree, Gap) and any(token.comments for token in other):
        for token in other:  # Some syntax only follows a function that sqlglot has recognised.
            token.comments = []
        tree = _tree(other, sql, dialect)
    return Statement(tokens, tree) if isinstance(tree, exp.Expr) else Statement(tokens, None, outcome)


def _tree(tokens: Tokens, sql: str, dialect: Dialect) -> exp.Expr | Gap:
    start = tokens[0].start
    # The parser backtracks, at worst exponentially. A cap on the nodes that it builds ends that.
    parser = grammar_named(dialect.grammar).parser(max_nodes=20_000 + 20 * len(tokens))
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
