"""Wording that the explanations share."""

from collections.abc import Iterable, Iterator

from dbt_grounded.catalog.model import Label
from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.lineage.table import Place
from dbt_grounded.reports.text import describe, plain


def kinds_of(place: Place) -> list[str]:
    return sorted({taint.classification for _, taint in place.table.taints.around(place.path)})


def with_kinds(place: Place) -> str:
    """`customers.email carries pii`."""
    kinds = kinds_of(place)
    return f"{place} carries {' and '.join(kinds)}" if kinds else str(place)


def label_text(label: Label) -> str:
    values = f" = {', '.join(sorted(label.values))}" if label.values else ""
    urn = f" ({label.urn})" if label.urn and not label.urn.endswith(f":{label.name}") else ""
    return f"{label.kind} `{label.name}{values}`{urn}, set in {label.place}"


def weighed(verdict: Verdict, findings: Iterable[Finding]) -> Iterator[str]:
    for finding in findings:
        if finding.waiver:
            yield plain(f"accepted[{finding.rule}] by {finding.waiver}: {finding.summary}")
        else:
            yield describe(verdict, finding)
