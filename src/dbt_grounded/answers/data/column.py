"""One column of a query result, and the type that its values have."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Literal

from dbt_grounded.answers.reading.figures import CURRENCIES, DIGITS, SCALES, spellings
from dbt_grounded.answers.reading.words import composed, name_words, phrase

ColumnType = Literal["BIGINT", "DOUBLE", "BOOLEAN", "VARCHAR"]

_NULLS = {"", "NULL", "null", "NaN", "nan", "<NA>", "NaT"}
_NO_NUMBER = {"none", "n/a", "na", "#n/a", "nil", "-", "--", "\u2013", "\u2014", "?"}
"""These mean a missing value among numbers. Among names, `NA` may be North America."""
_NUMBER = re.compile(
    rf"(\()?([-\u2212\u2013+])? ?(?:[$€£¥₹]|USD|EUR|GBP)?\s?(-)?(?!0\d)({DIGITS})([eE][-+]?\d\d?)?([kKMB])?"
    r"\s?(?:[%$€£]|USD|EUR|GBP)?(?(1)\))(-)?"
)
_SYMBOL = re.compile("[%$€£¥₹]")


class ResultColumn:
    def __init__(self, name: str, values: Sequence[object], decimal_comma: bool = False) -> None:
        self.name = composed(name)
        self.values = values
        self.words = name_words(name)
        self._decimal_comma = decimal_comma

    @cached_property
    def texts(self) -> list[str]:
        """Each value as text. A missing value is the empty string."""
        texts = ("" if value is None else composed(str(value)).strip() for value in self.values)
        return ["" if text in _NULLS else text for text in texts]

    @cached_property
    def numbers(self) -> list[float | None] | None:
        """Each value as a number, or None if any value is something else."""
        if set(map(type, self.values)) <= {int, float, Decimal, type(None)}:
            return list(map(_finite, self.values))
        matches = {}
        for text in set(self.texts):
            if text and text.lower() not in _NO_NUMBER:
                if not (match := _NUMBER.fullmatch(text)):
                    return None
                matches[text] = (match, spellings(match[4]))
        for mark in ",." if self._decimal_comma else ".,":
            if matches and all(mark in spelt for _, spelt in matches.values()):
                read = {text: _number(match, spelt[mark]) for text, (match, spelt) in matches.items()}
                return list(map(read.get, self.texts))
        return None

    @cached_property
    def type(self) -> ColumnType:
        if self.numbers is None:
            is_boolean = {text.lower() for text in set(self.texts)} - {""} in (
                {"true", "false"},
                {"true"},
                {"false"},
            )
            return "BOOLEAN" if is_boolean else "VARCHAR"
        present = [number for number in self.numbers if number is not None]
        return "BIGINT" if present and all(n.is_integer() and abs(n) < 2**53 for n in present) else "DOUBLE"

    @cached_property
    def typed_values(self) -> Sequence[float | str | bool | None]:
        """The values as `type` holds them."""
        if self.numbers is not None:
            return (
                [n if n is None else int(n) for n in self.numbers] if self.type == "BIGINT" else self.numbers
            )
        if self.type == "BOOLEAN":
            return [text.lower() == "true" if text else None for text in self.texts]
        return [text or None for text in self.texts]

    @cached_property
    def symbol(self) -> str:
        """The currency or percent sign that its numbers were written with."""
        match = _SYMBOL.search(next(filter(None, self.texts), "")) if self.numbers else None
        return match[0] if match else ""

    @property
    def currency(self) -> str:
        """The symbol of the currency that its name or its values give, if any."""
        return next((CURRENCIES[mark] for mark in (self.symbol, *self.words) if mark in CURRENCIES), "")

    @property
    def is_percentage(self) -> bool:
        """Whether its name or its values say that it is in percent."""
        return "%" in self.symbol + self.name or not {"pct", "percent", "percentage"}.isdisjoint(self.words)

    @cached_property
    def rows_by_name(self) -> dict[tuple[str, ...], list[int]]:
        """For a column of text, the rows that hold each value, keyed by the value's words."""
        rows = defaultdict(list)
        if self.type == "VARCHAR":
            names = {text: phrase(text) for text in set(self.texts)}
            for row, text in enumerate(self.texts):
                if names[text]:
                    rows[names[text]].append(row)
        return dict(rows)


def _finite(value: object) -> float | None:
    try:
        number = math.nan if value is None else float(value)  # type: ignore[arg-type]
    except (OverflowError, ValueError):
        return None
    return number if abs(number) < 1e100 else None


def _number(match: re.Match[str], digits: str) -> float | None:
    bracket, sign, inner_sign, _, exponent, scale, last_sign = match.groups("")
    size = float(digits + exponent) * SCALES.get(scale.lower(), 1)
    return _finite(-size if bracket or inner_sign or last_sign or sign not in ("", "+") else size)
