"""What ends an analysis early. Neither leaves `analyse`."""

from dbt_grounded.sql.facts import Gap


class UnreadableError(Exception):
    """The whole script cannot be analysed."""

    def __init__(self, reason: str, offset: int = 0) -> None:
        self.gap = Gap(reason, offset)


class ShapeOfError(Exception):
    """Carries the caller's own exception past the net that catches ours."""

    def __init__(self, error: Exception) -> None:
        self.error = error
