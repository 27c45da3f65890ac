"""The names that every layer shares."""

from collections.abc import Iterable
from typing import NamedTuple

FieldPath = tuple[str, ...]
"""A column, then the struct fields inside it, in lower case. The empty path is the whole row."""


class Relation(NamedTuple):
    """A table's name without quotes. A part that the warehouse does not have is empty."""

    database: str
    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(part for part in self if part)

    def folded(self) -> "Relation":
        """The form to compare by: catalogs do not keep a warehouse's letter case."""
        return Relation(self.database.lower(), self.schema.lower(), self.name.lower())


def nearest(name: str, candidates: Iterable[str], limit: int = 3) -> list[str]:
    """The candidates that `name` could be a slip for, best first."""
    from rapidfuzz import fuzz, process

    choices = sorted(set(candidates))
    found = process.extract(
        name, choices, scorer=fuzz.WRatio, processor=str.lower, limit=limit, score_cutoff=60
    )
    return [choice for choice, score, _ in found if score >= found[0][1] - 15]
