"""Turn every word of a clause into a term: a row, a column, a figure or one of a few English words.

A clause with any other word has no terms, and nothing is decided about it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.answers.data.column import ResultColumn
from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.answers.reading.figures import Figure
from dbt_grounded.answers.reading.sentences import AnswerText, Span
from dbt_grounded.answers.reading.words import MONTHS, WORD, folded, singular

# Each term has a letter, so that the shapes of sentences can be written as regular expressions.
# R: some rows. C: a column of numbers. N: the name of any other column. F: a figure.
_WORDS = {
    "": "the, a, an, our, your, 's, we, there, number of, exactly, overall",
    "v": "is, are, was, were, has, have, had, sold, made, earned, spent, generated, recorded, "
    "reported, reached, brought in, came to, came in at, stands at, stood at, shows, returned, :, =",
    "p": "in, at, for, of, with, during, on",
    "T": "total, in total, totals, totaled, totalled, combined",
    "A": "average, mean, on average, averaged",
    "H": "highest, largest, biggest, the most, maximum",
    "L": "lowest, smallest, the least, the fewest, minimum",
    "G": "more, higher, greater, larger",
    "S": "less, fewer, lower, smaller",
    "U": "rose, grew, increased, went up",
    "D": "fell, dropped, decreased, declined, went down",
    "vH": "leads in, led in, leads on, peaked, peaks",
    "vGt": "exceeds, exceeded",
    "E": "difference, gap",
    "w": "between",
    "t": "than",
    "f": "from",
    "o": "to",
    "b": "by",
    "N": "rows, row, records, results",
    "&": "and, but, while, whereas, ;",
    "q": "what, which, who, how, much, many, did, do, does, most, show, me, give, list, here, each, per, "
    "summary, breakdown, query, found, i, great question, good question",
}
_KEYWORDS: dict[tuple[str, ...], str] = {
    tuple(words.split()): letter for letter, text in _WORDS.items() for words in text.split(", ")
}
_KEYWORDS[(",",)] = ","
_EARNING = ("made", "earned", "generated", "brought in")
MONEY_VERBS = {"spent": ["spend"]} | {verb: ["revenue", "sale"] for verb in _EARNING}
"""With an amount of money, these verbs name a column."""
_TOKEN = re.compile(rf"'s\b|{WORD.pattern}|,(?=\s)|[^\s_,.()\[\]!?\"'|\u2013\u2014-]")
_ISO_MONTH = re.compile(r"(\d{4})-(\d\d)(?!\d)")
_LONGEST_PHRASE = 8
_SPELLED_OUT = {"avg": "average", "qty": "quantity", "amt": "amount", "pct": "percent"}
RATE_WORDS = frozenset({"rate", "percent", "percentage"})
AMOUNT_WORDS = frozenset({"amount", "usd", "eur", "gbp"})
COUNT_WORDS = frozenset({"count", "num", "number", "n", "of", "quantity", "sold"})
_OPTIONAL_WORDS = RATE_WORDS | AMOUNT_WORDS | COUNT_WORDS | {"total", "sum", "name", "id"}
"""A sentence may leave these out of a column's name: `churn` names `churn_rate`."""


class PlainTerm(Struct, frozen=True):
    letter: str
    text: str = ""
    column: ResultColumn | None = None
    rows: frozenset[int] = frozenset()
    figure: Figure | None = None
    unsaid: frozenset[str] = frozenset()
    """The words of the column's name that the sentence left out."""


