"""An unlabelled input column that looks personal reaches an output that `allow` does not cover.

It looks personal when its name suggests so, or when its table has a label that none of the table's columns
explains. Each such column is reported once, at the first model that it reaches.

Label the column in DataHub if it is personal. If it is not, record that:
    declassify: [{classification: pii, sources: [crm.offices], columns: [phone], reason: Switchboards}]

Settings: `personal_names`, `declassify`.
"""

from collections.abc import Iterator

from dbt_grounded.findings import Finding, Paths
from dbt_grounded.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    trace, seen = subject.trace, set()
    for arrival in () if trace.node.ephemeral or trace.restates else trace.suspected:
        kind = arrival.classification
        if arrival.use or arrival.target or subject.allows(arrival):
            continue
        new = {origin.key for origin in arrival.paths.origins() if origin.key not in seen}
        seen |= new
        first = set(filter(subject.is_first_to_report, new))
        for path in (path for path in arrival.paths if path.key in first) if first else ():
            table, _, column = path.origin.rpartition(".")
            if column == "*":
                name, summary = table, f"table `{table}` is labelled {kind}, but none of its columns is"
            else:
                name, summary = arrival.column, f"column `{path.origin}` looks like {kind}, but has no label"
            entry = f"{{classification: {kind}, sources: [{table}], columns: ['{column}'], reason: ...}}"
            yield Finding(
                rule="suspected-pii",
                name=name,
                summary=summary,
                fix=f"Label what is sensitive in DataHub, or add to `declassify`: {entry}",
                fix_for_many="Label them in DataHub, or add those that are not personal to `declassify`.",
                severity="warn",
                classification=kind,
                paths=Paths([path]),
                spot=arrival.spot,
            )
