"""Link a sentence's words to one table: which name rows, which name columns, and which are figures."""

import re
from collections.abc import Iterator
from itertools import chain, takewhile

from dbt_grounded.answers.data.table import Table
from dbt_grounded.answers.labels import Label, column_names, key_label, name_at, outcome_label, period_label
from dbt_grounded.answers.reading.dates import find_periods
from dbt_grounded.answers.reading.numbers import find_figures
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
from dbt_grounded.answers.terms import Term

_MEASURE_NOUNS = listed_stems("measures")
_MEASURE_WORDS = listed("measures")
_SETTLED_CUES = ("per", "gap", "best", "versus", "rank", "share")
_CUE_STARTS = {phrase.split()[0] for phrase in CUES}
_MARK = re.compile(r"[,;:()|\u2014\u2192]|->| [-\u2013] ")
_WINDOW = re.compile(
    r"\b(?:(?:last|past|next|previous|trailing|first|these|those) (?:\d{1,4}|[a-z]{3,6})[ -]|\d{1,3}-)"
    r"(?:day|week|month|quarter|year|hour)s?\b|\b\d\d?:\d\d ?(?:[ap]m|utc)\b"
    r"|\b(?:(?P<previous>last)|this) (?:week|month|quarter|year)\b|\bat (?:first|once)\b",
    re.IGNORECASE,
)
_SCORE = re.compile(r"(?<![\w.,$])\d{1,5}(?:(?:[-\u2013:/+]| - )\d{1,5}(?:\.\d+)?){1,5}(?![\w%]|[.,]\d)")


class _Linker:
    """Each step takes the characters that it explains, so the order of the steps is their priority."""

    def __init__(self, text: str, table: Table, background: str) -> None:
        self.text, self.table, self.background = text, table, background
        self.words = [(word.start(), word.end(), fold(word[0])) for word in WORD.finditer(text)]
        self.keys = [searchable(word) for *_, word in self.words]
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
            size, label = name_at(
                keys, index, self.table, (index > 0 or end > 1) and self.text[start:end].isupper()
            )
            if label:
                yield start, self.words[index + size - 1][1], label
            index += size or 1

    def link(self) -> list[Term]:
        names = list(self.names())
        for start, end, label in names:
            if label.is_whole and " " in label.name and not self.is_amount_only(start, end):
                self.label(start, end, label)
        self.quotations()
        self.periods()
        for window in _WINDOW.finditer(self.text):
            if (term := self.take(*window.span())) and window["previous"]:
                term.cue, term.columns = "previous", column_names("last", self.table)
        for start, end, label in names:
            if label.is_whole or not self.is_background(label.name) or label.name[0].isdigit():
                self.label(start, end, label)
        for score in _SCORE.finditer(self.text):
            self.label(*score.span(), Label(score[0], frozenset(), ()))
        for start, end, figure in find_figures(self.text):
            if term := self.take(start, end):
                term.figure = figure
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
            is_number = self.text[start:end].isdigit() and not (label and label.rows) and not columns
            if is_number and self.is_amount(start, end):
                continue
            if term := self.take(start, end):
                term.columns = columns
                in_title = self.is_background(searchable(self.text[start:end]))
                term.label = None if columns or (in_title and label and not label.rows) else label

    def is_amount(self, start: int, end: int) -> bool:
        """Whether 2015 is a quantity: it is one after `was`, or before a plural."""
        before, after = self.text[:start].lower().split()[-1:], self.text[end:].lower().split()[:1]
        if before and before[0] in (
            "in",
            "for",
            "during",
            "since",
            "the",
            "year",
            "fiscal",
            "than",
            "vs",
            "vs.",
        ):
            return False
        plural = bool(after) and after[0].rstrip(".,").endswith("s") and after[0] not in ("was", "is", "has")
        stated = bool(before) and (
            before[0] in ("was", "is", "were", "at", "with", "had") or before[0][-1] == ":"
        )
        return bool(before) and (plural or stated)

    def other_words(self) -> None:
        for index, (start, end, word) in enumerate(self.words):
            if self.taken[start]:
                continue
            cue = ""
            for size in (4, 3, 2, 1) if word in _CUE_STARTS else ():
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
            name = column.searchable_name.split()
            for index in range(len(self.keys) - len(name) + 1) if len(name) > 1 else ():
                if self.keys[index] == name[0] and self.keys[index : index + len(name)] == name:
                    start, end = self.words[index][0], self.words[index + len(name) - 1][1]
                    for term in self.terms:
                        if start <= term.start < end and column in term.columns:
                            term.columns = (column,)
                            term.cue = "" if term.cue in _SETTLED_CUES else term.cue

    def classify(self, term: Term, first: bool) -> None:
        if term.columns and term.cue in ("supposed", "not", "none", "range"):
            term.cue = ""
        if not term.cue and not any(column.is_measure for column in term.columns):
            term.label = outcome_label(term.text, self.table)
        root = stem(term.text)
        is_common = (root in FILLER or term.counts_rows) and term.text not in _MEASURE_WORDS
        if not term.is_filler or is_common:
            return
        capital = self.text[term.start].isupper()
        if self.is_background(searchable(term.text)):
            term.names_topic = capital
            return
        term.unknown = True
        if root in _MEASURE_NOUNS:
            term.foreign = "measure"
        elif term.text[0].isdigit() or (capital and not first):
            term.foreign = "name"
        elif capital and not term.text.endswith(("ly", "ing")) and self.text[term.end : term.end + 1] != ",":
            term.foreign = "opening"


