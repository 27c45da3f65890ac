"""Numbers as answers and cells write them: `$1.2M`, `18,1 %`, `twenty-one`, `more than a third`."""

import operator
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from dbt_grounded.answers.reading.words import VOCABULARY, any_of, listed, meanings, phrases

Unit = Literal["", "percent", "points", "money", "times", "ordinal"]
Fit = Literal["match", "near", "miss"]

_NUMBERS = VOCABULARY["numbers"]
SCALES: dict[str, float] = _NUMBERS["scales"]
CURRENCIES: dict[str, str] = _NUMBERS["currencies"]
ORDINALS = {word: n for n, word in enumerate(phrases(_NUMBERS["ordinals"]), 1)}
CARDINALS = {word: n for n, word in enumerate(phrases(_NUMBERS["small"]))} | {
    word: n * 10 for n, word in enumerate(phrases(_NUMBERS["tens"]), 2)
}
_BOUNDS = meanings("bounds")
_COMPARE = {">": operator.gt, "<": operator.lt, ">=": operator.ge, "<=": operator.le}

_SPACED_GROUPS = r"\d{1,3}(?:[ \u00a0\u202f'\u2019]\d{3}){1,6}(?!\d)(?:[.,]\d{1,20})?"
DIGITS = _SPACED_GROUPS + r"|\d{1,30}(?:[.,]\d{1,20}){0,8}|\.\d{1,20}"
_CARDINAL = any_of(CARDINALS)
_LONG_SCALE = any_of(word for word in SCALES if len(word) > 2)
_FIGURE = re.compile(
    rf"""(?<![\w.])(?<!\d/)
    (?!(?:(?<=add\ )|(?<=adds\ )|(?<=sums\ )|(?<=ed\ )|(?<=adding\ )|(?<=went\ ))up\ to)
    (?:(?<![-=])(?P<bound>{any_of(_BOUNDS)})(?:[ ]|(?<=[<>=≤≥]))
        (?:the\ (?=\S{{1,20}}\ (?:{any_of(listed("marks"))})))?
      | (?P<tilde>[~≈])\ ?)?
    (?:
      (?:an?|(?P<numerator>one|two|three|four))[ -](?P<part>{any_of(_NUMBERS["parts"])})
        (?:s?(?=\ of\b)|(?<!quarter)s?\b(?![ -]\w))
    | (?<!first\ )(?<!second\ )(?P<half>half)\b(?!-)
    | (?P<odds>one|1|(?:{_CARDINAL}|\d)(?=\ in\ (?:ten|10)\b))\ in\ (?:every\ )?
        (?P<chances>{_CARDINAL}|[1-9]\d?0?)\b(?![.,/-]\d|\ ?%)
    | (?!once\ (?!in\b|on\b|at\b|during\b)[a-z])(?P<multiple>{any_of(_NUMBERS["multiples"])})\b(?!-)
    | (?P<ordinal>{any_of(ORDINALS)})\b(?!-place\ (?-i:[A-Z]))
    | (?:
        (?P<sign>(?<![\d%]\ )(?<!%)[-\u2212\u2013+]
          | (?:(?<=\ a\ )|(?<=\ (?:at|of|is)\ )|(?<=with\ )|(?<=was\ ))-\ (?=\d\d?\b(?![.,]\d)))?
        (?P<currency>(?:us)?[$€£¥₹]\ ?|(?:usd|eur|gbp)\ ?)?
        (?P<hash>\#|no\.\ |(?<=ranks\ )number\ |(?<=ranked\ )number\ )?(?P<inner_sign>[-\u2212])?
        (?P<digits>{DIGITS})(?!\d)
      | (?!one\ of\ (?:the|our|your)\ (?:\w+est|most|least|top|best|worst))(?<!number\ )
        (?P<words>(?:{_CARDINAL}|a(?=\ (?:{_LONG_SCALE})))
          (?:(?:[ -]|(?<=hundred)\ and\ )(?:{_CARDINAL}|{_LONG_SCALE})\b){{0,8}})\b
      )
      (?:(?P<scale>\ ?(?:{_LONG_SCALE}|bn|mn)|k|mm?|b|\ (?-i:[KMB]))\b)?
      (?: (?P<points>[ -]?(?:percentage[ -]points?|pp|ppts?)\b) | (?P<basis>\ ?(?:basis\ points?|bps)\b)
        | (?P<percent>\ ?(?:%|per\ ?cent\b|pct\b)) | (?P<times>\ ?[x\u00d7](?![\w]|\ ?\d)|\ times\b|-?fold\b)
        | (?P<nth>(?:st|nd|rd|th)\b) | \ ?(?P<named_currency>[€£](?!\ ?\d)|(?:usd|eur|gbp|dollar|euro)s?\b)
      )?
      (?P<or_more>\+(?!\ ?\d)|\ or\ (?:more|higher|above)\b(?!\ [$\d]))?
      (?P<or_less>\ or\ (?:less|fewer|lower|below)\b(?!\ [$\d]))?
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_GROUPING = str.maketrans("", "", " \u00a0\u202f'\u2019")
_COMMA_GROUPS = re.compile(r"[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}(?:\.\d+)?")
_DOT_GROUPS = re.compile(r"[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?")
_PLAIN = re.compile(r"\d*[.,]?\d+")


class Figure(Struct, frozen=True):
    """A number in an answer. `step` is the worth of its last digit."""

    value: float
    step: float = 1.0
    unit: Unit = ""
    bound: str = ""
    """`about`, or a comparison such as `>=`."""
    currency: str = ""
    signed: bool = False
    spelled: bool = False
    scale: float = 1.0
    other_value: float | None = None
    """What `1.234` or `1,234` is by the other convention."""

    @property
    def is_limit(self) -> bool:
        return self.bound in _COMPARE

    @property
    def is_whole(self) -> bool:
        return self.step == 1 and self.value >= 0 and self.unit in ("", "times")

    def admits(self, actual: float) -> bool:
        """Whether this is a fair way to write `actual`."""
        if self.is_limit:
            return bool(_COMPARE[self.bound](actual, self.value))
        if self.other_value and abs(actual - self.other_value) <= min(self.scale, abs(actual) / 1000) / 2:
            return True
        return abs(actual - self.value) <= self._tolerance() + abs(actual) * 1e-13

    def fit(self, actual: float) -> Fit:
        """`near` is neither right nor wrong: digits cut off and not rounded, or a hedge stretched."""
        if self.admits(actual):
            return "match"
        if self.is_limit:
            return "near" if actual == self.value and self.step != 1 else "miss"
        cut_off = 0 < abs(actual) - abs(self.value) < self.step * 0.999 and actual * self.value > 0
        stretched = self.bound == "about" and abs(actual - self.value) <= max(abs(actual) * 0.05, self.step)
        return "near" if (cut_off and self.step < abs(self.value) / 8) or stretched else "miss"

    def _tolerance(self) -> float:
        size, step, hedged = abs(self.value), self.step, self.bound == "about"
        if size and step >= 1 and (hedged or size >= 1000):
            # The zeros of 12,000 may be rounding.
            while round(size) % round(step * 10) == 0:
                step *= 10
        rounding = min(step / 2, size * (0.12 if hedged else 0.04))
        return max(self.step / 2, rounding, size * 0.015 * hedged)


def spellings(digits: str) -> list[str]:
    """What some digits and separators can mean, as Python would write it. The English reading is first."""
    digits = digits.translate(_GROUPING)
    found = []
    if _COMMA_GROUPS.fullmatch(digits):
        found.append(digits.replace(",", ""))
    if _PLAIN.fullmatch(digits):
        found.append(digits.replace(",", "."))
    if _DOT_GROUPS.fullmatch(digits):
        found.append(digits.replace(".", "").replace(",", "."))
    return found


def find_figures(text: str) -> Iterator[tuple[int, int, Figure]]:
    for match in _FIGURE.finditer(text):
        if figure := _figure({name: part.lower() for name, part in match.groupdict().items() if part}):
            yield match.start(), match.end(), figure


def _figure(parts: dict[str, str]) -> Figure | None:
    bound = _BOUNDS.get(parts.get("bound", ""), "")
    for name, meaning in (("tilde", "about"), ("or_more", ">="), ("or_less", "<=")):
        bound = meaning if name in parts else bound
    if "part" in parts or "half" in parts:
        share = CARDINALS[parts.get("numerator", "one")] / _NUMBERS["parts"][parts.get("part", "half")]
        return Figure(share * 100, 7.0 if bound else 4.0, "percent", bound, spelled=True)
    if "odds" in parts:
        share = 100 * _spelled(parts["odds"]) / max(_spelled(parts["chances"]), 1)
        return Figure(share, min(share / 4, 10), "percent", bound, spelled=True)
    if "multiple" in parts:
        return Figure(_NUMBERS["multiples"][parts["multiple"]], 0.3, "times", bound, spelled=True)
    if "ordinal" in parts:
        return Figure(ORDINALS[parts["ordinal"]], unit="ordinal", spelled=True)

    written = spellings(parts["digits"]) if "digits" in parts else [str(_spelled(parts["words"]))]
    if not written:
        return None
    if parts.get("named_currency") == "€" and "." in parts.get("digits", ""):
        written.reverse()  # Who writes the sign last groups digits with points.
    scale = 0.01 if "basis" in parts else SCALES.get(parts.get("scale", "").strip(), 1.0)
    sign = parts.get("sign") or parts.get("inner_sign", "")
    factor = -scale if sign not in ("", "+") else scale
    currency = (parts.get("currency") or parts.get("named_currency", "")).strip().removeprefix("us$")
    return Figure(
        value=float(written[0]) * factor,
        step=10.0 ** -len(written[0].partition(".")[2]) * scale,
        unit=_unit(parts),
        bound=bound,
        currency=CURRENCIES.get(currency.rstrip("s"), ""),
        signed=bool(sign),
        spelled="words" in parts,
        scale=scale,
        other_value=float(written[1]) * factor if written[1:] else None,
    )


_UNITS: dict[str, Unit] = {
    "points": "points",
    "basis": "points",
    "percent": "percent",
    "times": "times",
    "nth": "ordinal",
    "hash": "ordinal",
    "currency": "money",
    "named_currency": "money",
}


def _unit(parts: dict[str, str]) -> Unit:
    return next((unit for part, unit in _UNITS.items() if part in parts), "")


def _spelled(words: str) -> int:
    total = group = 0
    for word in re.split("[ -]", words):
        if word == "hundred":
            group = max(group, 1) * 100
        elif word in SCALES:
            total, group = total + max(group, 1) * int(SCALES[word]), 0
        else:
            group += int(word) if word.isdecimal() else CARDINALS.get(word, 0)
    return total + group


def show(value: float) -> str:
    """A computed value for a person to read."""
    return f"{value:,.{2 if abs(value) >= 1 else 4}f}".rstrip("0").rstrip(".")
