"""The names that every layer shares."""

import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

FieldPath = tuple[str, ...]
"""A column, then the struct fields inside it, in lower case. The empty path is the whole row."""

_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")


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


def split_words(name: str) -> list[str]:
    """The words of a name in lower case: `customerID_v2` has `customer`, `id`, `v` and `2`."""
    return [word.lower() for word in _WORD.findall(name)]


def overlap(one: FieldPath, other: FieldPath) -> bool:
    """Whether the two are the same field, or one is inside the other."""
    return one[: len(other)] == other[: len(one)]


def matches_any(patterns: Iterable[str], names: Collection[str]) -> bool:
    """Whether a glob matches one of the names, in any letter case."""
    return any(fnmatchcase(name.lower(), pattern.lower()) for pattern in patterns for name in names if name)


def nearest(name: str, candidates: Iterable[str], limit: int = 3) -> list[str]:
    """The candidates that `name` could be a misspelling of, best first."""
    from rapidfuzz import fuzz, process

    choices = sorted(set(candidates))
    roughly = process.extract(name, choices, scorer=fuzz.WRatio, processor=str.lower, limit=200)
    scored = sorted(
        ((_likeness(name, choice), choice) for choice, _, _ in roughly), key=lambda each: -each[0]
    )
    return [choice for score, choice in scored[:limit] if score >= max(70, scored[0][0] - 15)]


def _likeness(one: str, other: str) -> float:
    """From 0 to 100: for the same letters but a few, or for the same words but a few."""
    from rapidfuzz.distance import OSA, LCSseq

    def alike(word: str, another: str) -> bool:
        abbreviates = LCSseq.similarity(word, another) == min(len(word), len(another)) > 2
        return word[0] == another[0] and (abbreviates or OSA.normalized_similarity(word, another) >= 0.75)

    fewer, more = sorted((split_words(one), split_words(other)), key=len)
    letters = 100 * OSA.normalized_similarity("".join(fewer), "".join(more))
    if fewer and all(any(alike(word, another) for another in more) for word in fewer):
        return max(letters, 70 + letters / 4)
    return letters
