"""The report for a terminal. click drops the colours anywhere else."""

import re
from collections.abc import Iterable

import click

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.abridge import abridged
from dbt_grounded.reports.decisions import DECISIONS, decisions
from dbt_grounded.reports.grouping import for_people
from dbt_grounded.reports.wording import MOST_SHOWN_PATHS, by_origin, count, most_severe_first, tally

_WIDEST_EXCERPT = 120
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_COMMAND = re.compile(r"^\s*::(?::|\s)*|(?<=#)#(?=\w*\[)")  # GitHub's `::a` and `##[a]`, Azure's `##vso[a]`


def render(report: Report) -> str:
    blocks = described(report)
    if first := decisions(report):
        blocks.insert(0, block(DECISIONS, first))
    if origins := by_origin(report):
        blocks.append(block("By origin", origins))
    if report.notices:
        blocks.append("\n".join(click.style(plain(notice), fg="yellow") for notice in report.notices))
    blocks.append(click.style(tally(report), fg="red" if report.blocked else "green", bold=True))
    return "\n\n".join(blocks) + "\n"


def described(report: Report) -> list[str]:
    """A block for each finding. A terminal shows the end, so errors come last."""
    findings = sorted(
        most_severe_first(for_people(abridged(report))),
        key=lambda each: (each[1].outage, each[1].severity == "error"),
    )
    return [
        describe(model, finding) + (f"\n  The same for {count(others, 'other')}." if others else "")
        for model, finding, others in findings
    ]


def describe(model: Verdict, finding: Finding) -> str:
    """One finding, with its source line underlined."""
    colour = "red" if finding.severity == "error" else "yellow"
    title = click.style(f"{finding.severity}[{finding.rule}]", fg=colour, bold=True)
    lines = [f"{title} {plain(finding.summary)}", f"--> {plain(model.position(finding))}"]
    if shown := excerpt(finding):
        lines += [shown[0], click.style(shown[1], fg=colour)]
    return "\n  ".join([*lines, *map(plain, finding.details(MOST_SHOWN_PATHS))])


def excerpt(finding: Finding) -> list[str]:
    """The source line and its underline, where the place is known."""
    if not finding.column:
        return []
    start = max(0, finding.column - 1 - _WIDEST_EXCERPT // 2) if len(finding.excerpt) > _WIDEST_EXCERPT else 0
    number = str(finding.line)
    underline = " " * (finding.column - 1 - start) + "^" * min(finding.width, _WIDEST_EXCERPT // 2)
    return [
        plain(f"{number} | {finding.excerpt[start : start + _WIDEST_EXCERPT]}"),
        f"{' ' * len(number)} | {underline}",
    ]


def block(heading: str, lines: Iterable[str] = ()) -> str:
    return "\n  ".join([click.style(plain(heading), bold=True), *map(plain, lines)])


def plain(text: str) -> str:
    """Remove terminal control characters, and anything that a CI system would read as a command."""
    return _COMMAND.sub(" ", _CONTROL.sub(" ", text))
