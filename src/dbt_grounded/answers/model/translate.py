"""Translate an answer, repair what failed, and confirm each contradiction with a second translation."""

import logging
from contextlib import suppress
from math import isclose
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from dbt_grounded.answers import limits
from dbt_grounded.answers.checks.check import AnswerCheck
from dbt_grounded.answers.checks.coverage import CheckCoverage
from dbt_grounded.answers.checks.locate import CheckLocator
from dbt_grounded.answers.checks.run import CheckResult, CheckRunner
from dbt_grounded.answers.model import prompts
from dbt_grounded.answers.model.request import ModelDownError, ask
from dbt_grounded.answers.reading.sentences import Span, overlap
from dbt_grounded.answers.result import Claim

if TYPE_CHECKING:
    from pydantic_ai.models import Model

_log = logging.getLogger(__name__)
_UNCONFIRMED = "The query contradicts this, but a second translation did not agree."
_UNRELIABLE = "Most of the model's translation of this answer failed, so none of it is trusted."


class Translation:
    """The checks that a model writes for one answer, and the words for which it writes none."""

    def __init__(self, model: "Model", runner: CheckRunner, coverage: CheckCoverage, question: str) -> None:
        self._model = model
        self._runner = runner
        self._coverage = coverage
        self._material = {
            "tables": prompts.describe_tables(runner.database.tables, runner.names),
            "question": question,
            "answer": runner.answer.original,
        }
        self.remarks: list[Span] = []
        self.ignored: list[Span] = []
        self.outage: str | None = None
        """Why a request went unanswered, if one did."""

    def complete(self, given: list[CheckResult]) -> list[CheckResult]:
        """Add the model's checks to those that the caller gave, whose verdicts need no confirming."""
        results = self._runner.settle_signs(given or self._translate(prompts.TRANSLATE, {}, []))
        gaps = self._gaps(results)
        if not self.outage and (gaps or any(result.failure for result in results)):
            results = self._runner.settle_signs(self._repair(results, gaps))
            gaps = self._gaps(results)
        if not self._is_reliable(results, gaps):
            self.remarks = []
            return [r if r in given or r.failure else _distrusted(r, _UNRELIABLE) for r in results]
        doubtful = [
            result
            for result in results
            if result not in given and (result.claim.verdict == "contradicted" or result.has_opposite_sign)
        ]
        if not doubtful:
            return results
        claims = [self._describe(result) for result in doubtful]
        second = self._translate(prompts.TRANSLATE_AGAIN, {"claims": claims}, [r.span for r in doubtful])
        return [_confirmed(result, second) if result in doubtful else result for result in results]

    def _gaps(self, results: list[CheckResult]) -> list[Claim]:
        return self._coverage.gaps(results, [*self.remarks, *self.ignored])

    def _is_reliable(self, results: list[CheckResult], gaps: list[Claim]) -> bool:
        """A weak model makes the same mistake twice, so its second translation confirms nothing.

        It gives itself away by checks that fail, by gaps, and by checking words that it says assert nothing.
        """
        sound = [r for r in results if not r.failure and not any(overlap(r.span, s) for s in self.ignored)]
        return len(sound) + len(self.remarks) >= len(results) - len(sound) + len(gaps)

    def _repair(self, results: list[CheckResult], gaps: list[Claim]) -> list[CheckResult]:
        failed = [result for result in results if result.failure]
        work = {
            "failed": [{**msgspec.to_builtins(result.check), "reason": result.failure} for result in failed],
            "uncovered": [{"text": gap.text, "reason": gap.calculation} for gap in gaps],
        }
        spans = [*(result.span for result in failed), *((gap.start, gap.end) for gap in gaps)]
        repairs = [result for result in self._translate(prompts.REPAIR, work, spans) if result.claim.text]
        # A check that was about nothing in the answer leaves a gap, if it leaves anything.
        return [
            result
            for result in results
            if not result.failure or (result.claim.text and not any(_replaces(r, result) for r in repairs))
        ] + repairs

    def _translate(self, instructions: str, work: dict[str, Any], near: list[Span]) -> list[CheckResult]:
        try:
            reply = ask(self._model, instructions, self._material | work)
        except ModelDownError as error:
            _log.warning("%s", error)
            self.outage = str(error)
            return []
        checks = []
        for item in _items(reply, "checks"):
            with suppress(msgspec.ValidationError):
                checks.append(msgspec.convert(item, AnswerCheck, strict=False))
        locator = CheckLocator(self._runner.answer, self._runner.names, near)
        for spans, key in ((self.remarks, "remarks"), (self.ignored, "ignore")):
            quotes = [item.get("quote") if isinstance(item, dict) else item for item in _items(reply, key)]
            spans += filter(None, (locator.find_quote(quote) for quote in quotes if isinstance(quote, str)))
        return self._runner.run(checks, near)

    def _describe(self, result: CheckResult) -> dict[str, str]:
        answer = self._runner.answer
        around = " ".join(answer.original[s.start : s.end] for s in answer.sentences_in(*result.span))
        words = {"stated": result.check.figure} if result.figure else {"quote": result.check.quote or ""}
        return words | {"in": around}


def _items(reply: dict[str, Any], key: str) -> list[Any]:
    return reply[key][: limits.CHECKS] if isinstance(reply.get(key), list) else []


def _replaces(repair: CheckResult, failed: CheckResult) -> bool:
    return overlap(repair.span, failed.span) and bool(failed.figure or not repair.figure)


def _confirmed(first: CheckResult, second: list[CheckResult]) -> CheckResult:
    """A contradiction stands if a second translation finds the same, and no other reading of it holds."""
    about_it = [other for other in second if overlap(other.span, first.span) and not other.failure]
    conclusions = [other for other in about_it if not other.figure]
    if first.figure is None or first.has_opposite_sign:
        # Two translations can share a mistake in the sign, so only a test of the direction settles it.
        readings = agreeing = [other for other in conclusions if other.span == first.span] or conclusions
    else:
        readings = [other for other in about_it if other.figure and other.figure.start == first.figure.start]
        agreeing = [other for other in readings if _same_value(other.value, first.value)]
        if first.value is None:
            agreeing += [other for other in conclusions if other.claim.verdict == "contradicted"]
    if agreeing and all(other.claim.verdict == "contradicted" for other in readings):
        claim = replace(first.claim, verdict="contradicted", error=first.claim.error or "wrong-conclusion")
        return replace(
            first, claim=replace(claim, calculation=first.check.sql) if first.has_opposite_sign else claim
        )
    return first if first.has_opposite_sign else _distrusted(first, _UNCONFIRMED)


def _distrusted(result: CheckResult, reason: str) -> CheckResult:
    claim = replace(result.claim, verdict="unverifiable", error=None, calculation=reason)
    return replace(result, claim=claim)


def _same_value(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return isclose(abs(one), abs(other), rel_tol=1e-3)
