"""An allowed sensitive column lacks its label in DataHub.

dbt-grounded follows the column anyway, but people and access policies that rely on DataHub cannot. Only
columns that DataHub already lists are reported.

Label the column in DataHub, or let builds do it:
    write_back: {labels: true}
"""

from collections.abc import Iterator

from dbt_grounded.findings import Finding
from dbt_grounded.lineage.taints import TaintPaths
from dbt_grounded.lineage.trace import Arrival
from dbt_grounded.rules.subject import Subject

_FIX = "Add the label in DataHub, or set `write_back: {labels: true}` to have builds add it."
_LEFT_TO_BUILD = "The next build that writes this model adds the label."


def check(subject: Subject) -> Iterator[Finding]:
    table = subject.trace.table
    if not table.taints or not table.datasets or subject.trace.node.ephemeral:
        return
    write_back = subject.settings.writes_back()
    fix = _LEFT_TO_BUILD if write_back and write_back.labels else _FIX
    listed = {field.path for dataset in table.datasets for field in dataset.fields}
    for path, taint in table.taints:
        kind = taint.classification
        labelled = any(known.classification == kind for _, known in table.labelled.around(path))
        if not taint.depth or path not in listed or labelled or not subject.allows(Arrival(path[0], taint)):
            continue
        name = ".".join(path)
        yield Finding(
            rule="unlabelled-output",
            name=name,
            summary=f"column `{name}` carries {kind}, but has no such label in DataHub",
            fix=fix,
            severity="warn",
            classification=kind,
            paths=TaintPaths(taint),
            spot=subject.trace.spot_of(path[0]),
        )
