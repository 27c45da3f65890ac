"""What calculations hand to the verdict."""

from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.result import ErrorKind
from dbt_grounded.answers.terms import Term

Source = tuple[Column, Collection[int]]


class Reading(Struct, frozen=True):
    """A value that a figure could stand for. Only a `firm` one can contradict it."""

    kind: str
    value: float
    calculation: str
    sources: Sequence[Source]
    firm: bool = False
    proves: bool = True
    """False for a reading so far-fetched that a match only rules out a contradiction."""


class Finding(Struct, frozen=True):
    """A judged claim. `holds` is None where the check abstains."""

    kind: str
    terms: Sequence[Term]
    holds: bool | None
    calculation: str
    sources: Sequence[Source] = ()
    expected: str | None = None
    error: ErrorKind = "wrong-conclusion"
    stated: Term | None = None
    """The figure that it judges."""
    cue: Term | None = None
    """The word that draws the conclusion."""


def values(column: Column, rows: Iterable[int]) -> list[float]:
    numbers = column.numbers
    return [number for row in rows if (number := numbers[row]) is not None] if numbers else []


def amount(column: Column, rows: Collection[int], averaged: bool = False) -> float | None:
    """One value for some rows: their sum, or the mean of what does not add up."""
    if len(column.parts) == 2:
        top, bottom = (sum(values(part, rows)) for part in column.parts)
        return top / bottom if bottom else None
    found = values(column, rows)
    if not found:
        return None
    return sum(found) / (
        len(found) if averaged or column.percent_factors or column.named_like("averaged") else 1
    )


def described(labels: Iterable[Term]) -> str:
    names = ", ".join(term.label.name for term in labels if term.label)
    return f" for {names}" if names else ""


def label_sources(labels: Iterable[Term]) -> list[Source]:
    return [(term.label.columns[0], term.rows) for term in labels if term.label and term.label.columns]
