"""What the check returns. Its JSON form is the public contract of every interface."""

from typing import Literal

from msgspec import Struct

AnswerVerdict = Literal["supported", "contradicted", "unverifiable"]
ErrorKind = Literal["wrong-value", "wrong-row", "no-data", "wrong-conclusion"]

MAX_CITED_CELLS = 20
STATEMENT = "statement"
"""The kind of a claim that no calculation has tested."""


class Cell(Struct, frozen=True):
    """One value of the data. `table` indexes `Verification.tables`; both it and `row` count from 0."""

    table: int
    row: int
    column: str
    value: str | None


class Claim(Struct, frozen=True, kw_only=True):
    """One thing that the answer asserts: `answer[start:end]` is its `text`."""

    text: str
    start: int
    end: int
    verdict: AnswerVerdict
    kind: str
    """The calculation that it calls for, such as `cell`, `sum` or `superlative`."""
    error: ErrorKind | None = None
    stated: str | None = None
    """The figure as the answer wrote it."""
    expected: str | None = None
    """The right value, by the data."""
    calculation: str = ""
    """How the value was worked out, or why it could not be."""
    sql: str | None = None
    """The query that tested it, if a check did."""
    cells: tuple[Cell, ...] = ()
    """The first `MAX_CITED_CELLS` of the `cell_count` cells that were used."""
    cell_count: int = 0
    judge: Literal["arithmetic", "model"] = "arithmetic"


class TableSummary(Struct, frozen=True):
    """A result that the answer was checked against, without its values."""

    columns: tuple[str, ...]
    row_count: int
    sql: str | None = None


class Verification(Struct, frozen=True, kw_only=True):
    """The verdict on a whole answer. `score` is the share of its claims that are supported."""

    verdict: AnswerVerdict
    score: float
    claims: tuple[Claim, ...]
    tables: tuple[TableSummary, ...]
    answer: str
