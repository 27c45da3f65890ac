"""Find the figure or the words of the answer that a check is about."""

import re
from collections import Counter
from collections.abc import Iterable
from math import isnan

from msgspec.structs import replace

from dbt_grounded.answers.checks.check import AnswerCheck
from dbt_grounded.answers.checks.database import CheckError
from dbt_grounded.answers.names import NamesInAnswer
from dbt_grounded.answers.reading.figures import Figure, find_figures
from dbt_grounded.answers.reading.sentences import AnswerText, Span, overlap
from dbt_grounded.answers.reading.words import phrase

_SHARED_WORDS = 0.6
"""How much of a reworded quote a sentence must hold for the quote to be about that sentence."""


class CheckLocator:
    """Where the same words occur twice, checks take them in turn, reading on from the previous check."""

    def __init__(self, answer: AnswerText, names: NamesInAnswer, near: Iterable[Span] = ()) -> None:
        self._answer = answer
        self._names = names
        self._near = list(near)
        kept = [at for at, character in enumerate(answer.text) if character.isalnum()]
        self._places = [at for at in kept for _ in answer.text[at].casefold()]
        self._letters = _letters(answer.text)
        self._taken: Counter[Span] = Counter()
        self._position = 0

    def locate(self, check: AnswerCheck) -> tuple[Span, Figure | None]:
        quoted = self.find_quote(check.quote) if check.quote else None
        if not check.figure:
            if quoted is None:
                raise CheckError("`quote` must be copied from the answer.")
            return quoted, None
        figure = self._find_figure(check.figure, quoted)
        if quoted and overlap(quoted, (figure.start, figure.end)):
            return (min(quoted[0], figure.start), max(quoted[1], figure.end)), figure
        return (figure.start, figure.end), figure

    def find_quote(self, quote: str) -> Span | None:
        """Case, spacing, punctuation and Markdown are ignored."""
        letters = _letters(quote)
        if not letters:
            return None
        found = [
            (self._places[match.start()], self._places[match.end() - 1] + 1)
            for match in re.finditer(re.escape(letters), self._letters)
        ]
        whole_words = [span for span in found if not self._cuts_a_word(span)]
        if not found:
            return self._find_reworded(quote)
        return self._with_symbols(self._take(whole_words or found))

    def _find_figure(self, stated: str, quoted: Span | None) -> Figure:
        written = find_figures(AnswerText(stated).text if "*" in stated else stated)
        if not written or isnan(written[0].value):
            raise CheckError("`stated` is not in digits. Test these words with a true-or-false check.")
        wanted = written[0]
        same = [
            figure
            for figure in self._answer.figures
            if figure.digits.casefold() == wanted.digits.casefold()
            or figure.readings[0] == wanted.readings[0]
        ]
        # The same digits may also stand in a name, in a date or with another unit.
        same = [f for f in same if quoted and overlap(quoted, (f.start, f.end))] or same
        same = [f for f in same if not self._names.is_in_name(f)] or same
        same = [f for f in same if (f.unit, f.scale) == (wanted.unit, wanted.scale)] or same
        if not same:
            raise CheckError("`stated` must be a figure copied from the answer.")
        same = [f for f in same if not self._names.is_in_date(f)] or same
        by_span = {(figure.start, figure.end): figure for figure in same}
        figure = by_span[self._take(list(by_span))]
        if wanted.bounds(0) is not None and wanted.qualifier == figure.qualifier:
            return replace(figure, is_bound=True)
        return figure

    def _take(self, spans: list[Span]) -> Span:
        spans = [span for span in spans if any(overlap(span, other) for other in self._near)] or spans
        span = min(spans, key=lambda span: (self._taken[span], span[1] <= self._position, span))
        self._taken[span] += 1
        self._position = next((sentence.start for sentence in self._answer.sentences_in(*span)), 0)
        return span

    def _cuts_a_word(self, span: Span) -> bool:
        text = self._answer.text
        return text[span[0] - 1 : span[0]].isalnum() or text[span[1] : span[1] + 1].isalnum()

    def _with_symbols(self, span: Span) -> Span:
        """Widen a span to the `$` and `%` of the figures at its ends."""
        near = self._answer.figures_in(span[0] - 5, span[1])
        inside = [(f.start, f.end) for f in near if overlap(span, (f.start, f.end))]
        return min(start for start, _ in [span, *inside]), max(end for _, end in [span, *inside])

    def _find_reworded(self, quote: str) -> Span | None:
        words = set(phrase(quote))
        best = max(self._answer.sentences, key=lambda s: len(words & set(phrase(s.text))), default=None)
        if best is None or len(words & set(phrase(best.text))) < len(words) * _SHARED_WORDS:
            return None
        clauses = self._answer.clauses(best)
        shared = [len(words & set(phrase(self._answer.text[start:end]))) for start, end in clauses]
        return clauses[shared.index(max(shared))] if clauses else None


def _letters(text: str) -> str:
    return "".join(character.casefold() for character in text if character.isalnum())
