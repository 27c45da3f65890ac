"""Numbers as answers write them (`$1.2M`, `18,1 %`, `twelve`), and which values each one fits."""

import operator
import re
from collections.abc import Iterable
from itertools import pairwise
from math import prod
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

Fit = Literal["match", "near", "miss"]
Unit = Literal["", "percent", "points", "money", "times", "ordinal"]

_SCALE_WORDS = {
    1e2: "hundred",
    1e3: "k thousand thousands tsd tausend mil mille mila duizend 千",
    1e4: "万 萬 만",
    1e5: "lakh lakhs",
    1e6: "m mm mn million millions mio mill millionen millón millones milhão milhões mi milione milioni mln "
    "miljoen 百万",
    1e7: "crore crores",
    1e8: "億 亿 억",
    1e9: "b bn billion billions mrd md mds mld milliard milliards milliarde milliarden miliardo miliardi "
    "miljard bilhão bilhões bi",
    1e12: "trillion tn 兆",
}
SCALES = {word: scale for scale, words in _SCALE_WORDS.items() for word in words.split()}
CURRENCIES = {symbol: symbol for symbol in "$€£¥₹"}
CURRENCIES |= {"usd": "$", "dollar": "$", "eur": "€", "euro": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}
_ALSO_UNITS = ("m", "mm", "mi", "b")
"""`5m` may be five million, five metres or five minutes."""
_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
_SMALL += "sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_CARDINALS = {word: n for n, word in enumerate(_SMALL.split())}
_CARDINALS |= {word: n * 10 for n, word in enumerate(_TENS.split(), 2)}
_HEDGES = ("about", "around", "approximately", "approx.", "roughly", "nearly", "almost", "close to", "~", "≈")
_BOUND_WORDS = {
    operator.gt: "more than,greater than,over,above,beyond,north of,in excess of,>,exceed,exceeds,exceeded,"
    "exceeding,tops,topped,topping,surpassed,surpasses,surpassing",
    operator.lt: "less than,fewer than,under,below,south of,short of,shy of,<",
    operator.ge: "at least,upwards of,≥,or more,or higher,or above,+",
    operator.le: "at most,up to,within,≤,or less,or fewer,or lower,or below",
}
_BOUNDS = {words: test for test, listed in _BOUND_WORDS.items() for words in listed.split(",")}
_BOUNDS_AFTER = [words for words in _BOUNDS if words.startswith(("or ", "+"))]


def _any_of(options: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(options, key=len, reverse=True)))