def link(text: str, table: Table, background: str) -> list[Term]:
    """`background` is the title, the question and the SQL, as `searchable` words."""
    terms = _join_ranks(_join_keys(_Linker(text, table, background).link()))
    for before, term, after in zip([None, *terms], terms, [*terms[1:], None], strict=False):
        # `One` is more often a pronoun or an article than a number.
        counted = (before and before.text in ("only", "just", "exactly")) or (
            after and after.cue in ("more", "less")
        )
        if term.text == "one" and not counted and not (after and any(c.is_measure for c in after.columns)):
            term.figure = None
    _narrow_labels(terms)
    segment = clause = 0
    for at, term in enumerate(terms):
        if term.cue in ("before", "after") and at + 1 < len(terms) and terms[at + 1].text.endswith("ing"):
            term.cue = "pause"  # `fell in May before rising`
        clause += term.cue == "stop"
        segment += term.cue in ("stop", "pause", "versus", "next")
        term.at, term.segment, term.clause = at, segment, clause
    return terms


def _narrow_labels(terms: list[Term]) -> None:
    """A value that stands in several columns means the one named beside it: `the home team was Leeds`."""
    for index, term in enumerate(terms):
        if term.label and len(term.label.columns) > 1:
            nearby = takewhile(lambda other: not other.label, reversed(terms[max(index - 4, 0) : index]))
            following = takewhile(lambda other: not other.label, terms[index + 1 : index + 4])
            named = [
                [c for c in other.columns if c in term.label.columns] for other in chain(nearby, following)
            ]
            if column := next((columns[0] for columns in named if len(columns) == 1), None):
                term.label = term.label.within(column)


def _join_keys(terms: list[Term]) -> list[Term]:
    """`week 5` and `the 2nd round` name rows."""
    joined = set()
    for index, term in enumerate(terms):
        if not term.figure or term.figure.is_limit or term.figure.unit not in ("", "ordinal"):
            continue
        before = terms[max(index - 2, 0) : index]
        before = before[:1] if before[1:] and before[1].text in (":", "number", "id", "no") else before[-1:]
        after = terms[index + 1 : index + 2] if term.figure.unit == "ordinal" else []
        for noun in chain(before, after):
            if label := key_label(noun.columns, term.figure):
                term.label, term.figure = label, None
                joined.add(noun)
                break
    return [term for term in terms if term not in joined]


def _join_ranks(terms: list[Term]) -> list[Term]:
    """`top 3`, `two largest` and `second highest` are one term each."""
    joined = set()
    for index, term in enumerate(terms):
        if term.cue not in ("max", "min", "best", "worst", "most", "common"):
            continue
        neighbours = terms[index + 1 : index + 2] if term.text in ("top", "bottom") else []
        for other in chain(neighbours, terms[max(index - 1, 0) : index]):
            figure = other.figure
            if figure and not figure.bound and 1 < figure.value <= 100 and figure.step == 1:
                is_size = not figure.unit and (
                    other in neighbours or figure.spelled or terms[index - 2].text == "the"
                )
                if is_size or figure.unit == "ordinal":
                    term.top = int(figure.value if is_size else -figure.value)
                    joined.add(other)
                    break
    return [term for term in terms if term not in joined]
