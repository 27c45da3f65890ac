"""The report as one self-contained page. It reads without scripts; only searching needs them.

Another page can have the same look: `page.render_page` with a template that extends `page.html`, and
`parts.html` for a verdict's findings and underlined SQL.
"""

from collections import Counter
from typing import NamedTuple

from dbt_grounded.findings import Finding, Report, Verdict
from dbt_grounded.reports.html.flows import pictures
from dbt_grounded.reports.html.page import render_page
from dbt_grounded.reports.wording import most_severe_first

_ORDER = ("fail", "unverified", "warn", "pass")


class _Row(NamedTuple):
    """The first of a model's findings under one rule."""

    model: Verdict
    finding: Finding
    others: int
    """How many other models the same outage struck."""
    number: int


def render(report: Report) -> str:
    references: Counter[str] = Counter()
    for model in report.models:
        references.update(model.references)
    statuses = Counter[str](model.status for model in report.models)
    return render_page(
        '{% extends "report.html" %}',
        report=report,
        models=sorted(report.models, key=lambda model: (_ORDER.index(model.status), model.name.lower())),
        statuses={status: statuses[status] for status in _ORDER if statuses[status]},
        rules=Counter(rule for model in report.models for rule in {each.rule for each in model.findings}),
        findings=_rows(report),
        references=references,
        pictures=pictures(report),
    )


def _rows(report: Report) -> list[_Row]:
    alike: dict[object, list[tuple[Verdict, Finding, int]]] = {}
    for model, finding, others in most_severe_first(report):
        key = model.id, finding.rule, finding.severity, others
        alike.setdefault(key, []).append((model, finding, others))
    return [_Row(*found[0], len(found)) for found in alike.values()]
