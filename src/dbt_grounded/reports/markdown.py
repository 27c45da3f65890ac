"""Markdown that fits a pull request's comment."""

import re
from collections.abc import Iterable, Iterator

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.abridge import abridged
from dbt_grounded.reports.decisions import DECISIONS, decisions
from dbt_grounded.reports.grouping import for_people
from dbt_grounded.reports.text import excerpt, plain
from dbt_grounded.reports.wording import (
    MOST_SHOWN_PATHS,
    QUOTED_NAME,
    by_origin,
    count,
    first_lines,
    most_severe_first,
    tally,
)

LONGEST = 60_000
"""In bytes. GitHub takes 65,536 characters, and a caller may add a line or two."""

_LONGEST_LINE = 600
_MOST_LISTED = 10
_MARKS = {"error": "❌", "warn": "⚠️"}
_MARKUP = re.compile(
    r"""[\\*\[\]<>&~|$]
    | (?<![^\W_])_ | _(?![^\W_])        # but not inside a word
    | :(?=\S) | (?<=www)\.              # addresses and emoji
    | ^[-+=\#/] | (?<=\d)[.)](?=\s|$)   # lists, headings and GitLab's commands
    """,
    re.VERBOSE | re.IGNORECASE,
)


def render(report: Report) -> str:
    opening = [f"### dbt-grounded: {report.status}", text(tally(report)), bullets(report.notices)]
    first = decisions(report)
    return fitted(
        [*opening, *([f"**{DECISIONS}**", bullets(first)] if first else ()), bullets(by_origin(report))],
        report,
    )


def fitted(opening: Iterable[str], report: Report) -> str:
    """Some paragraphs, then as many of the report's findings as there is room for, errors first."""
    blocks = list(filter(None, opening))
    room = LONGEST - sum(len(block.encode()) + 2 for block in blocks)
    findings = most_severe_first(for_people(abridged(report)))
    for index, (model, finding, others) in enumerate(findings):
        block = "\n".join(_finding(model, finding, others))
        room -= len(block.encode()) + 2
        if room < 0:
            blocks.append(f"No room here for {count(len(findings) - index, 'more finding')}.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {text(line)}" for line in first_lines(list(lines), _MOST_LISTED))


def text(message: str) -> str:
    """One line in which nothing is markup, a link or a mention, but the backticks around a name."""
    parts = QUOTED_NAME.split(_clipped(message).strip())
    return "".join(f"`{part}`" if index % 2 else _escaped(part) for index, part in enumerate(parts))


def _escaped(words: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", words)
    # GitHub finds `@name` and `#1` after it has undone escapes. A word joiner hides them, and is not seen.
    return re.sub("[@#]", "\\g<0>\u2060", escaped).replace("`", "&#96;")


def _clipped(line: str) -> str:
    encoded = plain(line).encode(errors="replace")
    return encoded[:_LONGEST_LINE].decode(errors="ignore") + "…" * (len(encoded) > _LONGEST_LINE)


def _finding(model: Verdict, finding: Finding, others: int) -> Iterator[str]:
    also = f" and {count(others, 'other')}" if others else ""
    yield f"{_MARKS[finding.severity]} **{finding.rule}** in {text(f'`{model.position(finding)}`')}{also}\\"
    yield text(finding.summary)
    paths = [line for line in finding.details(MOST_SHOWN_PATHS) if line.startswith("Path: ")]
    if shown := [_clipped(line) for line in (*excerpt(finding), *paths)]:
        fence = "`" * max(3, *(len(run) + 1 for line in shown for run in re.findall("`*", line)))
        yield from (f"{fence}text", *shown, fence)
    if advice := [*finding.notes, *([finding.fix] if finding.fix else [])]:
        yield f"\n> {' '.join(map(text, advice))}"
