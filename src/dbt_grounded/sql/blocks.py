"""Takes the control flow off a script's statements."""

from collections.abc import Iterator

from dbt_grounded.sql.batches import unseparated
from dbt_grounded.sql.dialects import Dialect, words
from dbt_grounded.sql.tokens import Filler, Tokens, position, top_level, word

_BLOCK_WORDS = words("begin end else try catch loop repeat go atomic")
_CONDITIONS = words("if elseif elsif while until")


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
                    yield Filler(piece[0], dialect.grammar)("SET __if__ = (SELECT 1 WHERE {})", piece[1:end])
                piece = piece[end + 1 :]
            else:
                yield piece
                break


def _end_of_condition(tokens: Tokens) -> int:
    cases = 0
    for at in top_level(tokens):
        text = word(tokens[at])
        cases += (text == "case") - (text == "end")
        if text in ("then", "do", "loop") and not cases:
            return at
    return len(tokens)
