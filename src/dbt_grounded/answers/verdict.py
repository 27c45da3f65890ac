"""From findings to claims, and from claims to the verdict on the answer."""

from collections.abc import Sequence
from heapq import nsmallest

from dbt_grounded.answers.calculations.evidence import Finding
from dbt_grounded.answers.reading.sentences import Sentence
from dbt_grounded.answers.result import MAX_CITED_CELLS, Cell, Claim, Verdict
from dbt_grounded.answers.statement import Statement

STATEMENT = "statement"
"""The kind of a claim that holds no arithmetic."""
_VERDICTS: dict[bool | None, Verdict] = {True: "supported", False: "contradicted", None: "unverifiable"}
_LONGEST_VALUE = 200


def claim_of(finding: Finding, sentence: Sentence, statement: Statement, table: int, answer: str) -> Claim:
    terms = [term for term in finding.terms if term in statement.terms and term.cue not in ("pause", "stop")]
    start, end = (
        sentence.span(min(t.start for t in terms), max(t.end for t in terms)) if terms else sentence.span()
    )
    sources = [(part, rows) for column, rows in finding.sources for part in column.parts]
    cells = {
        Cell(table, row, column.name, column.texts[row][:_LONGEST_VALUE] or None): None
        for column, rows in sources
        for row in nsmallest(MAX_CITED_CELLS, rows)
    }
    cited: dict[str, set[int]] = {}
    for column, rows in sources:
        cited.setdefault(column.name, set()).update(rows)
    return Claim(
        text=answer[start:end],
        start=start,
        end=end,
        verdict=_VERDICTS[finding.holds],
        kind=finding.kind,
        error=finding.error if finding.holds is False else None,
        stated=sentence.text[finding.stated.start : finding.stated.end] if finding.stated else None,
        expected=finding.expected if finding.holds is not None else None,
        calculation=finding.calculation,
        cells=tuple(cells)[:MAX_CITED_CELLS],
        cell_count=sum(map(len, cited.values())),
    )


def unchecked(sentence: Sentence, answer: str, kind: str, reason: str) -> Claim:
    start, end = sentence.span()
    return Claim(
        text=answer[start:end], start=start, end=end, verdict="unverifiable", kind=kind, calculation=reason
    )


def overall(claims: Sequence[Claim]) -> tuple[Verdict, float]:
    verdicts = [claim.verdict for claim in claims]
    score = round(verdicts.count("supported") / len(claims), 4) if claims else 0.0
    if "contradicted" in verdicts:
        return "contradicted", score
    arithmetic_left = any(claim.verdict == "unverifiable" and claim.kind != STATEMENT for claim in claims)
    return ("supported" if "supported" in verdicts and not arithmetic_left else "unverifiable"), score
