"""Days, weeks, months, quarters and years, in answers and in cells."""

import re
from collections.abc import Iterable, Iterator
from datetime import date
from typing import NamedTuple

from dbt_grounded.answers.reading.numbers import ORDINALS
from dbt_grounded.answers.reading.words import VOCABULARY, any_of, phrases

WEEKDAYS = phrases(VOCABULARY["numbers"]["weekdays"])
_NAMES = phrases(VOCABULARY["numbers"]["months"])
_MONTHS = {name[:size]: n for n, name in enumerate(_NAMES, 1) for size in (3, 9)} | {"sept": 9}

_YEAR = r"(?P<year>(?:1[6-9]|20)\d\d)(?![.,]?\d)"
_MONTH = rf"(?P<month>{any_of(_MONTHS)})\b"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?\b(?![.,:]\d|\ ?%)"
_NO_CLAUSE = "(?! with| in which| where| to (?:exceed|pass|cross|top|reach|break|hit))"
_NOT_A_WEEK = r"(?![.,]\d| ?%|[-\u2013]| [-\u2013] \d\d?\b(?![.,%]))"
_TIME = r"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d{1,9})?)?(?:Z|[+-]\d\d(?::?\d\d)?| UTC| [AP]M)?)?"
_FORMS = [
    re.compile(rf"(?<![\w$€£.]){form}", re.IGNORECASE)
    for form in (
        rf"(?P<year>\d{{4}})(?:[-/.]| - )(?P<month>[01]?\d)(?:[-/.]| - )(?P<day>[0-3]?\d){_TIME}(?!\d)",
        rf"(?P<first>[0-3]?\d)(?P<mark>[-/.])(?P<second>[0-3]?\d)(?P=mark){_YEAR}{_TIME}",
        r"(?P<first>[0-3]?\d)/(?P<second>[0-3]?\d)/(?P<year>\d\d)\b",
        rf"{_YEAR}[-/](?P<month>0[1-9]|1[0-2])\b",
        rf"(?P<month>0?[1-9]|1[0-2])/{_YEAR}",
        rf"{_DAY}(?: of |[ -]){_MONTH}(?:(?: ?, | |-){_YEAR})?(?! \d\d?\b)",
        rf"{_MONTH}\.? {_DAY}(?:[-\u2013](?P<last_day>[0-3]?\d)\b)?(?:(?: ?, ?| ){_YEAR})?",
        rf"{_MONTH}(?:(?: of | ?, |\.? |-){_YEAR}|(?:-| ['\u2019])(?P<short_year>\d\d)\b)?",
        rf"(?:{_YEAR}[ -]?)?(?:w|wk ?|week )(?P<week>[0-5]?\d)\b{_NOT_A_WEEK}",
        rf"{_YEAR}[ -]?q(?P<quarter>[1-4])\b",
        rf"q(?P<quarter>[1-4])\b(?:(?: of |[ -])(?:fy ?)?{_YEAR})?",
        rf"(?P<quarter>first|second|third|fourth) quarter{_NO_CLAUSE}(?:(?: of)? {_YEAR})?",
        rf"(?P<half>first|second) half of (?:the year|{_YEAR})",
        rf"h(?P<half>[12])\b(?: {_YEAR})?",
        rf"(?:fy ?)?{_YEAR}(?![\w%])",
    )
]
_MAYBE = re.compile(
    rf"\d{{4}}|\d/\d|\b(?:[qhw]\d\d?|wk|week|quarter|half|{any_of(_MONTHS)})\b", re.IGNORECASE
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.? ?,? ", re.IGNORECASE)
_SLASHED = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")


class Period(NamedTuple):
    """A part that was not given is 0. Periods of one form sort in time order."""

    year: int = 0
    half: int = 0
    quarter: int = 0
    month: int = 0
    day: int = 0
    week: int = 0

    @property
    def grain(self) -> int:
        """The index of the finest part given."""
        return max(index for index, part in enumerate(self) if part or not index)

    @property
    def weekday(self) -> str:
        try:
            return WEEKDAYS[date(self.year, self.month, self.day).weekday()]
        except ValueError:
            return ""

    def holds(self, other: "Period") -> bool:
        """Whether `other` falls in this period. A year that only one of them gives is no obstacle."""
        if self.year and other.year != self.year and (other.year or not self.grain):
            return False
        if self.day or self.week:
            return self[3:] == other[3:]
        if self.month:
            return self.month == other.month
        return self.quarter == other.quarter if self.quarter else self.half in (0, other.half)


def period(year: int = 0, quarter: int = 0, month: int = 0, day: int = 0) -> Period:
    quarter = quarter or (month + 2) // 3
    return Period(year, (quarter + 1) // 2, quarter, month, day)


def find_periods(text: str, day_first: bool = False) -> Iterator[tuple[int, int, Period]]:
    if not _MAYBE.search(text):
        return
    for form in _FORMS:
        for match in form.finditer(text):
            # "May" with no number beside it is a month only where a verb cannot stand.
            if match[0] == "may" and not text.endswith(("in ", "of ", "to ", "from "), 0, match.start()):
                continue
            if found := _period(match, day_first):
                if last_day := match.groupdict().get("last_day"):  # `May 3-9` names two days.
                    yield match.start(), match.end("day"), found
                    yield match.start("last_day"), match.end(), found._replace(day=int(last_day))
                else:
                    yield match.start(), match.end(), found
                text = text[: match.start()] + "\0" * len(match[0]) + text[match.end() :]


def read_period(cell: str, day_first: bool = False) -> Period | None:
    """The period that a whole cell names."""
    cell = _WEEKDAY.sub("", cell)
    match = next(filter(None, (form.fullmatch(cell) for form in _FORMS)), None)
    return _period(match, day_first) if match else None


def day_comes_first(cells: Iterable[str]) -> bool | None:
    """How a column spells 03/04/2024, or None where its values leave that open."""
    pairs = [(int(match[1]), int(match[2]), "." in match[0]) for match in map(_SLASHED.match, cells) if match]
    if not pairs or any(second > 12 for _, second, _ in pairs):
        return False
    if any(first > 12 or dotted for first, _, dotted in pairs):
        return True
    return None


def _period(match: re.Match[str], day_first: bool) -> Period | None:
    parts = {
        name: int(part) if part.isdigit() else (_MONTHS | ORDINALS).get(part.lower(), 0)
        for name, part in match.groupdict().items()
        if part
    }
    year = parts.get("year", parts.get("short_year", 0))
    year += 2000 if 0 < year < 100 else 0
    if "week" in parts:
        return Period(year, week=parts["week"])
    if "half" in parts:
        return Period(year, parts["half"])
    month, day = parts.get("month", parts.get("first", 0)), parts.get("day", parts.get("second", 0))
    if "first" in parts and (day_first or month > 12) and day <= 12:
        month, day = day, month
    return period(year, parts.get("quarter", 0), month, day) if month <= 12 and day <= 31 else None