DIGITS = (
    r"\d{1,3}(?:[ \u00a0\u202f'\u2019]\d{3}){1,6}(?!\d)(?:[.,]\d{1,20})?"
    r"|\d{1,30}(?:[.,]\d{1,20}){0,8}|\.\d{1,20}"
)
_WORD_END = r"(?![a-zà-ÿ])"
_SCALE = re.compile(rf"(?:{_any_of(SCALES)}){_WORD_END}", re.IGNORECASE)
_FIGURE = re.compile(
    rf"""
    (?:(?<![a-z0-9_%])(?P<sign>[-+\u2212\u2013]))?
    (?:(?P<currency>[$€£¥₹]|\b(?:usd|eur|gbp|chf))\s?(?P<inner_sign>[-\u2212])?|(?<![a-z0-9_]))
    (?:(?P<digits>{DIGITS})
      |\b(?P<words>(?:{_any_of(_TENS.split())})-(?:{_any_of(_SMALL.split())})|{_any_of(_CARDINALS)})\b)
    (?P<scale>(?:\s?{_SCALE.pattern}){{1,2}})?
    (?:\s?(?P<percent>%|(?:per\ ?cent|prozent|por\ ciento|pct)\b)
      |[\s-]?(?P<points>percentage[\ -]points?|pp)\b
      |(?P<times>[x\u00d7])(?![a-z0-9])
      |(?P<ordinal>st|nd|rd|th)\b
      |\s?(?P<last_currency>[$€£](?!\s?\d)|(?:usd|eur|gbp|dollars?|euros?)\b)
      |(?P<rating>(?<=[.,]\d)|(?<=[.,]\d\d))(?:/|\ out\ of\ )(?:5|10|100)\b(?![.,]\d)
    )?""",
    re.IGNORECASE | re.VERBOSE,
)
_QUALIFIER = re.compile(
    rf"(?<![a-z])({_any_of({*_HEDGES, *_BOUNDS}.difference(_BOUNDS_AFTER))})\s*$", re.IGNORECASE
)
_QUALIFIER_AFTER = re.compile(rf"(?: (?=or))?({_any_of(_BOUNDS_AFTER)})(?![\w$€£])", re.IGNORECASE)
_DENOMINATOR = re.compile(
    r"[ -](?:half|halves|(?:third|quarter|fourth|fifth|sixth|eighth|tenth|dozen)s?)\b", re.IGNORECASE
)
_RANGE_JOINT = re.compile(r"\s?[-\u2013]\s?| (?:to|and) ")
_GROUPING = str.maketrans("", "", " \u00a0\u202f'\u2019")
_POINT_STYLE = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?")
_COMMA_STYLE = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+)(?:,\d+)?")
_ENGLISH = re.compile(r"\b(?:the|with|and|were|from|has|had)\b", re.IGNORECASE)
_UNITS: dict[str, Unit] = {
    "percent": "percent",
    "points": "points",
    "times": "times",
    "ordinal": "ordinal",
    "currency": "money",
    "last_currency": "money",
}


class Reading(Struct, frozen=True):
    """One value that a figure can mean. `step` is what its last digit is worth."""

    value: float
    step: float

    def fit(self, actual: float, hedged: bool) -> Fit:
        size, error = abs(self.value), abs(actual - self.value) - abs(actual) * 1e-12
        step = self.step
        if size > 0 and step >= 1 and (hedged or size >= 1000):
            while round(size) % round(step * 10) == 0:  # The zeros of 12,000 may be rounding.
                step *= 10
        match = max(self.step / 2, min(step / 2, size * (0.12 if hedged else 0.005)), size * 0.015 * hedged)
        if error <= match:
            return "match"
        near = max(size * 0.05, min(step / 2, size * 0.25)) if hedged else min(step / 2, size * 0.02)
        is_cut_off = 0 < abs(actual) - size < self.step * 0.999 < size / 8 and actual * self.value > 0
        return "near" if error <= near or is_cut_off else "miss"


class Figure(Struct, frozen=True, kw_only=True):
    """A number in an answer. It has two readings if it is as ambiguous as `1.234` or `5m`."""

    start: int
    end: int
    digits: str
    """As written, without sign, scale or unit."""
    readings: tuple[Reading, ...]
    unit: Unit = ""
    currency: str = ""
    scale: float = 1
    is_signed: bool = False
    qualifier: str = ""
    """The hedge or bound beside it, such as `about`, `more than` or `or more`."""
    is_bound: bool = False
    """Whether the qualifier is known to be a bound. In `over 12 months` it is not."""
    has_denominator: bool = False
    """As in `three quarters`, which may be a fraction or a count."""

    @property
    def value(self) -> float:
        return self.readings[0].value

    @property
    def qualifier_before(self) -> str:
        return "" if self.qualifier in _BOUNDS_AFTER else self.qualifier

    @property
    def is_hedged(self) -> bool:
        return self.qualifier in _HEDGES

    @property
    def is_spelled(self) -> bool:
        return self.digits[0].isalpha()

    @property
    def is_bare(self) -> bool:
        """Whether it is a whole number with no unit, as a count, a year or a day is."""
        return self.unit in ("", "ordinal") and self.readings[0].step == 1

    @property
    def is_year(self) -> bool:
        return self.is_bare and self.digits.isdigit() and 1900 < self.value < 2100

    def fit(self, actual: float, hedged: bool = False) -> Fit:
        """`near` is neither right nor wrong: digits cut off instead of rounded, or a stretched hedge."""
        fits = {reading.fit(actual, hedged or self.is_hedged) for reading in self.readings}
        return "match" if "match" in fits else "near" if "near" in fits else "miss"

    def bounds(self, actual: float) -> bool | None:
        """Whether `actual` is within the bound, for a figure such as `more than 5`. None for any other."""
        return bool(_BOUNDS[self.qualifier](actual, self.value)) if self.qualifier in _BOUNDS else None


