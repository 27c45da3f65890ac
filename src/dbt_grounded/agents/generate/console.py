"""What the terminal shows."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

import click

from dbt_grounded.agents.generate.delivery import Delivery
from dbt_grounded.agents.generate.results import Attempt, Call, Candidate
from dbt_grounded.agents.generate.scorecard import columns_of, scorecard
from dbt_grounded.agents.generate.suite import ARMS, Score
from dbt_grounded.reports.publish import warnings
from dbt_grounded.reports.text import block, plain

_OUTCOMES = {
    "ready": ("green", "Ready: every gate passed."),
    "unproven": ("yellow", "Unproven: the model was saved and no gate failed, but not every gate ran."),
    "blocked": ("red", "Blocked: no model was written."),
    "discarded": (
        "red",
        "Discarded: it reads a table that it never looked up. If it made no call, try --gather.",
    ),
}


def call_line(call: Call) -> str:
    size = "failed" if call.failed else f"{len(call.reply.encode()):,} B"
    arguments = json.dumps(call.arguments, ensure_ascii=False)[:110]
    return plain(f"{call.seconds:6.2f} s {size:>10}  {call.tool} {arguments}")


def summary(attempts: Mapping[str, Attempt], delivery: Delivery, pr: bool) -> str:
    columns, attempt = columns_of(attempts), attempts["grounded"]
    blocks = [block(title, lines) for title, _, each in columns if (lines := list(_remarks(each)))]
    if columns:
        blocks.append(_table([["", *(title for title, _, _ in columns)], *scorecard(columns)]))
    if delivery.diff:
        blocks.append("\n".join(map(plain, delivery.diff.expandtabs().splitlines())))
    errors = [each.error for each in attempts.values() if each.error]
    blocks.append("\n".join(map(plain, [*errors, *_delivered(attempt, delivery, pr)])))
    colour, words = _OUTCOMES[attempt.outcome]
    return "\n\n".join([*blocks, click.style(words, fg=colour, bold=True)])


def score_line(score: Score) -> str:
    arms = "  ".join(f"{arm} {len(score.passed[arm])}/4" for arm in ARMS)
    return plain(f"{arms}  {score.model} {score.world}.{score.task} {' '.join(score.errors[-1:])}")


def shares(scores: Sequence[Score]) -> str:
    rows = [["Ready to merge", "", "blind", "context", "context and gates", "tasks with an error"]]
    for model in dict.fromkeys(score.model for score in scores):
        for world in (*dict.fromkeys(score.world for score in scores), ""):
            own = [score for score in scores if score.model == model and world in ("", score.world)]
            ready = (sum(score.ready[arm] for score in own) for arm in ARMS)
            cells = (f"{n}/{len(own)} ({n / len(own):.0%})" for n in ready)
            rows.append([model, world or "all", *cells, str(sum(bool(score.errors) for score in own))])
    return _table(rows)


def _remarks(candidate: Candidate) -> Iterator[str]:
    for gate in candidate.gates:
        if gate.reason:
            yield f"{gate.gate} {'failed' if gate.status == 'fail' else 'skipped'}: {gate.reason}"
        yield from (f"{gate.gate} failed: {each}" for each in gate.violations)
    yield from (f"warning: {each.summary}" for each in candidate.verdict.findings if each.severity == "warn")
    yield from (f"not recorded: {note}" for note in candidate.not_recorded)


def _delivered(attempt: Attempt, delivery: Delivery, pr: bool) -> Iterator[str]:
    if attempt.outcome == "discarded":
        yield f"Never looked up: {', '.join(attempt.candidates[-1].provenance.unseen_tables)}"
    yield from (f"Wrote {file}" for file in delivery.files)
    if impact := delivery.impact:
        yield f"Admission: {impact.decision}. {impact.reasons[0].text}"
    for receipt in delivery.receipts:
        if receipt.status != "failed":
            yield f"Write-back for {receipt.relation}: {receipt.status}. {receipt.detail}"
    yield from warnings(delivery.receipts)
    if delivery.pull_request:
        yield f"Opened {delivery.pull_request}"
    elif pr and not delivery.error:
        needed = "AUTO_PR" if attempt.outcome == "ready" else "every gate to pass"
        yield f"No pull request: it needs {needed}."
    yield delivery.run.announcement


def _table(rows: Iterable[Sequence[str]]) -> str:
    cells = [list(map(plain, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([click.style(lines[0], bold=True), *lines[1:]])
