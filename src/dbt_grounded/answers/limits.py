"""How much the check accepts. Larger input is refused before any work is done on it."""

from dbt_grounded.errors import GroundedError

ANSWER_CHARACTERS = 100_000
DATA_CHARACTERS = 50_000_000
CELLS = 2_000_000
COLUMNS = 1_000
RESULTS = 100
NESTING = 20
SENTENCE_NUMBERS = 60
SENTENCE_CHARACTERS = 2_000
"""A longer sentence is left unverifiable, since binding compares its parts with each other."""


class LimitError(GroundedError):
    """The input is too large."""


def require(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise LimitError(f"Too many {what}: {size:,}, where the limit is {limit:,}.")
