"""One column of a result, read as numbers, dates or names only when a claim asks."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import pairwise

from dbt_grounded.answers.reading.dates import Period, day_comes_first, find_periods, period, read_period
from dbt_grounded.answers.reading.numbers import CURRENCIES, DIGITS, SCALES, spellings
from dbt_grounded.answers.reading.words import listed, listed_stems, searchable, stem, stems

_MISSING = {spell(word) for word in listed("missing") for spell in (str.lower, str.upper, str.title)} | {
    "",
    "NaN",
}
_NUMBER = re.compile(
    rf"(\()?([-\u2212\u2013+])? ?(?:[$€£¥₹]|USD|EUR|GBP)?\s?(-)?({DIGITS})([eE][-+]?\d\d?)?([kKMB])?"
    r"\s?(?:[%$€£]|USD|EUR|GBP)?(?(1)\))(-)?"
)
_SYMBOLS = str.maketrans("", "", "$€£%,")
_OTHER_STYLE = re.compile(r",\d{1,2}(?![\d,])|,\d{4}|\.\d{3}[.,]|\b0,")
_IN_TEXT = re.compile(r"\d{1,20}(?:,\d{3}){0,6}(?:\.\d{1,20})?|(?<!\w)\.\d{1,20}")
_CLOCK = re.compile(r"(\d{1,3}):(\d\d(?:\.\d{1,6})?)")
_BRACKETED = re.compile(r"\( ?(\d{1,20}) ?\)$")
_PACKED = re.compile(r"\d ?[-\u2013:/+] ?\d|\( ?\d|^\d")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}\.\d{3}|\d{1,3}")
_CENTS = re.compile(r"[\d,]+\.\d?[1-9]0?")
_SAMPLE = 40
_MOSTLY = 0.75


class Column:
    def __init__(self, name: str, values: Sequence[object], decimal_comma: bool = False) -> None:
        self.name = name
        self.values = values
        self.words = frozenset(stems(name)) | ({"percent"} if "%" in name else set())
        self.parts: tuple[Column, ...] = (self,)
        """The result's own columns that it is worked out from."""
        self._decimal_comma = decimal_comma

    def named_like(self, kind: str) -> bool:
        """Whether the name has a word of that list in `words.toml`."""
        return not self.words.isdisjoint(listed_stems(kind))

    @cached_property
    def initials(self) -> str:
        return "".join(word[0] for word in stems(self.name)) if len(self.words) > 2 else ""

    @cached_property
    def abbreviations(self) -> list[str]:
        """Words of the name that may be initials."""
        return [word for word in re.findall("[a-z]+", self.name.lower()) if 1 < len(word) < 5]

    @cached_property
    def texts(self) -> list[str]:
        """Empty where the value is missing."""
        texts = (str(value).strip() for value in self.values)
        return ["" if text in _MISSING else text for text in texts]

    @cached_property
    def _sample(self) -> list[str]:
        spread = (str(value).strip() for value in self.values[:: len(self.values) // _SAMPLE + 1])
        return [text for text in spread if text not in _MISSING] or [t for t in self.texts if t][:_SAMPLE]

    def _mostly(self, results: Iterable[object]) -> bool:
        return sum(result is not None for result in results) >= max(len(self._sample) * _MOSTLY, 1)

    @cached_property
    def is_numeric(self) -> bool:
        return self._mostly(map(_NUMBER.fullmatch, self._sample)) and self.periods is None

    @cached_property
    def is_key(self) -> bool:
        """Its numbers name rows, as an id or a week does, and do not measure them."""
        counts = self.named_like("tally") or self.named_like("money")
        plain = len(self.words) == 1 and not self.name.lower().endswith("s")
        suffixed = self.name.lower().endswith(
            ("_id", " id", "_no", "_number", " number", "rank", "_of_day", "_of_week")
        )
        return self.is_numeric and (suffixed or (plain and self.named_like("key") and not counts))

    @cached_property
    def is_mixed(self) -> bool:
        """Numbers with notes among them, or text with scores and times in it."""
        if self.is_numeric:
            return not all(map(_NUMBER.fullmatch, self._sample))
        return not self.periods and sum(bool(_PACKED.search(text)) for text in self._sample) * 3 > len(
            self._sample
        )

    @property
    def is_code(self) -> bool:
        """The digits of `WH-07` or `Tier 2` measure nothing."""
        return all(text[0].isalpha() for text in self._sample)

    @cached_property
    def has_one_unit(self) -> bool:
        """Each cell is like `189.5 km`."""
        units = {text.lstrip("0123456789., ") for text in self._sample}
        return len(units) == 1 and units.pop().isalpha()

    @cached_property
    def is_unique(self) -> bool:
        return len(set(self.texts)) == len(self.texts)

    @property
    def is_measure(self) -> bool:
        return self.is_numeric and not self.is_key

    @cached_property
    def numbers(self) -> list[float | None]:
        """For a column of text such as `5 strokes`, the one number in each cell. Empty if there are none."""
        if not self.is_numeric:
            has_numbers = self.periods is None and self._mostly(map(_number_in, self._sample))
            return [_number_in(text) for text in self.texts] if has_numbers else []
        if set(map(type, self.values)) <= {int, float, Decimal, type(None)}:
            return [_finite(value) for value in self.values]
        joined = "\n".join(self.texts)
        comma = bool(_OTHER_STYLE.search(joined)) or (
            self._decimal_comma and not re.search(r"\.(?!\d{3}\b)", joined)
        )
        if not comma:
            try:
                return [_finite(text.translate(_SYMBOLS) or None) for text in self.texts]
            except ValueError:
                pass
        return [_number(text, comma) for text in self.texts]

    @cached_property
    def periods(self) -> list[Period | None] | None:
        if self.words in ({"month"}, {"quarter"}) and all(t.isdecimal() and len(t) < 3 for t in self._sample):
            (part,) = self.words
            return [period(**{part: int(t)}) if t.isdecimal() and len(t) < 3 else None for t in self.texts]
        if not self._mostly(read_period(text) for text in self._sample if len(text) < 50):
            return None
        bare_years = all(text.isdigit() for text in self._sample)
        is_counted = self.is_from_query and (self.name.endswith("s") or min(self._sample) < "19")
        if (
            bare_years
            and "year" not in self.words
            and (is_counted or self.named_like("tally") or self.named_like("money"))
        ):
            return None
        distinct = set(self.texts)
        day_first = day_comes_first(distinct)
        if day_first is None:
            # 01/02 and 01/03 in a column of months are months. Anything else is left as text.
            if "month" not in self.words:
                return None
            day_first = all(text.startswith(("01", "1/")) for text in self._sample)
        read = {text: read_period(text, day_first) for text in distinct}
        return [read[text] for text in self.texts]

    @cached_property
    def has_unreadable_dates(self) -> bool:
        """Day and month in an open order, or a spreadsheet's serial numbers."""
        is_serial = self.words & {stem("date"), "day"} and all(
            len(t) == 5 and t.isdigit() for t in self._sample
        )
        return self.periods is None and (bool(is_serial) or day_comes_first(self._sample) is None)

    @cached_property
    def rows_by_period(self) -> dict[Period, list[int]]:
        groups = defaultdict(list)
        for row, when in enumerate(self.periods or ()):
            if when:
                groups[when].append(row)
        return dict(groups)

    @cached_property
    def order(self) -> list[int]:
        """Each row's place in time. Dates without a year are taken in the order of the result."""
        if not self.periods:
            return [int(number or 0) for number in self.numbers] or list(range(len(self.values)))
        held = list(self.rows_by_period)
        wraps = (
            not held[0].year
            and sum(a > b for a, b in pairwise(held)) == 1
            and held[-1] < held[0]
            and len(held) > 2
        )
        places = {when: place for place, when in enumerate(held if wraps else sorted(held))}
        return [places[when] if when else -1 for when in self.periods]

    @cached_property
    def rows_by_name(self) -> dict[str, list[int]]:
        """Each value as `searchable` words with a space either side."""
        if self.is_numeric or self.periods:
            return {}
        groups = defaultdict(list)
        lines = searchable("\n".join(text.replace("\n", " ") for text in self.texts))
        for row, name in enumerate(f" {lines} ".split("\n")):
            if name.strip():
                groups[name].append(row)
        return dict(groups)

    @cached_property
    def names(self) -> str:
        return "\n".join(self.rows_by_name)

    @cached_property
    def name_words(self) -> frozenset[str]:
        return frozenset(self.names.split())

    @cached_property
    def searchable_name(self) -> str:
        return f" {searchable(self.name)} "

    @cached_property
    def heading_period(self) -> Period | None:
        """The period in a name such as `revenue_2024`."""
        return next((found for *_, found in find_periods(self.name.replace("_", " "))), None)

    @cached_property
    def currency(self) -> str:
        marks = [*self.words, *self.name, *"".join(self._sample[:3])]
        return next((CURRENCIES[mark] for mark in marks if mark in CURRENCIES), "")

    @cached_property
    def percent_factors(self) -> tuple[float, ...]:
        """What turns its values into percentages. Empty for a column that holds none."""
        if any("%" in text for text in self._sample):
            return (1,)
        if not self.is_measure or self.currency:
            return ()
        largest = max((abs(number) for number in self.numbers if number), default=0)
        fractional = any("." in text or "," in text for text in self._sample)
        if self.named_like("percent"):
            return (1, 100) if largest <= 1 else (1,)
        if largest <= 1 and fractional:
            return (100,)
        if self.named_like("rate") and (largest <= 100 or (largest <= 200 and fractional)):
            return (1, 100) if largest < 5 else (1,)
        return ()

    @cached_property
    def unit_factors(self) -> tuple[float, ...]:
        """What a name such as `revenue_millions` or `amount_cents`, or a spelling like `1.234`, may mean."""
        scales = [SCALES[word] for word in self.words if word in SCALES and len(self.words) > 1]
        scales += [SCALES[word[0]] for word in self.words if word[0] in SCALES and word[1:] in CURRENCIES]
        if self._may_be_thousands:
            scales.append(1000)
        return (0.01, 1) if "cent" in self.words else (1, *scales)

    @property
    def _may_be_thousands(self) -> bool:
        is_text = isinstance(self.values[0], str) and not self._decimal_comma
        return is_text and "." in "".join(self._sample) and all(map(_AMBIGUOUS.fullmatch, self._sample))

    @cached_property
    def is_money(self) -> bool:
        # Whole things have no decimals, so `order_total` and `refunds` with cents are amounts.
        has_cents = (
            self.named_like("tally")
            and not self.named_like("averaged")
            and any(map(_CENTS.fullmatch, self._sample))
        )
        is_named = self.named_like("money") and not self.named_like("counting")
        return bool(self.currency) or ((is_named or has_cents) and not self.percent_factors)

    @property
    def is_from_query(self) -> bool:
        """Typed values or a name in snake case come from a database, not from a page."""
        return "_" in self.name or any(isinstance(value, int | float | Decimal) for value in self.values[:3])

    @cached_property
    def is_tally(self) -> bool:
        """It counts things. A database's whole numbers under a plural, as `open_bugs`, do so too."""
        is_counted = self.name.endswith(("s", "ed", "sent")) and not self.named_like("durations")
        return self.named_like("tally") or (
            is_counted and all(type(v) is int and v >= 0 for v in self.values[:_SAMPLE])
        )

    @property
    def is_placing(self) -> bool:
        """The lowest number is the best. `finish_rate` and `orders_placed` are no places."""
        is_other = any(map(self.named_like, ("rate", "money", "tally"))) or self.name.lower().endswith(
            ("ed", "s")
        )
        return self.named_like("placing") and (len(self.words) == 1 or not is_other)

    @property
    def is_duration(self) -> bool:
        is_plural = any(unit in self.name.lower() for unit in ("days", "hours", "minutes", "seconds", "_ms"))
        return is_plural and not self.is_money

    @property
    def is_unwelcome(self) -> bool:
        """Less of it is better. `on_time_pct` is no time."""
        return self.named_like("unwelcome") and not (self.percent_factors and stem("time") in self.words)

    @property
    def is_metric(self) -> bool:
        """Money, a count or a rate: what a sentence may speak of without naming it."""
        return self.is_measure and (self.is_money or self.is_tally or bool(self.percent_factors))

    @property
    def is_additive(self) -> bool:
        """Whether a figure for several rows means their sum."""
        adds = self.is_money or self.is_tally
        return self.is_measure and adds and not self.percent_factors and not self.named_like("averaged")


class Quotient(Column):
    """One column divided by another."""

    def __init__(self, top: Column, bottom: Column, is_rate: bool) -> None:
        pairs = zip(top.numbers, bottom.numbers, strict=True)
        super().__init__(
            f"{top.name} / {bottom.name}", [a / b if a is not None and b else None for a, b in pairs]
        )
        self.parts = (top, bottom)
        self.words = frozenset([stem("rate") if is_rate else "per"]) | (
            top.words & (listed_stems("welcome") | listed_stems("unwelcome"))
        )
        self.is_numeric, self.periods, self.is_tally = True, None, False
        self.percent_factors, self.unit_factors = (100,) * is_rate, top.unit_factors
        self.currency = "" if is_rate else top.currency


def _finite(value: object) -> float | None:
    try:
        number = math.nan if value is None else float(value)  # type: ignore[arg-type]
    except OverflowError:
        return None
    return number if abs(number) < 1e100 else None


def _number(text: str, decimal_comma: bool) -> float | None:
    match = _NUMBER.fullmatch(text)
    if not match or not (written := spellings(match[4])):
        return None
    bracket, sign, inner_sign, _, exponent, scale, last_sign = match.groups("")
    size = float(written[-1 if decimal_comma else 0] + exponent) * SCALES.get(scale.lower(), 1)
    return -size if bracket or inner_sign or last_sign or sign not in ("", "+") else size


def _number_in(text: str) -> float | None:
    if clock := _CLOCK.fullmatch(text):
        return int(clock[1]) * 60 + float(clock[2])
    if bracketed := _BRACKETED.search(text):
        return float(bracketed[1])
    found = numbers_in(text.partition("(")[0])
    return found[0] if len(found) == 1 else None


def numbers_in(text: str) -> list[float]:
    return [float(digits.replace(",", "")) for digits in _IN_TEXT.findall(text)]
