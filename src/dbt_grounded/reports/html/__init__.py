"""The report as one self-contained page. It reads without scripts; only searching needs them.

Another page can have the same look: `page.render_page` with a template that extends `page.html`, and
`parts.html` for a verdict's findings and underlined SQL.
"""

from collections import Counter

from dbt_grounded.findings import Report
from dbt_grounded.reports.html.flows import pictures
from dbt_grounded.reports.html.page import render_page
from dbt_grounded.reports.wording import gravest_first

_ORDER = ("fail", "unverified", "warn", "pass")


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
        findings=gravest_first(report),
        references=references,
        pictures=pictures(report),
    )
