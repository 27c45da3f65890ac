"""Merges findings that ask for the same decision, for the reports that people read."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from dbt_grounded.findings import NO_PATHS, Finding, Report, Verdict
from dbt_grounded.reports.wording import count, first_lines, listed

_FEWEST_MERGED = 4
_MOST_LINES = 5
_MOST_NAMES = 12
_ABOUT_LABELS = {
    "unlabelled-output": "allowed and sensitive, but not labelled in DataHub",
    "stale-label": "labelled, but no longer sensitive",
    "uncatalogued-column": "in the warehouse, but not in DataHub",
    "suspected-pii": "unlabelled, but may be personal",
}
"""These warnings are a steward's to-do list, and no model's fault."""


def grouped(model: Verdict) -> list[Finding]:
    """A model's findings, with one in place of many columns that carry the same kind of data."""
    groups: dict[object, list[Finding]] = {}
    for index, finding in enumerate(model.findings):
        is_leak = finding.rule == "sensitive-output" and bool(finding.fix_for_many)
        key = (finding.rule, finding.severity, finding.classification, finding.target, finding.notes)
        groups.setdefault(
            key if is_leak else finding.rule if _is_about_labels(finding) else index, []
        ).append(finding)
    return [
        each
        for group in groups.values()
        for each in ([_merged(model, group)] if len(group) >= _fewest(group[0]) else group)
    ]


def for_people(report: Report) -> Report:
    """The report with each model's findings grouped, and the warnings about labels merged across models."""
    by_rule: dict[str, list[tuple[Verdict, Finding]]] = {}
    for model in report.models:
        for finding in filter(_is_about_labels, model.findings):
            by_rule.setdefault(finding.rule, []).append((model, finding))
    merged = {rule: found for rule, found in by_rule.items() if len(found) >= _FEWEST_MERGED}
    models = []
    for model in report.models:
        others = tuple(
            each for each in model.findings if not (_is_about_labels(each) and each.rule in merged)
        )
        own = [_about_labels(found) for found in merged.values() if found[0][0] is model]
        models.append(replace(model, findings=(*grouped(replace(model, findings=others)), *own)))
    return replace(report, models=tuple(models))


def _fewest(finding: Finding) -> int:
    return 2 if finding.rule == "unlabelled-output" else _FEWEST_MERGED


def _is_about_labels(finding: Finding) -> bool:
    return finding.rule in _ABOUT_LABELS and finding.severity == "warn"


def _merged(model: Verdict, findings: Sequence[Finding]) -> Finding:
    first = findings[0]
    if _is_about_labels(first):
        names = listed((f"`{each.name}`" for each in findings), _MOST_NAMES)
        summary = f"{len(findings)} columns are {_ABOUT_LABELS[first.rule]}: {names}"
        fix = first.fix_for_many or first.fix
        return Finding(rule=first.rule, name=first.name, severity="warn", summary=summary, fix=fix)
    by_table: dict[str, list[str]] = {}
    for finding in findings:
        for path in finding.paths.first(_MOST_LINES):
            by_table.setdefault(path.origin.rpartition(".")[0], []).append(finding.name)
    others = listed((f"`{each.name}`" for each in findings[1:]), _MOST_NAMES)
    origins = [f"From {table}: {listed(columns, _MOST_NAMES)}" for table, columns in by_table.items()]
    return replace(
        first,
        summary=f"{first.summary}, and so do {len(findings) - 1} more: {others}",
        notes=(*(first_lines(origins, _MOST_LINES) if len(origins) > 1 else ()), *first.notes),
        fix=first.fix_for_many,
    )


def _about_labels(found: Sequence[tuple[Verdict, Finding]]) -> Finding:
    first = found[0][1]
    by_table: dict[str, list[str]] = {}
    for model, finding in found:
        table, column = model.name, finding.name
        for origin in finding.origins[:1] if first.rule == "suspected-pii" else ():
            table, _, column = origin.rpartition(".")
        by_table.setdefault(table, []).append(column)
    columns = f"{count(len(found), 'column')} in {count(len(by_table), 'table')}"
    return Finding(
        rule=first.rule,
        name=first.name,
        severity="warn",
        summary=f"{columns} are {_ABOUT_LABELS[first.rule]}",
        notes=tuple(_lines(by_table.items())),
        paths=NO_PATHS,
        fix=f"{first.fix_for_many or first.fix} `--format json` lists each one.",
    )


def _lines(by_table: Iterable[tuple[str, list[str]]]) -> list[str]:
    most_first = sorted(by_table, key=lambda each: -len(each[1]))
    return first_lines([f"{table}: {listed(columns)}" for table, columns in most_first], _MOST_LINES)
