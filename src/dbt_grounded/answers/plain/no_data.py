"""Decide what an answer says when its query found nothing, or failed."""

import re
from bisect import bisect
from collections.abc import Iterator, Sequence
from math import isfinite

from msgspec.structs import replace

from dbt_grounded.answers import limits
from dbt_grounded.answers.data.table import ResultTable
from dbt_grounded.answers.reading.figures import Figure, find_figures
from dbt_grounded.answers.reading.sentences import AnswerText, Sentence
from dbt_grounded.answers.reading.words import name_words
from dbt_grounded.answers.result import Claim

_FOUND_NOTHING = re.compile(
    r"(?:the query (?:returned|found)|there (?:are|were)|i found) "
    r"no (?:matching )?(?:rows|results|records|data)"
    r"|no (?:matching )?(?:rows|results|records|data) (?:were |was )?(?:found|returned)"
    r"|the result is empty",
    re.IGNORECASE,
)
_STATES = re.compile(
    r"(?:\b(?:is|are|was|were|has|have|had|sold|made|earned|spent|placed|generated|recorded|reached|found"
    r"|totall?ed|totals|averaged|rose|grew|fell|brought in|came to|stands at|stood at)\b"
    r"(?: [a-z ]{0,30}\b(?:of|at))?|:)\s*$",
    re.IGNORECASE,
)
_NOT_A_FINDING = re.compile(
    r"n't\b|\b(?:no|not|none|nothing|never|every|cannot|if|would|could|might|may|should|can|try|example|usually"
    r"|typically|query|filter|threshold|limit|window|range|error|code|status|timeout|quota|options?|reasons?)\b",
    re.IGNORECASE,
)
_ADMITS = re.compile(
    r"n't\b|\b(?:no|not|none|nothing|zero|empty|cannot|unable|failed|error)\b", re.IGNORECASE
)


def decide_without_rows(
    answer: AnswerText, tables: Sequence[ResultTable], question: str
) -> dict[Sentence, list[Claim]]:
    known = " ".join([question, *(table.sql or "" for table in tables)])
    columns = {word for table in tables for column in table.columns for word in column.words}
    decided = {}
    for sentence in answer.sentences:
        if _FOUND_NOTHING.fullmatch(sentence.text.rstrip(".!")):
            claim = answer.unverified((sentence.start, sentence.end), "empty", "The result has no rows.")
            decided[sentence] = [replace(claim, verdict="supported")]
    # Having said that nothing was found, an answer may go on to give figures from elsewhere.
    admits = _ADMITS.search(answer.text)
    for sentence, figure in _stated_figures(answer, known):
        if not admits or not columns.isdisjoint(name_words(sentence.text)):
            claim = _invented(answer, sentence, figure, "The result has no rows.")
            decided.setdefault(sentence, []).append(claim)
    return decided


def decide_after_failure(answer: AnswerText, tables: Sequence[ResultTable], known: str) -> list[Claim]:
    """The figures that an answer gives although its query failed, and that no earlier result holds."""
    columns = [list(filter(None, column.numbers or ())) for table in tables for column in table.columns]
    values = {value for numbers in columns if numbers for value in (*numbers, sum(numbers), len(numbers))}
    earlier = sorted(values | {value * 100 for value in values})
    return [
        _invented(answer, sentence, figure, "The query failed, so there are no rows.")
        for sentence, figure in _stated_figures(answer, known)
        if not _is_among(figure, earlier)
    ]


def _stated_figures(answer: AnswerText, known: str) -> Iterator[tuple[Sentence, Figure]]:
    """The figures that the answer puts forward as findings, leaving out any that `known` already holds."""
    repeated = sorted(
        abs(r.value) for figure in find_figures(known) for r in figure.readings if isfinite(r.value)
    )
    for sentence in answer.sentences[: limits.PLAIN_SENTENCES]:
        is_read = sentence.asserts and len(sentence.text) <= limits.PLAIN_SENTENCE_CHARACTERS
        for start, end in answer.clauses(sentence) if is_read else ():
            for figure in answer.figures_in(start, end)[:1]:
                before = answer.text[max(sentence.start, figure.start - 100) : figure.start].rstrip()
                if (
                    figure.value
                    and not figure.is_year
                    and figure.unit != "ordinal"
                    and (
                        sentence.header
                        or _STATES.search(before[: len(before) - len(figure.qualifier_before)])
                    )
                    and not _NOT_A_FINDING.search(answer.text, start, end)
                    and not _NOT_A_FINDING.search(re.split(r"\bbut\b|;", before)[-1])
                    and not _is_among(figure, repeated)
                ):
                    yield sentence, figure


def _is_among(figure: Figure, ordered: Sequence[float]) -> bool:
    at = bisect(ordered, figure.value)
    return any(figure.fit(value) != "miss" for value in ordered[max(at - 1, 0) : at + 1])


def _invented(answer: AnswerText, sentence: Sentence, figure: Figure, reason: str) -> Claim:
    claim = answer.unverified((sentence.start, sentence.end), "number", reason)
    stated = answer.original[figure.start : figure.end]
    return replace(claim, verdict="contradicted", error="no-data", stated=stated, expected="no value")
