"""Link a sentence's words to one table: which name rows, which name columns, and which are figures."""

import re
from collections.abc import Iterator
from itertools import pairwise

from dbt_grounded.answers.data.column import Column
from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.linking.derived import derive
from dbt_grounded.answers.linking.idioms import rewrite
from dbt_grounded.answers.linking.labels import (
    Label,
    column_names,
    key_label,
    name_at,
    outcome_label,
    period_label,
    related_label,
    weekday_label,
    window_label,
)
from dbt_grounded.answers.reading.dates import WEEKDAYS, find_periods, period
from dbt_grounded.answers.reading.numbers import CARDINALS, CURRENCIES, ORDINALS, Figure, find_figures
from dbt_grounded.answers.reading.words import (
    CUES,
    FILLER,
    WORD,
    fold,
    listed,
    listed_stems,
    searchable,
    stem,
)
from dbt_grounded.answers.statement import MOVES
from dbt_grounded.answers.terms import Term

_MEASURE_NOUNS = listed_stems("measures")
_MEASURE_WORDS = listed("measures")
_UNITS = listed_stems("ends_of_initialisms")
_SETTLED_CUES = ("per", "gap", "best", "versus", "rank", "share", "none")
_KEPT_CUES = (
    "sum",
    "mean",
    "median",
    "per",
    "share",
    "rank",
    "distinct",
    "previous",
    "latest",
    "max",
    "min",
    "best",
)
_NUMBER_WORDS = {*CARDINALS, *ORDINALS}
_BEFORE_A_YEAR = listed("before_a_year")
_BEFORE_AN_AMOUNT = listed("before_an_amount")
_CUE_STARTS = {phrase.split()[0] for phrase in CUES}
_MARK = re.compile(r"[,;:()|\u2014\u2192]|->| [-\u2013] ")
_WINDOW = re.compile(
    r"\b(?:(?:(?P<end>last|past|final|first)|next|previous|trailing|these|those) (?:\d{1,4}|[a-z]{3,6})[ -]"
    r"|(?:\d{1,3}|three|six|twelve)-)"
    r"(?:day|week|month|quarter|year|hour)s?\b|\b\d\d?:\d\d ?(?:[ap]m|utc)\b"
    r"|\b(?:(?P<previous>last)|this) (?:week|month|quarter|year)\b|\bat (?:first|once)\b"
    r"|\b(?:latest|most recent) (?:data|figures|numbers|results)\b",
    re.IGNORECASE,
)
_MONTH_AND_DAY = re.compile(r"(?<![\w/])(0?[1-9]|1[0-2])/(0?[1-9]|[1-3]\d)(?![\w/])")
_CLOCK = re.compile(r"\b(?:(?P<hour>\d\d?)(?=:00| ?[ap]m)(?::00)? ?(?P<half>[ap]m)?|noon)\b", re.IGNORECASE)
_ASIDE = re.compile(r",(?! with | at )")
_OUT_OF = re.compile(r"(?<=\d)/(?:5|10)\b")
_SCORE = re.compile(r"(?<![\w.,$])\d{1,5}(?:(?:[-\u2013:/+]| - )\d{1,5}(?:\.\d+)?){1,5}(?![\w%]|[.,]\d)")


