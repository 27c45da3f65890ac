"""Splits a very long WITH into parts, so that its whole tree is never in memory."""

from collections.abc import Iterator

from dbt_grounded.sql.dialects import Dialect, words
from dbt_grounded.sql.parsing.tokens import Tokens, TokenTemplate, is_comma, top_level, word

_AFTER_CTES = {"order by", *words("select from values table insert update delete merge pivot unpivot limit")}

PART = 50_000


def in_parts(tokens: Tokens, dialect: Dialect) -> Iterator[tuple[Tokens, bool]]:
    """Yields a few CTEs at a time, each part with whether more follow. Other statements are one part."""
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
