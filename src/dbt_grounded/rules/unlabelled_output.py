"""An allowed sensitive column lacks its label in DataHub.

dbt-grounded follows the column anyway, but people and access policies that rely on DataHub cannot. Only
columns that DataHub already lists are reported.

Label the column in DataHub, or let builds do it:
    write_back: {labels: true}
"""

from collections.abc import Iterator

from dbt_grounded.common.names import FieldPath
from dbt_grounded.findings import ColumnPath, Finding
from dbt_grounded.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    table = subject.trace.table
    if not table.taints or not table.datasets or subject.trace.node.ephemeral:
        return
    listed = {field.path for dataset in table.datasets for field in dataset.fields}
    missing: dict[tuple[FieldPath, str], list[ColumnPath]] = {}
    for path, taint in table.taints:
        kind = taint.classification
        labelled = any(known.classification == kind for _, known in table.labelled.around(path))
        if taint.depth and path in listed and not labelled and subject.allows(path[0], kind):
            missing.setdefault((path, kind), []).append(taint.column_path())
    spots = {arrival.column.lower(): arrival.spot for arrival in subject.trace.arrivals}
    for (path, kind), paths in missing.items():
        name = ".".join(path)
        yield Finding(
            rule="unlabelled-output",
            name=name,
            summary=f"column `{name}` carries {kind}, but has no such label in DataHub",
            fix="Label it there, or set `write_back: {labels: true}`.",
            severity="warn",
            classification=kind,
            paths=tuple(paths),
            spot=spots.get(path[0]),
        )
