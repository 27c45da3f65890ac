"""A check, as a caller or a language model writes it."""

import msgspec

from dbt_grounded.answers import limits
from dbt_grounded.errors import GroundedError


class AnswerCheck(msgspec.Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One claim of an answer as a DuckDB query over the result, which is the table `t`.

    With `stated`, a figure as the answer writes it, the query returns the number that the figure should be.
    With only `quote`, some words of the answer, it returns whether they are true.
    """

    stated: str | int | float | None = None
    quote: str | None = None
    sql: str
    approx: bool = False
    """Whether the figure is hedged, as in `about 30%`."""

    def __post_init__(self) -> None:
        if self.stated in (None, "") and not self.quote:
            raise ValueError("A check needs `stated` or `quote`")

    @property
    def figure(self) -> str:
        """`stated` as text, or the empty string for a true-or-false check."""
        return "" if self.stated is None else str(self.stated)


def read_checks(checks: object) -> list[AnswerCheck]:
    try:
        read = msgspec.convert(checks, list[AnswerCheck])
    except msgspec.ValidationError as error:
        raise GroundedError(f"`checks` cannot be read: {error}.") from error
    limits.require(len(read), limits.CHECKS, "checks")
    return read
