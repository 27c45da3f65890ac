"""The report for a terminal. click drops the colours anywhere else."""

import re
from collections.abc import Iterable

import click

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.wording import by_origin, count, tally

_MOST_TRAILS = 3
_WIDEST_EXCERPT = 120
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def render(report: Report) -> str:
    blocks = []
    outages: dict[str, list[tuple[Verdict, Finding]]] = {}
    for model in report.models:
        for finding in model.findings:
            if finding.outage:
                outages.setdefault(finding.summary, []).append((model, finding))
            else:
                blocks.append(describe(model, finding))
    for (model, finding), *others in outages.values():
        blocks.append(
            describe(model, finding) + (f"\n  The same for {count(len(others), 'other')}." if others else "")
        )
    if origins := by_origin(report):
        blocks.append("\n  ".join([click.style("By origin", bold=True), *map(plain, origins)]))
    if report.notices:
        blocks.append("\n".join(click.style(plain(notice), fg="yellow") for notice in report.notices))
    blocks.append(click.style(tally(report), fg="red" if report.blocked else "green", bold=True))
    return "\n\n".join(blocks) + "\n"


def describe(model: Verdict, finding: Finding) -> str:
    """One finding, with its source line underlined."""
    colour = "red" if finding.severity == "error" else "yellow"
    title = click.style(f"{finding.severity}[{finding.rule}]", fg=colour, bold=True)
    lines = [f"{title} {plain(finding.summary)}", f"--> {plain(model.position(finding))}"]
    if finding.column:
        start = (
            max(0, finding.column - 1 - _WIDEST_EXCERPT // 2) if len(finding.excerpt) > _WIDEST_EXCERPT else 0
        )
        number = str(finding.line)
        underline = " " * (finding.column - 1 - start) + "^" * min(finding.width, _WIDEST_EXCERPT // 2)
        lines.append(f"{number} | {plain(finding.excerpt[start : start + _WIDEST_EXCERPT])}")
        lines.append(f"{' ' * len(number)} | {click.style(underline, fg=colour)}")
    return "\n  ".join([*lines, *map(plain, finding.details(_MOST_TRAILS))])


def block(heading: str, lines: Iterable[str] = ()) -> str:
    return "\n  ".join([click.style(plain(heading), bold=True), *map(plain, lines)])


def plain(text: str) -> str:
    """Names and catalog text must not steer a terminal, nor start a line that CI reads as a command."""
    return _CONTROL.sub(" ", text)