class TableVocabulary:
    """The words that name one result's rows and columns."""

    def __init__(self, table: ResultTable) -> None:
        self.table = table
        self.rows = frozenset(range(table.row_count)) - table.total_rows or table.total_rows
        self.labels = [c for c in table.columns if c.numbers is None or _numbers_rows(c)]
        self.measures = [column for column in table.columns if column not in self.labels]

    def terms(self, answer: AnswerText, span: Span) -> list[PlainTerm | None]:
        """The terms in a span of the answer, with None for each word that is not accounted for."""
        tokens = list(_TOKEN.finditer(answer.text, *span))
        words = tuple(folded(token[0]) for token in tokens)
        figures = {_first_token(answer, figure): figure for figure in answer.figures_in(*span)}
        terms: list[PlainTerm | None] = []
        at = 0
        while at < len(tokens):
            size, term = self._longest_phrase(words[at : at + _LONGEST_PHRASE])
            figure = figures.get(tokens[at].start())
            if figure and (term is None or term.letter != "R" or tokens[at + size - 1].end() < figure.end):
                size, term = (
                    sum(token.start() < figure.end for token in tokens[at:]),
                    PlainTerm("F", figure=figure),
                )
            if term is None or term.letter:
                text = answer.text[tokens[at].start() : tokens[at + size - 1].end()]
                terms += (
                    [replace(term, letter=letter, text=text) for letter in term.letter] if term else [None]
                )
            at += size
        return terms

    def _longest_phrase(self, words: tuple[str, ...]) -> tuple[int, PlainTerm | None]:
        for size in range(len(words), 0, -1):
            if meanings := list(self._meanings(words[:size])):
                return size, meanings[0] if len(meanings) == 1 else None
        return 1, None

    def _meanings(self, words: tuple[str, ...]) -> Iterator[PlainTerm]:
        for column in self.labels:
            rows = self._periods[column].get(words) or column.rows_by_name.get(words)
            if rows and self.rows.issuperset(rows) and not (words[0].isdigit() and len(words[0]) < 4):
                yield PlainTerm("R", column=column, rows=frozenset(rows))
        if words in _KEYWORDS:
            yield PlainTerm(_KEYWORDS[words])
        elif words[0] != "total":
            columns = self._columns.get(tuple(_SPELLED_OUT.get(w, singular(w)) for w in words), ())
            # `closed` is a verb for the column `deals_closed`.
            verbs = [c for c in self.measures if words == c.words[-1:] and words[0].endswith("ed")]
            yield from columns or [PlainTerm("v", column=column) for column in verbs]

    def column_named(self, *words: str) -> list[PlainTerm]:
        return [term for word in words for term in self._columns.get((word,), ()) if term.letter == "C"]

    @cached_property
    def _columns(self) -> dict[tuple[str, ...], list[PlainTerm]]:
        named = defaultdict(list)
        for column in self.table.columns:
            words = tuple(_SPELLED_OUT.get(word, word) for word in column.words)
            optional = sorted(_OPTIONAL_WORDS.intersection(words))
            optional += [word for word in words[1:][-1:] if word.endswith("ed")]
            for unsaid in (set(c) for size in range(4) for c in combinations(optional, size)):
                letter = "N" if column in self.labels else "C"
                said = tuple(word for word in words if word not in unsaid)
                named[said].append(PlainTerm(letter, column=column, unsaid=frozenset(unsaid)))
        return named

    @cached_property
    def _periods(self) -> dict[ResultColumn, dict[tuple[str, ...], list[int]]]:
        return {column: _periods(column) for column in self.labels}

    def is_period(self, column: ResultColumn) -> bool:
        names = {"year", "quarter", "month", "week", "day", "date", "period", "hour"}
        return bool(self._periods[column]) or not names.isdisjoint(column.words)


def _numbers_rows(column: ResultColumn) -> bool:
    """Whether its numbers identify or order rows, as an id, a year or a rank does."""
    last = column.name.lower().replace(" ", "_").rpartition("_")[2]
    return last in (
        "id",
        "no",
        "year",
        "quarter",
        "month",
        "week",
        "day",
        "hour",
        "rank",
        "position",
        "place",
    )


def _periods(column: ResultColumn) -> dict[tuple[str, ...], list[int]]:
    """The rows of each `2024`, `March`, `March 2024`, `Q1 2024` or `week 3`."""
    rows: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for row, text in enumerate(column.texts):
        if (date := _ISO_MONTH.match(text)) and 1 <= int(date[2]) <= 12:
            month = MONTHS[int(date[2]) - 1]
            rows[(date[1],)].append(row)
            for name in {month, month[:3]}:
                rows[(name,)].append(row)
                rows[name, date[1]].append(row)
        elif quarter := re.fullmatch(r"(\d{4})[ -]?(q[1-4])", text.lower()):
            rows[quarter[2], quarter[1]].append(row)
        elif column.numbers is not None and column.words and text.isdigit():
            rows[(text,) if column.words[-1] == "year" else (column.words[0], text)].append(row)
    # `March` is ambiguous where the data has two of them.
    return {
        words: found
        for words, found in rows.items()
        if not words[-1].isalpha() or len({column.texts[row][:4] for row in found}) == 1
    }


def _first_token(answer: AnswerText, figure: Figure) -> int:
    """Where a figure's first token starts, counting a qualifier such as `about` as part of it."""
    start = figure.start
    if figure.qualifier_before:
        start = len(answer.text[:start].rstrip()) - len(figure.qualifier_before)
    token = _TOKEN.search(answer.text, start)
    return token.start() if token else start
