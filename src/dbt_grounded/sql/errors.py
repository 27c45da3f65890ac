"""Internal errors that end an analysis early. `analyse` catches both."""

from dbt_grounded.sql.facts import Gap


class UnreadableError(Exception):
    """The whole script cannot be analysed."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        self.gap = Gap(reason, offset)


class ShapeOfError(Exception):
    """Wraps an exception from the caller's `shape_of`, so that it is not reported as bad SQL."""

    def __init__(self, error: Exception) -> None:
        self.error = error
