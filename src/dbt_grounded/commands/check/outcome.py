"""What a probe finds."""

from collections.abc import Sequence
from typing import Literal, NamedTuple


class ProbeOutcome(NamedTuple):
    status: Literal["ok", "warn", "fail", "skip"]
    summary: str
    details: Sequence[str] = ()


class SkippedError(Exception):
    """A probe needs something that an earlier one could not get."""
