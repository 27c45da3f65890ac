"""Find the figures and clauses of an answer that no check covers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from math import isclose

from msgspec import Struct

from dbt_grounded.answers.checks.run import CheckResult
from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.answers.names import NamesInAnswer
from dbt_grounded.answers.reading.figures import Figure
from dbt_grounded.answers.reading.sentences import AnswerText, Sentence, Span, overlap
from dbt_grounded.answers.reading.words import name_words, phrase
from dbt_grounded.answers.result import STATEMENT, Claim

_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_LINKING_WORDS = name_words(
    "a an the of in on at by for from to with across per it its that this these our your so also overall "
    "total note summary based according data result breakdown respectively meanwhile however"
)
_DIRECTION = re.compile(
    r"\b(?:(?<!made )(?<!make )(?<!makes )(?<!making )up(?! to)|down|rose|fell|grew|shrank|climbed|dropped"
    r"|(?:in|de)creased|declined|higher|lower|fewer|ahead|behind|(?:more|less) than(?!\s+[$€£]?\d))\b",
    re.IGNORECASE,
)
_RANK = re.compile(
    r"\b(?:highest|lowest|largest|biggest|smallest|fastest|slowest|fewest|best|worst|leads|led"
    r"|(?<!at )(?:most|least)(?! recent))\b",
    re.IGNORECASE,
)


class _Covering(Struct):
    """What covers one sentence."""

    results: list[CheckResult]
    set_aside: Sequence[Span]
    queried: str
    """The words of the constants in all the answer's queries, with a space on either side of each."""

    def sets_aside(self, span: Span) -> bool:
        return any(overlap(span, other) for other in self.set_aside)

    def checks(self, span: Span) -> bool:
        return any(overlap(span, result.span) for result in self.results)

    def drops_the_sign(self, clause: Span) -> bool:
        queries = (result.query for result in self.results if overlap(clause, result.span))
        has_only_figures = all(result.figure for result in self.results)
        return has_only_figures and any(query and "abs" in query.functions for query in queries)


class CheckCoverage:
    """`context` is the question, the title and the SQL, whose numbers an answer may repeat."""

    def __init__(
        self, answer: AnswerText, names: NamesInAnswer, tables: Sequence[ResultTable], context: str
    ) -> None:
        self._answer = answer
        self._names = names
        self._columns = columns = [column for table in tables for column in table.columns]
        self._harmless = {*_LINKING_WORDS, *(word for column in columns for word in column.words)}
        self._given_numbers = _numbers(" ".join([context, *(column.name for column in columns)]))
        self._same_in_all_rows = {n for c in columns if len(c.rows_by_name) == 1 for n in c.rows_by_name}

    def gaps(self, results: Sequence[CheckResult], set_aside: Sequence[Span] = ()) -> list[Claim]:
        """`set_aside` are the words for which a model found no query. They never cover a figure."""
        queried = f" {' '.join(phrase(_constants(results)))} "
        gaps: list[Claim] = []
        for sentence in self._answer.sentences:
            if sentence.asserts:
                here = [result for result in results if overlap(result.span, (sentence.start, sentence.end))]
                gaps += self._gaps_in(sentence, _Covering(here, set_aside, queried))
        return gaps

    def _gaps_in(self, sentence: Sentence, covering: _Covering) -> Iterator[Claim]:
        answer = self._answer
        clauses = answer.clauses(sentence)
        # A heading may name what the queries below it select. Any other words need their own sentence's.
        is_heading = len(clauses) == 1 and sentence.text[-1] not in ".!" and not sentence.header
        selected = name_words(covering.queried if is_heading else _constants(covering.results))
        for clause in clauses:
            figures = [f for f in answer.figures_in(*clause) if not self._covers_figure(f, covering)]
            is_covered = covering.checks(clause) or covering.sets_aside(clause)
            if not is_covered and (figures or not self._only_links(clause, selected)):
                kind = "number" if answer.figures_in(*clause) else STATEMENT
                yield answer.unverified(clause, kind, "No check covers this.")
            elif figures:
                for figure in figures:
                    yield answer.unverified(
                        (figure.start, figure.end), "number", "No check covers this figure."
                    )
            elif word := self._untested_word(clause, covering):
                yield answer.unverified(clause, STATEMENT, f"No check tests `{answer.text[slice(*word)]}`.")
            elif covering.drops_the_sign(clause):
                yield answer.unverified(
                    clause, STATEMENT, "The query uses `abs`, so no check tests the sign."
                )

    def _covers_figure(self, figure: Figure, covering: _Covering) -> bool:
        span, here = (figure.start, figure.end), covering.results
        if self._names.is_in_name(figure) or any(r.figure and r.figure.start == figure.start for r in here):
            return True
        conclusions = [result for result in here if not result.figure]
        is_quoted = any(overlap(span, result.span) for result in conclusions)
        if figure.is_spelled and (figure.value == 1 or is_quoted or covering.sets_aside(span)):
            return True
        # A threshold or a date is covered by a query that uses it. Many a query has 1 or 100 by chance.
        used = _numbers(_constants(here)) - {1, 100} | _numbers(_constants(conclusions))
        sizes = [abs(reading.value) for reading in figure.readings]
        sizes += [size / 100 for size in sizes if figure.unit == "percent"]
        if any(isclose(size, number) for size in sizes for number in used | self._given_numbers):
            return True
        if figure.is_year:
            in_every_row = (c.texts and all(figure.digits in text for text in c.texts) for c in self._columns)
            return figure.digits in covering.queried or any(in_every_row)
        return self._names.is_in_date(figure) and figure.value in _numbers(covering.queried)

    def _only_links(self, clause: Span, selected: Sequence[str]) -> bool:
        """Whether it has only words such as `In total` or `For revenue`, and names that a query selects."""
        return self._harmless.union(selected).issuperset(name_words(self._answer.text[slice(*clause)]))

    def _untested_word(self, clause: Span, covering: _Covering) -> Span | None:
        """A check on a clause's figure does not test the names, direction, rank or negation beside it."""
        text = self._answer.text
        named = {
            span: " ".join(words)
            for span, words in self._names.values.items()
            if overlap(span, clause) and not text[span[0]].islower() and words not in self._same_in_all_rows
        }
        directions = [match.span() for match in _DIRECTION.finditer(text, *clause)]
        ranks = [match.span() for match in _RANK.finditer(text, *clause) if named]
        if not covering.checks(clause):
            # `Ben is the slowest` needs a query, even if a model says that it claims nothing.
            return next(iter(ranks + directions), None) if named and covering.sets_aside(clause) else None
        untested = [span for span, name in named.items() if f" {name} " not in covering.queried]
        if all(result.figure for result in covering.results):
            untested += directions + ranks
        untested += self._untested_negations(clause, covering)
        return next((span for span in untested if not covering.sets_aside(span)), None)

    def _untested_negations(self, clause: Span, covering: _Covering) -> list[Span]:
        here = [result for result in covering.results if overlap(clause, result.span)]
        if not all(result.figure for result in here):
            return []
        # In `8,046 did not return`, the negation says what a count or a remainder is of.
        is_remainder = all(r.query and (r.query.counts or "-" in r.query.functions) for r in here)
        last = max(result.figure.start for result in here if result.figure)
        return self._names.negations_in((clause[0], last) if is_remainder else clause)


def _constants(results: Iterable[CheckResult]) -> str:
    return " ".join(text for result in results if result.query for text in result.query.constants)


def _numbers(text: str) -> set[float]:
    return set(map(float, _NUMBER.findall(re.sub(r"(?<=\d),(?=\d{3})", "", text))))
