"""Cuts a script into the pieces that are parsed: without its control flow, and none of them huge."""

from collections.abc import Iterator

from dbt_grounded.sql.dialects import Dialect, words
from dbt_grounded.sql.parsing.batches import unseparated
from dbt_grounded.sql.parsing.tokens import Tokens, TokenTemplate, is_comma, position, top_level, word

_BLOCK_WORDS = words("begin end else try catch loop repeat go atomic")
_CONDITIONS = words("if elseif elsif while until")
_AFTER_CTES = {"order by", *words("select from values table insert update delete merge pivot unpivot limit")}

PART = 50_000


def plain_statements(tokens: Tokens, dialect: Dialect) -> Iterator[Tokens]:
    """Every branch counts as taken. A condition becomes a statement that filters by it."""
    for piece in [tokens] if dialect.needs_semicolons else unseparated(tokens):
        while piece:
            first = word(piece[0])
            if first in _BLOCK_WORDS or first == "then":
                piece = [] if first in ("end", "go") and len(piece) < 4 else piece[1:]
            elif first == "exception":
                piece = piece[position(piece, "then") or len(piece) :]
            elif first in _CONDITIONS:
                end = _end_of_condition(piece)
                if any(word(token) == "select" for token in piece[:end]):
                    yield TokenTemplate(piece[0], dialect.grammar)(
                        "SET __if__ = (SELECT 1 WHERE {})", piece[1:end]
                    )
                piece = piece[end + 1 :]
            else:
                yield piece
                break


def in_parts(tokens: Tokens, dialect: Dialect) -> Iterator[tuple[Tokens, bool]]:
    """A very long WITH gives its CTEs a few at a time. Each part says whether more is to come."""
    start, lead = 0, tokens[:0]
    if len(tokens) > PART and word(tokens[0]) == "with":
        looks_ahead = dialect.aliases_anywhere or word(tokens[1]) == "recursive"
        for at in () if looks_ahead else top_level(tokens):
            if word(tokens[at]) in _AFTER_CTES:
                break
            if at - start > PART and is_comma(tokens[at]) and word(tokens[at - 1]) == ")":
                yield TokenTemplate(tokens[at], dialect.grammar)("{} SELECT 1", lead + tokens[start:at]), True
                start, lead = at + 1, tokens[:1]
    yield lead + tokens[start:] if start else tokens, False


def _end_of_condition(tokens: Tokens) -> int:
    cases = 0
    for at in top_level(tokens):
        text = word(tokens[at])
        cases += (text == "case") - (text == "end")
        if text in ("then", "do", "loop") and not cases:
            return at
    return len(tokens)
