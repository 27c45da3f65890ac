"""Split an answer into sentences, list items and table rows.

Markdown is replaced by spaces instead of being removed, so every position is a position in the answer.
"""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator

from msgspec import Struct

from dbt_grounded.answers.reading.figures import Figure, find_figures
from dbt_grounded.answers.result import Claim

Span = tuple[int, int]

_NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x2019: ord("'")}
_LINE = re.compile(r"[^\r\n]+")
_CODE_BLOCK = re.compile(
    r"^[ \t]*```(?:sql|python|sh|bash)\b.*?(?:^[ \t]*```|\Z)", re.IGNORECASE | re.MULTILINE | re.DOTALL
)
_MARKUP = re.compile(
    r"^[ \t]*(?:```\w*|(?:#{1,6}|[-*+•>]|\d{1,2}[.)])(?=[ \t]))"
    r"|[*`]+|\\(?=[$%_*])|(?<!\w)_+|(?<!_)_++(?!\w)|\]\([^()\s]{0,500}\)|https?://\S+|\[\^\d{1,2}\]",
    re.MULTILINE,
)
_RULE = re.compile(r"[\s|:]*+-[-\s|:]*")
_END = re.compile(r"(?<=[.!?])[\"')\u201d]?\s++(?=[^a-z$€£(])|(?<=[.!?])\s++(?=[$€£]\d)|(?<=。)")
_ABBREVIATION = re.compile(r"\b(?:vs|approx|ca|No|Mrs?|Ms|Dr|St|e\.g|i\.e|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.$")
_ASKS = re.compile(r"^(?:let me know\b[^;:\u2014]*|[^;:\u2014]*\?)$", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"(?<!\d)[,:]|[,:](?!\d)|[;()\u2014、]|\s[-\u2013]\s"
    r"|\b(?:and|but|while|whereas|although|though|because|which)\b"
)
_WORD = re.compile(r"[^\W_]")


class Sentence(Struct, frozen=True, kw_only=True):
    start: int
    end: int
    text: str
    header: str | None = None
    """For a row of a Markdown table, the table's header line."""
    asserts: bool = True
    """False for a table's header, and for a question or an offer of help that gives no amount."""


class AnswerText:
    """An answer without its Markdown, and the sentences and figures in it."""

    def __init__(self, original: str) -> None:
        self.original = original
        self.text = _MARKUP.sub(blank, _CODE_BLOCK.sub(blank, original.translate(_NARROW)))
        self.figures = find_figures(self.text)
        self.sentences = [sentence for sentence in self._split() if _WORD.search(sentence.text)]

    def figures_in(self, start: int, end: int) -> list[Figure]:
        first, last = (bisect_left(self.figures, at, key=lambda figure: figure.start) for at in (start, end))
        return self.figures[first:last]

    def sentences_in(self, start: int, end: int) -> list[Sentence]:
        """The sentences that overlap a span."""
        first = bisect_right(self.sentences, start, key=lambda sentence: sentence.end)
        return self.sentences[first : bisect_left(self.sentences, end, key=lambda sentence: sentence.start)]

    def clauses(self, sentence: Sentence) -> list[Span]:
        """The parts of a sentence between punctuation marks and conjunctions. A table's row is one part."""
        ends = [] if sentence.header else _CLAUSE_END.finditer(self.text, sentence.start, sentence.end)
        cuts = [sentence.start, *(at for match in ends for at in match.span()), sentence.end]
        spans = map(self.trim, cuts[::2], cuts[1::2])
        return [span for span in spans if _WORD.search(self.text, *span)]

    def unverified(self, span: Span, kind: str, reason: str) -> Claim:
        start, end = span
        text = self.original[start:end]
        return Claim(text=text, start=start, end=end, verdict="unverifiable", kind=kind, calculation=reason)

    def trim(self, start: int, end: int) -> Span:
        text = self.text[start:end]
        start += len(text) - len(text.lstrip())
        return start, start + len(text.strip())

    def _split(self) -> Iterator[Sentence]:
        lines = list(_LINE.finditer(self.text))
        header = None
        for line, following in zip(lines, [*lines[1:], None], strict=False):
            if "|" not in line[0]:
                header = None
            if header is None and "|" in line[0] and following and _RULE.fullmatch(following[0]):
                header = line[0]
                yield self._sentence(*line.span(), is_header=True)
            elif header is not None:
                yield self._sentence(*line.span(), header=header)
            else:
                yield from self._split_prose(*line.span())

    def _split_prose(self, start: int, end: int) -> Iterator[Sentence]:
        for stop in _END.finditer(self.text, start, end):
            if not _ABBREVIATION.search(self.text, max(stop.start() - 8, start), stop.start()):
                yield self._sentence(start, stop.end())
                start = stop.end()
        yield self._sentence(start, end)

    def _sentence(self, start: int, end: int, header: str | None = None, is_header: bool = False) -> Sentence:
        start, end = self.trim(start, end)
        text = self.text[start:end]
        asks = _ASKS.search(text) and all(figure.is_bare for figure in self.figures_in(start, end))
        asserts = not (is_header or asks)
        return Sentence(start=start, end=end, text=text, header=header, asserts=asserts)


def blank(match: re.Match[str]) -> str:
    return " " * len(match[0])


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]
