"""DataHub labels a column that no longer carries the data.

The model's SQL shows that the column is constant, masked or declassified, so its label does not count against
the model or its readers. An incremental model or a snapshot keeps its old rows, so there the label counts
until the table is rebuilt in full.

Remove the label in DataHub. Builds remove the labels that they wrote themselves:
    write_back: {labels: true}
"""

from collections.abc import Iterator

from dbt_grounded.findings import Finding
from dbt_grounded.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    trace = subject.trace
    for path, label in trace.stale_labels:
        name, kind = ".".join(path), label.classification
        holder = "DataHub" if trace.table.labelled.covers(path, kind) else "dbt's YAML"
        yield Finding(
            rule="stale-label",
            name=name,
            summary=f"{holder} labels column `{name}` as {kind}, but it no longer carries that data",
            fix=f"Remove the label from {holder}.",
            severity="warn",
            classification=kind,
            spot=trace.spot_of(path[0]),
        )
