"""The parts of a sentence, once linked to a table."""

from typing import Literal

from msgspec import Struct

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Rows
from dbt_grounded.answers.linking.labels import Label
from dbt_grounded.answers.reading.numbers import Figure
from dbt_grounded.answers.reading.words import listed_stems, stem

_ROW_NOUNS = listed_stems("rows")


class Term(Struct, eq=False):
    """A word or phrase. One with no cue, column, label or figure is filler, or else `unknown`."""

    start: int
    end: int
    text: str
    cue: str = ""
    columns: tuple[Column, ...] = ()
    label: Label | None = None
    figure: Figure | None = None
    unknown: bool = False
    foreign: Literal["", "name", "measure", "opening"] = ""
    """What it names that the table does not hold. An opening word has a capital, name or not."""
    names_topic: bool = False
    """A name that the title or the question has, and no row."""
    top: int = 0
    """The 3 of `top 3`, or the 2 of `second highest` as -2."""
    at: int = 0
    segment: int = 0
    clause: int = 0

    @property
    def rows(self) -> Rows:
        return self.label.rows if self.label else frozenset()

    @property
    def is_filler(self) -> bool:
        return not (self.cue or self.columns or self.label or self.figure or self.unknown)

    @property
    def measures(self) -> list[Column]:
        return [column for column in self.columns if column.is_measure]

    @property
    def is_limit(self) -> bool:
        return self.figure is not None and self.figure.is_limit

    @property
    def is_plural(self) -> bool:
        is_verb = self.text in ("was", "is", "as", "has") or (
            self.cue in ("better", "worse", "more") and not self.columns
        )
        return self.text.endswith("s") and not is_verb

    def stands_in(self, column: Column | None) -> bool:
        return self.label is not None and column in self.label.columns

    @property
    def counts_rows(self) -> bool:
        return stem(self.text) in _ROW_NOUNS
