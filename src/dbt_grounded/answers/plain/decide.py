"""Decide the sentences in which every word is accounted for, and that leave no doubt about their rows."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.table import ResultTable, cite
from dbt_grounded.answers.plain.calculate import AmbiguousError, Calculation, PlainClause, require
from dbt_grounded.answers.plain.no_data import decide_without_rows
from dbt_grounded.answers.plain.terms import MONEY_VERBS, PlainTerm, TableVocabulary
from dbt_grounded.answers.reading.sentences import AnswerText, Sentence
from dbt_grounded.answers.result import Claim

_CONTEXT_CHARACTERS = 4_000
_CELL = re.compile(r"[^|]+")
_NARROWING = re.compile(
    r"\b(?:among|exclud\w+|except|without|other|rest|remaining|only|those|these|that|above|below|over|under"
    r"|top|bottom|if|where|whose)\b",
    re.IGNORECASE,
)


def decide_sentences(
    answer: AnswerText, tables: Sequence[ResultTable], question: str
) -> dict[Sentence, list[Claim]]:
    """The claims of each sentence that can be decided. A lead-in such as `Revenue by region:` has none."""
    if all(table.is_empty for table in tables):
        return decide_without_rows(answer, tables, question)
    readers = [_TableReader(answer, index, table, question) for index, table in enumerate(tables)]
    decided = {}
    for sentence in answer.sentences[: limits.PLAIN_SENTENCES]:
        readings = [reader.read(sentence) for reader in readers if reader.knows_words_of(sentence)]
        # With several results, any may support a sentence, but all that it could be about must refute it.
        claims = next((r for r in readings if r is not None and not any(claim.error for claim in r)), None)
        if claims is None and readings and None not in readings:
            claims = readings[-1]
        if claims is not None:
            decided[sentence] = claims
        for reader in readers:
            reader.move_past(sentence, claims)
    return decided


class _TableReader:
    """Reads sentences in order against one result, and remembers what the earlier ones may have implied."""

    def __init__(self, answer: AnswerText, index: int, table: ResultTable, question: str) -> None:
        self._answer = answer
        self._index = index
        self._vocabulary = TableVocabulary(table)
        self._named: list[PlainTerm] = []
        """The rows that earlier sentences named."""
        self._heading: list[PlainTerm] | None = []
        """The rows and column that the last lead-in names, or None if it was not understood."""
        self._has_unknown_context = self._may_mean_some_rows = False
        self._note_context(AnswerText(question[:_CONTEXT_CHARACTERS]), None)

    def knows_words_of(self, sentence: Sentence) -> bool:
        return len(sentence.text) <= limits.PLAIN_SENTENCE_CHARACTERS and None not in self._terms(sentence)

    def read(self, sentence: Sentence) -> list[Claim] | None:
        terms = list(filter(None, self._terms(sentence)))
        letters = {term.letter for term in terms}
        if letters == {"q"} or (self._leads_in(sentence) and letters <= set("RCNvpbq,")):
            return []
        with suppress(AmbiguousError):
            require(self._heading is not None and sentence.asserts)
            clauses = self._cells(sentence) if sentence.header else self._clauses(terms)
            return [
                self._claim(sentence, found) for clause in clauses for found in self._calculate(clause)
            ] or None
        return None

    def move_past(self, sentence: Sentence, claims: list[Claim] | None) -> None:
        if not sentence.asserts:
            return
        terms = self._terms(sentence) if len(sentence.text) <= limits.PLAIN_SENTENCE_CHARACTERS else [None]
        if claims is None:
            self._note_context(self._answer, sentence)
        if self._leads_in(sentence) and not claims:
            self._heading = None if claims is None else [t for t in terms if t and t.letter in "RC"]
        self._named += [term for term in terms if term and term.letter == "R"]

    def _note_context(self, text: AnswerText, sentence: Sentence | None) -> None:
        """The question, or a sentence that was not decided, may narrow the rows of those that follow."""
        start, end = (sentence.start, sentence.end) if sentence else (0, len(text.text))
        terms = self._vocabulary.terms(text, (start, min(end, start + _CONTEXT_CHARACTERS)))
        self._has_unknown_context |= None in terms
        self._may_mean_some_rows |= bool(_NARROWING.search(text.text, start, end)) or any(
            term and (term.figure or (term.letter == "R" and term.rows != self._vocabulary.rows))
            for term in terms
        )

    def _terms(self, sentence: Sentence) -> list[PlainTerm | None]:
        return self._vocabulary.terms(self._answer, (sentence.start, sentence.end))

    def _leads_in(self, sentence: Sentence) -> bool:
        has_figure = self._answer.figures_in(sentence.start, sentence.end)
        is_heading = sentence.text[-1] not in ".!" and not has_figure and not sentence.header
        return sentence is not self._answer.sentences[-1] and (is_heading or sentence.text.endswith(":"))

    def _clauses(self, terms: list[PlainTerm]) -> Iterator[list[PlainTerm]]:
        """A clause that names no rows or no column takes them from the clause before, or from the lead-in."""
        earlier = self._heading or []
        for clause in _split(terms):
            letters = {term.letter for term in clause}
            if letters <= set("RNvpF") and "FN" not in "".join(term.letter for term in clause):
                clause += self._column_of_verb(clause) or [term for term in earlier if term.letter == "C"]
            if letters <= set("CvpF"):
                clause = [term for term in earlier if term.letter == "R"] + clause
            require(all(term in clause for term in self._heading or [] if term.letter == "R"))
            yield clause
            # After `total revenue was 5 and`, the next figure may be a total too.
            earlier = clause if letters.isdisjoint("TAHLGSUDE") else []

    def _column_of_verb(self, clause: list[PlainTerm]) -> list[PlainTerm]:
        verbs = [term.text.lower() for term in clause if term.letter == "v"]
        if not verbs or verbs[0] not in MONEY_VERBS:
            return []
        columns = self._vocabulary.column_named(*MONEY_VERBS[verbs[0]])
        require(columns and any(term.figure and term.figure.currency for term in clause))
        return columns

    def _cells(self, sentence: Sentence) -> Iterator[list[PlainTerm]]:
        """A row of a Markdown table claims each of its figures for the rows that it names."""
        header = AnswerText((sentence.header or "").strip())
        titles = [self._vocabulary.terms(header, cell.span()) for cell in _CELL.finditer(header.text)]
        spans = [cell.span() for cell in _CELL.finditer(self._answer.text, sentence.start, sentence.end)]
        cells = [list(filter(None, self._vocabulary.terms(self._answer, span))) for span in spans]
        require(len(titles) == len(cells) and all(None not in title for title in titles))
        names = [term for terms in (self._heading or [], *cells) for term in terms if term.letter == "R"]
        for title, cell in zip(titles, cells, strict=True):
            if any(term.letter != "R" for term in cell):
                require(names)
                yield [*names, *filter(None, title), *cell]

    def _calculate(self, clause: list[PlainTerm]) -> list[Calculation]:
        vocabulary = self._vocabulary
        found = PlainClause(clause, vocabulary, vocabulary.rows).calculate()
        if whole := next((calculation for calculation in found if calculation.needs_all_rows), None):
            is_simple = len(vocabulary.labels) == 1 and not vocabulary.is_period(vocabulary.labels[0])
            require(not self._may_mean_some_rows and not (vocabulary.table.is_partial and whole.error))
            require(not self._has_unknown_context or (is_simple and whole.kind != "count"))
            if whole.error and self._named:
                # It may be about the rows named so far: `North had 5 and South had 6. Total orders were 11.`
                require(len(vocabulary.labels) == 1)
                named = frozenset().union(*(term.rows for term in self._named))
                if len(named) > 1 and whole.kind != "superlative":
                    require(PlainClause(clause, vocabulary, named).calculate()[0].error)
        self._named += [term for term in clause if term.letter == "R"]
        return found

    def _claim(self, sentence: Sentence, found: Calculation) -> Claim:
        end = sentence.start + len(sentence.text.rstrip(".! "))
        return Claim(
            text=self._answer.original[sentence.start : end],
            start=sentence.start,
            end=end,
            verdict="contradicted" if found.error else "supported",
            kind=found.kind,
            error=found.error,
            stated=self._answer.original[found.figure.start : found.figure.end] if found.figure else None,
            expected=found.expected,
            calculation=found.working,
            cells=cite(self._index, [found.column], found.rows),
            cell_count=len(found.rows),
        )


def _split(terms: list[PlainTerm]) -> Iterator[list[PlainTerm]]:
    """Clauses end at a conjunction, and at a comma between a figure and a name."""
    clause: list[PlainTerm] = []
    for term, following in zip(terms, [*terms[1:], None], strict=False):
        letters = [earlier.letter for earlier in clause]
        if term.letter == "&":
            is_end = letters[-2:] != ["w", "R"]
        else:
            is_end = (
                term.letter == "," and "F" in letters and following is not None and following.letter == "R"
            )
        if is_end and clause:
            yield clause
            clause = []
        elif term.letter not in "&,":
            clause.append(term)
    yield clause
