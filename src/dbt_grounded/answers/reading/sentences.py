"""Cut an answer into sentences, list items and table rows, without their Markdown."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Literal

from msgspec import Struct

from dbt_grounded.answers.reading.words import any_of, listed

Form = Literal["prose", "item", "row", "heading"]

_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_LINE = re.compile(r"[^\r\n]+")
_MARKER = re.compile(r"\s*(?:(?P<heading>#{1,6})|(?P<item>[-*+•]|(?P<number>\d{1,3})[.)])|>)\s+")
_MARKUP = re.compile(
    r"[*`]+|\\(?=[$%_*])|(?<!\w)_+|(?<!_)_++(?!\w)|\]\([^()\s]{0,500}\)|https?://\S+|\[\^?\d{1,2}\]"
)
_END = re.compile(r"(?<=[.!?])[\"')\u201d]?\s+(?=[^\sa-z])")
_ABBREVIATION = re.compile(
    rf"(?P<name>\b(?i:{any_of(listed('lettered'))}) [A-Z]\b)|"
    r"(?:\b(?:[A-Z]|vs|approx|[Nn]o|Mrs?|Ms|Dr|St|Jr|e\.g|i\.e|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)"
    r"|\b(?:Inc|Corp|Co|Ltd)(?=\. [(\-\u2013\u2014$\d]))\.\s"
)
RULE = re.compile(r"[\s|+:]*+[-=─━═][-=─━═\s|+:┼┬┴├┤┌┐└┘╞╡╪┏┓┳┡┩╇╭╮╰╯]*")
_CELL = re.compile(r"(?<=\|)[^|]*(?=\|)|^[^|]+|[^|]+$")


class Sentence(Struct, frozen=True):
    """`places[i]` is where `text[i]` stands in the answer."""

    text: str
    places: Sequence[int]
    form: Form = "prose"
    number: int = 0
    """The number of the list item that it opens."""

    def span(self, start: int = 0, end: int | None = None) -> tuple[int, int]:
        return self.places[start], self.places[(end or len(self.text)) - 1] + 1

    def part(self, start: int, end: int, form: Form, number: int = 0) -> "Sentence":
        text = self.text[start:end]
        start += len(text) - len(text.lstrip())
        return Sentence(text.strip(), self.places[start : start + len(text.strip())], form, number)


def sentences(answer: str) -> Iterator[Sentence]:
    lines = list(_prose_lines(answer.translate(_FULL_WIDTH)))
    header: list[Sentence] = []
    for line, following in zip(lines, [*lines[1:], None], strict=False):
        if RULE.fullmatch(line.text):
            continue
        if "|" not in line.text:
            header = []
        elif not header and following and RULE.fullmatch(following.text):
            header = _cells(line)
            continue
        yield from filter(lambda sentence: sentence.text, [_row(header, line)] if header else _split(line))


def _prose_lines(answer: str) -> Iterator[Sentence]:
    """Code is not a claim, but a table in a code block is."""
    in_code = False
    for line in _LINE.finditer(answer):
        if line[0].lstrip().startswith("```"):
            in_code = not in_code
        elif line[0].strip() and (not in_code or line[0].lstrip().startswith("|")):
            yield Sentence(line[0], range(*line.span()))


def _plain(line: Sentence) -> Sentence:
    dropped = {index for match in _MARKUP.finditer(line.text) for index in range(*match.span())}
    if not dropped:
        return line
    kept = [index for index in range(len(line.text)) if index not in dropped]
    return Sentence("".join(line.text[i] for i in kept), [line.places[i] for i in kept], line.form)


def _split(line: Sentence) -> Iterator[Sentence]:
    marker = _MARKER.match(line.text)
    form: Form = "item" if marker and marker["item"] else "prose"
    line = line.part(marker.end() if marker else 0, len(line.text), form)
    all_bold = line.text.startswith("**") and line.text.find("**", 2) == len(line.text) - 2
    line = _plain(line)
    abbreviated = {match.end() - 1 for match in _ABBREVIATION.finditer(line.text) if not match["name"]}
    start, number = 0, int(marker["number"] or 0) if marker else 0
    for end in _END.finditer(line.text):
        if end.start() not in abbreviated:
            yield line.part(start, end.end(), form, number)
            start, number = end.end(), 0
    leads_in = (
        line.text.endswith(":") or (all_bold and line.text[-1:] != ".") or (marker and marker["heading"])
    )
    yield line.part(start, len(line.text), "heading" if leads_in else form, number)


def _cells(line: Sentence) -> list[Sentence]:
    line = _plain(line.part(0, len(line.text), "row"))
    return [line.part(*cell.span(), "row") for cell in _CELL.finditer(line.text)]


def _row(header: list[Sentence], line: Sentence) -> Sentence:
    """A table's row reads as `Region: North | Revenue: $5`."""
    texts, places = [], []
    for name, cell in zip(header, _cells(line), strict=False):
        if cell.text:
            label = "row" if name.text == "#" else name.text[:200]
            texts.append(f"{label}: {cell.text} | ")
            places.append([*[cell.places[0]] * (len(label) + 2), *cell.places, *[cell.places[-1]] * 3])
    return Sentence("".join(texts), list(chain(*places)), "row")
