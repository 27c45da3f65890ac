"""How much the check accepts. Larger input is refused before any work is done on it."""

from dbt_grounded.errors import GroundedError

ANSWER_CHARACTERS = 100_000
DATA_CHARACTERS = 50_000_000
CELLS = 2_000_000
COLUMNS = 1_000
RESULTS = 100
NESTING = 20
PLAIN_SENTENCES = 200
PLAIN_SENTENCE_CHARACTERS = 400
"""Without a check, a later or a longer sentence is left unverifiable."""
CHECKS = 200
QUERY_CHARACTERS = 5_000
QUERY_SECONDS = 5
ALL_QUERIES_SECONDS = 30
QUERY_MEMORY_BYTES = 2**30


class LimitError(GroundedError):
    """The input is too large."""


def require(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"Too many {what}: {size:,}, where the limit is {limit:,}.")
