"""Parses one statement with sqlglot, without logging anything."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from sqlglot import exp
from sqlglot.errors import ParseError

from dbt_grounded.sql.dialects import Dialect
from dbt_grounded.sql.facts import Gap
from dbt_grounded.sql.parsing.pipes import unpiped
from dbt_grounded.sql.parsing.repairs import repaired
from dbt_grounded.sql.parsing.scan import Scanner
from dbt_grounded.sql.parsing.stack import on_a_large_stack
from dbt_grounded.sql.parsing.tokens import Tokens, grammar_named

_SHALLOW, _SHORT = 20, 5_000
"""A statement that is deeper or longer may not fit the stack of the caller's thread."""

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


def parse(tokens: Tokens, scanner: Scanner) -> exp.Expr | Gap:
    """The statement's tree, or the reason why there is none."""
    if scanner.depth <= _SHALLOW and len(tokens) <= _SHORT:
        return _parse(tokens, scanner)
    return on_a_large_stack(quietly()(partial(_parse, tokens, scanner)))


def release(tree: exp.Expr) -> None:
    """Lets a tree be freed at once. Its links to parents are cycles, which wait for the collector."""
    for node in tree.dfs():
        node.parent = None


def _parse(tokens: Tokens, scanner: Scanner) -> exp.Expr | Gap:
    sql, dialect = scanner.sql, scanner.dialect
    if scanner.has_pipes:
        tokens = unpiped(tokens, dialect.grammar)
    outcome = _tree(tokens, sql, dialect)
    if isinstance(outcome, exp.Expr):
        return outcome
    other = repaired(tokens, sql, dialect.grammar)
    if other is not tokens:
        scanner.split(other)  # This marks any new calls.
    tree = outcome if other is tokens else _tree(other, sql, dialect)
    if isinstance(tree, Gap) and any(token.comments for token in other):
        for token in other:  # Some syntax only follows a function that sqlglot has recognised.
            token.comments = []
        tree = _tree(other, sql, dialect)
    return tree if isinstance(tree, exp.Expr) else outcome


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
