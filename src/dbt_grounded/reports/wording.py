"""Wording that several formats share."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from dbt_grounded.findings import Finding, Report, Verdict

MOST_SHOWN_PATHS = 3
_MOST_ORIGINS = 5
QUOTED_NAME = re.compile(r"(?<!`)`([^`]+)`(?!`)")
_NOUNS = {"operation": "run hook", "semantic_model": "semantic model", "saved_query": "saved query"}
STATUS_WORDS = {"pass": "passed", "warn": "with warnings", "fail": "failed", "unverified": "unverified"}


def count(number: int, noun: str) -> str:
    plural = re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"
    return f"{number:,} {noun if number == 1 else plural}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """`a, b and 3 more`."""
    distinct = list(dict.fromkeys(names))
    more = f" and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return ", ".join(distinct[:most]) + more


def first_lines(lines: Sequence[str], most: int) -> list[str]:
    """With a last line that counts the rest."""
    return [*lines[:most], f"and {len(lines) - most:,} more"] if len(lines) > most + 1 else list(lines)


def tally(report: Report) -> str:
    """`12 models: 10 passed, 2 failed.`"""
    statuses = Counter[str](model.status for model in report.models)
    parts = [f"{statuses[status]:,} {word}" for status, word in STATUS_WORDS.items() if statuses[status]]
    known = sum(finding.waiver == "baseline" for model in report.models for finding in model.waived)
    kinds = Counter(_NOUNS.get(model.kind, model.kind) for model in report.models)
    *others, last = [count(number, noun) for noun, number in kinds.most_common()] or ["0 models"]
    checked = f"{', '.join(others)} and {last}" if others else last
    baseline = f" The baseline holds {count(known, 'finding')}." if known else ""
    return f"{checked}: {', '.join(parts)}.{baseline}"


def most_severe_first(report: Report) -> list[tuple[Verdict, Finding, int]]:
    """Every finding. An outage comes once, with the number of other models that it struck."""
    alike: dict[object, list[tuple[Verdict, Finding]]] = {}
    for model in report.models:
        for index, finding in enumerate(model.findings):
            key = finding.summary if finding.outage else (model.id, index)
            alike.setdefault(key, []).append((model, finding))
    once = ((*group[0], len(group) - 1) for group in alike.values())
    return sorted(once, key=lambda each: (each[1].severity, not each[1].outage))


def by_origin(report: Report) -> list[str]:
    """A line for each origin that several findings share, the most widespread first."""
    reached: dict[str, list[tuple[str, tuple[str, ...]]]] = {}
    for model in () if report.abridged else report.models:
        for finding in model.findings:
            for column_path in finding.paths if finding.rule == "sensitive-output" else ():
                reached.setdefault(column_path.origin, []).append((model.name, column_path.hops))
    lines = []
    for origin, ways in sorted(reached.items(), key=lambda item: (-len(item[1]), item[0])):
        if len(ways) > 1:
            shared = [
                steps[0] for steps in zip(*(hops for _, hops in ways), strict=False) if len(set(steps)) == 1
            ]
            models = count(len({model for model, _ in ways}), "model")
            through = f", all through {shared[-1]}" if shared else ""
            lines.append(f"{origin} reaches {count(len(ways), 'column')} in {models}{through}")
    return first_lines(lines, _MOST_ORIGINS)