class _Linker:
    """Each step takes the characters that it explains, so the order of the steps is their priority."""

    def __init__(self, text: str, table: Table, background: str) -> None:
        self.text, self.table, self.background = text, table, background
        self.words = [(word.start(), word.end(), fold(word[0])) for word in WORD.finditer(text)]
        self.keys = [searchable(word) for *_, word in self.words]
        self.cues = {CUES.get(word) for *_, word in self.words}
        self.taken = bytearray(len(text))
        self.terms: list[Term] = []

    def take(self, start: int, end: int) -> Term | None:
        if 1 in self.taken[start:end]:
            return None
        self.taken[start:end] = b"\1" * (end - start)
        self.terms.append(Term(start, end, fold(self.text[start:end])))
        return self.terms[-1]

    def label(self, start: int, end: int, label: Label | None) -> None:
        if label and (term := self.take(start, end)):
            term.label = label

    def names(self) -> Iterator[tuple[int, int, Label]]:
        keys = self.keys
        index = 0
        while index < len(keys):
            start, end, _ = self.words[index]
            end += self.text.startswith("+", end)
            size, label = name_at(keys, index, self.table, self.text[start:end] if end > 1 else "")
            is_unit = keys[index] in CURRENCIES and any(
                key[0].isdigit() for key in keys[max(index - 1, 0) : index + 2]
            )
            if label and not (size == 1 and (is_unit or self.is_column_word(index))):
                yield start, self.words[index + size - 1][1], label
            index += size or 1

    def is_column_word(self, index: int) -> bool:
        """Beside a department called Sales, `net sales` and `sales` are still the column."""
        root = stem(self.keys[index])
        beside = {stem(key) for key in self.keys[max(index - 1, 0) : index + 2]} - {root}
        is_lower = self.text[self.words[index][0]].islower() and self.text[0].isupper()
        return any(root in c.words and (is_lower or beside & c.words) for c in self.table.measures)

    def initialisms(self) -> None:
        """`Daily active users`, for a column called `dau`."""
        initials = "".join(key[0] for key in self.keys)
        for column in self.table.measures:
            for short in column.abbreviations:
                first = initials.find(short)
                run = self.words[first : first + len(short)] if first >= 0 else []
                is_phrase = run and all(
                    (len(word) > 3 or word == "per") and word.isalpha() for *_, word in run
                )
                if (
                    is_phrase
                    and stem(run[-1][2]) in _MEASURE_NOUNS | _UNITS
                    and (term := self.take(run[0][0], run[-1][1]))
                ):
                    term.columns = (column,)

    def compounds(self) -> None:
        """`Sign-ups` and `page views`, for columns that spell them as one word."""
        for (start, _, one), (_, end, other) in pairwise(self.words):
            root = stem(one + other)
            columns = tuple(column for column in self.table.measures if root in column.words)
            if columns and len(other) > 1 and (term := self.take(start, end)):
                term.columns = columns

    def misleading_names(self) -> None:
        """`Down payment` and `five star reviews` are one term each, with no fall and no figure in them."""
        for column in self.table.measures if self.table.is_business else ():
            words = WORD.findall(fold(column.name))
            is_misleading = any(
                CUES.get(word, "sum") not in _KEPT_CUES or word in _NUMBER_WORDS for word in words
            )
            if is_misleading and not column.named_like("change") and words[1:]:
                for span in self.spans(column):
                    if term := self.take(span.start, span.stop):
                        term.columns = (column,)

    def spans(self, column: Column) -> list[range]:
        """Where its name is said in full."""
        name, keys = column.searchable_name.split(), self.keys
        return [
            range(self.words[index][0], self.words[index + len(name) - 1][1])
            for index in range(len(keys))
            if name and keys[index] == name[0] and keys[index : index + len(name)] == name
        ]

    def link(self) -> list[Term]:
        names = list(self.names())
        for start, end, label in names:
            if label.is_whole and " " in label.name and not self.is_amount_only(start, end):
                self.label(start, end, label)
        self.misleading_names()
        self.quotations()
        self.periods()
        self.hours()
        self.windows()
        for start, end, label in names:
            if label.is_whole or not self.is_background(label.name) or label.name[0].isdigit():
                self.label(start, end, label)
        for day in _MONTH_AND_DAY.finditer(self.text):
            dated = period_label(day[0], period(month=int(day[1]), day=int(day[2])), self.table)
            self.label(*day.span(), dated if dated and dated.rows else None)
        self.scores()
        for start, end, figure in find_figures(self.text):
            if term := self.take(start, end):
                term.figure = figure
        for scale in _OUT_OF.finditer(self.text):
            self.take(*scale.span())
        self.initialisms()
        self.compounds()
        self.other_words()
        self.whole_column_names()
        for mark in _MARK.finditer(self.text):
            if term := self.take(*mark.span()):
                term.text = term.text.strip()
                term.cue = {";": "stop", ":": "", "\u2192": "", "->": ""}.get(term.text, "pause")
        return sorted(self.terms, key=lambda term: term.start)

    def is_amount_only(self, start: int, end: int) -> bool:
        return self.text[start - 1 : start] == "$" or self.text[end : end + 1] == "%"

    def is_background(self, phrase: str) -> bool:
        return f" {phrase} " in self.background

    def quotations(self) -> None:
        """Numbers that are part of a column's name, or of a phrase from the title or the question."""
        keys = self.keys
        for index in range(len(keys) - 1):
            pair, start, end = (
                " ".join(keys[index : index + 2]),
                self.words[index][0],
                self.words[index + 1][1],
            )
            if not (keys[index][0].isdigit() or keys[index + 1][0].isdigit()) or "$" in self.text[start:end]:
                continue
            columns = tuple(c for c in self.table.columns if f" {pair} " in c.searchable_name)
            if columns and ":" not in self.text[start:end] and (term := self.take(start, end)):
                term.columns = columns
            elif (
                self.is_background(pair)
                and not FILLER.intersection(map(stem, pair.split()))
                and pair[:3] != "top"
            ):
                self.take(start, end)

    def periods(self) -> None:
        for start, end, when in find_periods(self.text):
            label = period_label(self.text[start:end], when, self.table)
            columns = tuple(
                c for c in self.table.columns if c.heading_period and when.holds(c.heading_period)
            )
            if when.week and not (columns or (label and label.columns)):
                continue  # It may be a key, in a column of week numbers.
            is_number = self.text[start:end].isdigit() and not (label and label.rows) and not columns
            if is_number and self.is_amount(start, end):
                continue
            if term := self.take(start, end):
                term.columns = columns
                in_title = self.is_background(searchable(self.text[start:end]))
                term.label = None if columns or (in_title and label and not label.rows) else label

    def windows(self) -> None:
        # `Rose over the last 3 months` does not say from which month.
        is_change = not self.cues.isdisjoint((*MOVES, "change")) and "all" not in self.cues
        for window in _WINDOW.finditer(self.text):
            if (term := self.take(*window.span())) and window["previous"]:
                term.cue, term.columns = "previous", column_names("last", self.table)
            elif term and window["end"] and not is_change:
                term.label = window_label(term.text, self.table)

    def scores(self) -> None:
        """`3-1` is a value, unlike a range or the count in `3/5 regions`."""
        for score in () if "range" in self.cues else _SCORE.finditer(self.text):
            noun = next((word for start, _, word in self.words if start > score.end()), "")
            if (
                score[0].count("/") == 1
                and noun.endswith("s")
                and self.table.is_business
                and column_names(noun, self.table)
            ):
                self.take(self.text.index("/", score.start()), score.end())
            else:
                self.label(*score.span(), Label(score[0], frozenset(), ()))

    def hours(self) -> None:
        """`1 pm`, in a result with a row for each hour of the day."""
        columns = [column for column in self.table.columns if "hour" in column.words and column.is_key]
        for clock in _CLOCK.finditer(self.text) if columns else ():
            hour, half = int(clock["hour"] or 12), (clock["half"] or "").lower()
            hour = hour % 12 + 12 * (half == "pm") if half else hour
            self.label(*clock.span(), key_label(columns, Figure(hour)))

    def is_amount(self, start: int, end: int) -> bool:
        """Whether 2015 is a quantity: it is one after `was`, or before a plural."""
        *_, owner, lead = "", "", *self.text[:start].lower().split()
        after = next(iter(self.text[end:].lower().split()), "")
        if not lead or lead in _BEFORE_A_YEAR:
            return False
        is_owned = lead == "of" and (
            owner in ("low", "high", "total", "count")
            or any(c.is_tally for c in column_names(owner, self.table))
        )
        is_plural = after.rstrip(".,").endswith("s") and after not in ("was", "is", "has")
        is_held = self.table.is_business and any(
            int(self.text[start:end]) in c.numbers for c in self.table.measures
        )
        return is_plural or is_owned or is_held or lead in _BEFORE_AN_AMOUNT or lead.endswith(":")

    def other_words(self) -> None:
        for index, (start, end, word) in enumerate(self.words):
            if self.taken[start]:
                continue
            cue = ""
            is_subject = not index and word == "accounts"  # `Accounts for North were 5`
            for size in (4, 3, 2, 1) if word in _CUE_STARTS and not is_subject else ():
                run = self.words[index : index + size]
                phrase = " ".join(text for *_, text in run)
                if phrase in CUES and 1 not in self.taken[start : run[-1][1]]:
                    cue, end = CUES[phrase], run[-1][1]
                    break
            if term := self.take(start, end):
                term.cue, term.columns = cue, column_names(term.text, self.table)
                self.classify(term, first=index == 0)

    def whole_column_names(self) -> None:
        """A name said in full settles its words: the `per` of `per capita income` asks for nothing."""
        for column in sorted(self.table.columns, key=lambda column: len(column.name)):
            spans = self.spans(column) if len(column.searchable_name.split()) > 1 else []
            for term in self.terms if spans else ():
                is_inside = any(term.start in span for span in spans)
                if is_inside and (column in term.columns or term.cue == "none"):
                    term.columns = (column,)
                    term.cue = "" if term.cue in _SETTLED_CUES else term.cue
                elif column in term.columns and (plain := [c for c in term.measures if len(c.words) == 1]):
                    term.columns = tuple(plain)  # Beside `revenue per user`, `users` is the other column.

    def implied_label(self, term: Term) -> Label | None:
        if term.text in WEEKDAYS:
            is_dated = any(other.label and other.label.period for other in self.terms)
            return None if is_dated else weekday_label(term.text, self.table)
        is_noun = not term.columns and (term.is_plural or term.text.endswith("tion"))
        return related_label(term.text, self.table) if is_noun else None

    def classify(self, term: Term, first: bool) -> None:
        if term.columns and term.cue in ("supposed", "not", "none", "range"):
            term.cue = ""
        if not term.cue and not any(column.is_measure for column in term.columns):
            term.label = outcome_label(term.text, self.table) or self.implied_label(term)
        root = stem(term.text)
        is_common = (
            root in FILLER or term.counts_rows or term.text in WEEKDAYS
        ) and term.text not in _MEASURE_WORDS
        if not term.is_filler or is_common:
            return
        capital = self.text[term.start].isupper()
        if self.is_background(searchable(term.text)):
            term.names_topic = capital
            return
        term.unknown = True
        if root in _MEASURE_NOUNS and not (term.text.endswith("ed") and self.table.row_count == 1):
            term.foreign = "measure"
        elif term.text[0].isdigit() or (capital and not first):
            term.foreign = "name"
        elif capital and not term.text.endswith(("ly", "ing")) and not _ASIDE.match(self.text, term.end):
            term.foreign = "opening"


def link(text: str, table: Table, background: str) -> list[Term]:
    """`background` is the title, the question and the SQL, as `searchable` words."""
    terms = rewrite(_Linker(text, table, background).link(), table)
    derive(terms, table)
    segment = clause = 0
    for term in terms:
        clause += term.cue == "stop"
        segment += term.cue in ("stop", "pause", "versus", "next")
        term.segment, term.clause = segment, clause
    return terms
