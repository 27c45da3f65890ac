"""Where an answer names the data's values, and which of its numbers are parts of names or dates."""

import re
from collections.abc import Sequence
from functools import cached_property

from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.answers.reading.figures import Figure
from dbt_grounded.answers.reading.sentences import AnswerText, Span
from dbt_grounded.answers.reading.words import MONTHS, WORD, folded, phrase

_LONGEST_NAME = 12
_MONTH = rf"(?:{'|'.join(f'{name[:3]}(?:{name[3:]})?' for name in MONTHS)}|sept)\b\.?"
_DATE = re.compile(
    r"\b(?:\d{4}[-/]\d\d(?:[-/]\d\d)?|\d\d?[/.]\d\d?[/.]\d{4}|\d\d?:\d\d(?::\d\d)?"
    rf"|{_MONTH} \d\d?(?:[-\u2013]\d\d?)?|\d\d?\.? {_MONTH})(?![.,]?\d|%)",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"\b(?:not(?! only| just)|cannot|\w+n't|never|no(?![.-])|none|neither|nor|nobody|fail(?:ed|s)? to)\b",
    re.IGNORECASE,
)


class NamesInAnswer:
    def __init__(self, answer: AnswerText, tables: Sequence[ResultTable]) -> None:
        self._answer = answer
        self._columns = [column for table in tables for column in table.columns]

    @cached_property
    def values(self) -> dict[Span, tuple[str, ...]]:
        """Each place where the answer names a text value of the data, with that value's words."""
        return self._find({name for column in self._columns for name in column.rows_by_name})

    def is_in_name(self, figure: Figure) -> bool:
        """Whether the figure is part of a name, as in `Tier 1` or the column `revenue_30d`."""
        return figure.is_bare and figure.end - 1 in self._name_places

    def is_in_date(self, figure: Figure) -> bool:
        return figure.start in self._date_places

    def negations_in(self, span: Span) -> list[Span]:
        """The words such as `not`, other than those in a value such as `Not started`."""
        found = (match.span() for match in _NEGATION.finditer(self._answer.text, *span))
        return [word for word in found if word[0] not in self._name_places]

    @cached_property
    def _name_places(self) -> set[int]:
        found = self.values | self._find({phrase(column.name) for column in self._columns})
        return {at for span, words in found.items() if not "".join(words).isdigit() for at in range(*span)}

    @cached_property
    def _date_places(self) -> set[int]:
        return {at for match in _DATE.finditer(self._answer.text) for at in range(*match.span())}

    def _find(self, names: set[tuple[str, ...]]) -> dict[Span, tuple[str, ...]]:
        """The longest name wins, so `North America` does not also name `North`."""
        matches = list(WORD.finditer(self._answer.text))
        words = tuple(folded(match[0]) for match in matches)
        found, at = {}, 0
        while at < len(words):
            sizes = range(min(_LONGEST_NAME, len(words) - at), 0, -1)
            size = next((size for size in sizes if words[at : at + size] in names), 0)
            if size:
                found[matches[at].start(), matches[at + size - 1].end()] = words[at : at + size]
            at += size or 1
        return found
