"""The one pipeline: data and an answer in, a verdict for each claim out."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from msgspec.structs import replace

from dbt_grounded.answers import limits
from dbt_grounded.answers.checks.check import AnswerCheck, read_checks
from dbt_grounded.answers.checks.coverage import CheckCoverage
from dbt_grounded.answers.checks.database import ResultDatabase
from dbt_grounded.answers.checks.run import CheckRunner
from dbt_grounded.answers.data.conversation import ChatEvidence, read_conversation
from dbt_grounded.answers.data.find import find_tables
from dbt_grounded.answers.data.table import ResultTable, by_sql_name
from dbt_grounded.answers.model.remarks import judge_remarks
from dbt_grounded.answers.model.translate import Translation
from dbt_grounded.answers.names import NamesInAnswer
from dbt_grounded.answers.plain.decide import decide_sentences
from dbt_grounded.answers.plain.no_data import decide_after_failure
from dbt_grounded.answers.reading.sentences import AnswerText, Sentence, overlap
from dbt_grounded.answers.result import STATEMENT, AnswerVerdict, Claim, TableSummary, Verification
from dbt_grounded.errors import GroundedError

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_SURROGATE = re.compile("[\ud800-\udfff]")
_NEEDS_A_MODEL = "Checking this takes a language model (--model anthropic:NAME or openai:NAME), or `checks`."
_NO_ROWS = "The query failed, so there are no rows to check this against."


def verify_data_grounding(
    answer: str | None = None,
    data: object = None,
    *,
    messages: Sequence[Mapping[str, object]] | None = None,
    question: str | None = None,
    title: str | None = None,
    sql: str | None = None,
    checks: Sequence[AnswerCheck | Mapping[str, object]] | None = None,
    model: "Model | None" = None,
) -> Verification:
    """Check `answer` against `data`, or against the results found in `messages`.

    >>> verify_data_grounding("North sold 23 units.", [{"region": "North", "units": 18}]).verdict
    'contradicted'

    Without `answer`, the conversation's last reply is checked. `question`, `title` and `sql` say what the
    data is about. `checks` are the answer's claims as queries, and `model` writes those that are missing.
    With neither, only plain English sentences are decided.
    """
    if messages is None and (data is None or answer is None):
        raise GroundedError("Give an answer and its data, or a conversation as `messages`.")
    chat = ChatEvidence() if messages is None else read_conversation(messages)
    answer = chat.answer if answer is None else answer
    answer = _SURROGATE.sub("\ufffd", answer)  # Bytes that a terminal could not decode
    limits.require(len(answer), limits.ANSWER_CHARACTERS, "characters in the answer")
    given_checks = [] if checks is None else read_checks(checks)
    given = [] if data is None else find_tables(data)
    if data is not None and not given:
        raise GroundedError(
            "The data holds no table. Give JSON records, `columns` and `rows`, CSV or a drawn table."
        )
    for table in given:
        table.comes_from(sql or table.sql)
    tables = chat.tables + given
    question = "\n".join(filter(None, (title, question or chat.question)))

    text = AnswerText(answer)
    if not tables:
        claims = [_undecided(text, s, _NO_ROWS) for s in text.sentences if s.asserts and chat.query_failed]
    elif text.sentences and (given_checks or model):
        claims = _run_checks(text, tables, question, given_checks, model)
    else:
        decided = decide_sentences(text, tables, question)
        undecided = [
            _undecided(text, s, _NEEDS_A_MODEL) for s in text.sentences if s.asserts and s not in decided
        ]
        claims = [*undecided, *chain.from_iterable(decided.values())]
    if chat.query_failed and not given:
        claims = _with_invented(claims, decide_after_failure(text, tables, " ".join(chat.earlier_text)))
    claims.sort(key=lambda claim: claim.start)
    verdict, score = _overall(claims)
    summaries = (
        TableSummary(tuple(c.name for c in table.columns), table.row_count, table.sql) for table in tables
    )
    return Verification(
        verdict=verdict, score=score, claims=tuple(claims), tables=tuple(summaries), answer=answer
    )


def _run_checks(
    text: AnswerText,
    tables: list[ResultTable],
    question: str,
    checks: list[AnswerCheck],
    model: "Model | None",
) -> list[Claim]:
    names = NamesInAnswer(text, tables)
    coverage = CheckCoverage(
        text, names, tables, " ".join([question, *(table.sql or "" for table in tables)])
    )
    with ResultDatabase(by_sql_name(tables)) as database:
        runner = CheckRunner(text, names, database)
        results = runner.settle_signs(runner.run(checks))
        translation = Translation(model, runner, coverage, question) if model else None
        if translation:
            results = translation.complete(results)
    claims = [result.claim for result in results]
    gaps = coverage.gaps(results, [*translation.remarks, *translation.ignored] if translation else ())
    # A failed check already says why its words are open.
    failed = [result.span for result in results if result.failure]
    gaps = [g for g in gaps if g.kind != STATEMENT or not any(overlap((g.start, g.end), s) for s in failed)]
    if translation and translation.outage:
        gaps = [replace(gap, calculation=translation.outage) for gap in gaps]
    if model and translation and translation.remarks:
        remarks = [
            text.unverified(span, STATEMENT, "No query can test this.") for span in translation.remarks
        ]
        # A model gives no verdict on a figure.
        with_figure = [r for r in remarks if not all(map(names.is_in_name, text.figures_in(r.start, r.end)))]
        claims += with_figure
        if wordy := [remark for remark in remarks if remark not in with_figure]:
            claims += judge_remarks(model, wordy, tables, question, text.original)
    return _with_plain_sentences(claims + gaps, text, tables, question)


def _with_plain_sentences(
    claims: list[Claim], text: AnswerText, tables: list[ResultTable], question: str
) -> list[Claim]:
    """A plain sentence has one reading, which stands where the checks leave it open or disagree with it."""
    for sentence, plain in decide_sentences(text, tables, question).items():
        inside = [c for c in claims if overlap((c.start, c.end), (sentence.start, sentence.end))]
        verdicts = {claim.verdict for claim in inside}
        is_contained = all(sentence.start <= claim.start and claim.end <= sentence.end for claim in inside)
        if any(claim.error for claim in plain):
            overrules = "contradicted" not in verdicts
        elif "contradicted" in verdicts:
            # With several results, the check may know better which of them is meant.
            overrules = is_contained and bool(plain) and len(tables) == 1
        else:
            overrules = is_contained and "unverifiable" in verdicts
        if overrules:
            claims = [claim for claim in claims if not (is_contained and claim in inside)] + plain
    return claims


def _with_invented(claims: list[Claim], invented: list[Claim]) -> list[Claim]:
    """A figure counts as invented only in a sentence that no earlier result has decided."""
    decided = [(claim.start, claim.end) for claim in claims if claim.verdict != "unverifiable"]
    invented = [new for new in invented if not any(overlap((new.start, new.end), span) for span in decided)]
    return invented + [c for c in claims if not any(new.start <= c.start < new.end for new in invented)]


def _undecided(text: AnswerText, sentence: Sentence, reason: str) -> Claim:
    kind = "number" if text.figures_in(sentence.start, sentence.end) else STATEMENT
    return text.unverified((sentence.start, sentence.end), kind, reason)


def _overall(claims: Sequence[Claim]) -> tuple[AnswerVerdict, float]:
    verdicts = [claim.verdict for claim in claims]
    score = round(verdicts.count("supported") / len(claims), 4) if claims else 0.0
    if "contradicted" in verdicts:
        return "contradicted", score
    return "supported" if set(verdicts) == {"supported"} else "unverifiable", score
