"""An output comes from a source column that the warehouse has and DataHub lacks.

Nobody has reviewed such a column. It counts as sensitive if its name suggests personal data, or if a labelled
column of the same table has gone missing, as after a rename. `sensitive-output` then applies to it.

The warning ends with DataHub's next ingestion of the table.
"""

from collections.abc import Iterator

from dbt_grounded.common.names import overlap
from dbt_grounded.findings import Finding, Spot
from dbt_grounded.lineage.columns import flows_of
from dbt_grounded.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    for index, script in enumerate(subject.trace.scripts):
        if not any(table.uncatalogued for table in script.inputs):
            continue
        for output in (output for result in script.analysis.results for output in result.columns):
            for flow in flows_of(output):
                table = script.inputs[flow.table]
                for path in sorted(each for each in table.uncatalogued if overlap(each, flow.path)):
                    name = ".".join(path)
                    assumed = sorted({taint.classification for _, taint in table.taints.around(path)})
                    yield Finding(
                        rule="uncatalogued-column",
                        name=name,
                        summary=f"column `{name}` of `{table.title}` is in the warehouse, but not in DataHub",
                        notes=(f"It counts as {' and '.join(assumed)}.",) if assumed else (),
                        fix="Ingest the table into DataHub again, and label the column if it is sensitive.",
                        severity="warn",
                        spot=Spot(index, output.offset),
                    )