def spellings(digits: str) -> dict[str, str]:
    """What the digits mean in Python's notation, for each decimal mark that they can be read with."""
    digits = digits.translate(_GROUPING)
    found = {}
    if _POINT_STYLE.fullmatch(digits):
        found["."] = digits.replace(",", "")
    if _COMMA_STYLE.fullmatch(digits):
        found[","] = digits.replace(".", "").replace(",", ".")
    return found


def find_figures(text: str) -> list[Figure]:
    matches = list(_FIGURE.finditer(text))
    spelt = [spellings(match["digits"]) for match in matches if match["digits"]]
    marks = {mark for options in spelt if len(options) == 1 for mark in options}
    if not marks and _ENGLISH.search(text):
        marks = {"."}
    figures = [_figure(match, marks) for match in matches]
    for index, (low, high) in enumerate(pairwise(figures)):
        if low.scale == 1 != high.scale and _RANGE_JOINT.fullmatch(text, low.end, high.start):
            # In `$1.2-1.5M` the scale belongs to both ends.
            scaled = [Reading(r.value * high.scale, r.step * high.scale) for r in low.readings]
            figures[index] = replace(low, readings=(*low.readings, *scaled))
    return figures


def _figure(match: re.Match[str], marks: set[str]) -> Figure:
    if match["words"]:
        written = [str(sum(_CARDINALS.get(word, 0) for word in match["words"].casefold().split("-")))]
    else:
        # Digits that are no number, as in `1.2.3`, still have to be accounted for.
        options = spellings(match["digits"]) or {".": "nan"}
        written = [text for mark, text in options.items() if mark in marks] or list(options.values())
    unit: Unit = next((unit for group, unit in _UNITS.items() if match[group]), "")
    words = _SCALE.findall(match["scale"] or "")
    scale = prod(SCALES.get(word.casefold(), 1) for word in words)
    scales = [scale, 1] if unit != "money" and words and words[0] in _ALSO_UNITS else [scale]
    sign = match["sign"] or match["inner_sign"]
    direction = -1 if sign and sign != "+" else 1
    qualifier = _QUALIFIER.search(match.string, max(match.start() - 20, 0), match.start())
    qualifier = qualifier or _QUALIFIER_AFTER.match(match.string, match.end())
    return Figure(
        start=match.start(),
        end=match.end(),
        digits=match["digits"] or match["words"],
        readings=tuple(
            Reading(direction * float(text) * factor, 10.0 ** -len(text.partition(".")[2]) * factor)
            for text in dict.fromkeys(written)
            for factor in scales
        ),
        unit=unit,
        currency=CURRENCIES.get((match["currency"] or match["last_currency"] or "").lower().rstrip("s"), ""),
        scale=scale,
        is_signed=bool(sign),
        qualifier=qualifier[1].lower() if qualifier else "",
        has_denominator=bool(match["words"] and _DENOMINATOR.match(match.string, match.end())),
    )


def show(value: float, figure: Figure | None = None) -> str:
    """A computed value for a person to read, in the unit of the figure that it is compared with."""
    digits = f"{value:,.{2 if abs(value) >= 1 else 4}f}".rstrip("0").rstrip(".")
    if figure and figure.unit == "percent":
        return f"{digits}%"
    return f"{'-' * (value < 0)}{figure.currency}{digits.lstrip('-')}" if figure else digits
