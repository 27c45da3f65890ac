"""A query names a table that is neither in the project nor in the catalog.

It would fail in the warehouse or, worse, read a table that nobody has labelled. A soft-deleted dataset does
not exist. The columns of a missing table are not reported again.

Bad:   select * from raw.refunds
Good:  select * from {{ source('raw', 'order_items') }}

A table that DataHub has not ingested yet can be accepted for a while:
    allow: [{rule: unknown-table, models: [stg_refunds], expires: 2027-02-01}]
"""

from collections.abc import Iterator

from dbt_grounded.common.names import nearest
from dbt_grounded.findings import Finding
from dbt_grounded.rules.subject import Subject, either


def check(subject: Subject) -> Iterator[Finding]:
    for script, mistake, spot in subject.trace.mistakes("unknown-table"):
        name = mistake.reference.name
        suggestions = nearest(name, mistake.candidates)
        if mistake.reference.table < 0:
            summary = f"`{name}` is not a table or an alias of this query"
            advice = "Add it to the FROM clause, or use an alias that is there."
        else:
            relation = script.analysis.tables[mistake.reference.table]
            summary = f"table `{relation}` is not in the catalog"
            itself = str(subject.trace.node.relation).lower()
            suggestions += [name for name in subject.similar_tables(relation) if name.lower() != itself][:3]
            advice = (
                "If it exists, ingest it into DataHub; `dbt-grounded check` shows the URNs that were tried."
            )
            if not subject.project.name and any(
                each.lower().endswith(f".{relation}".lower()) for each in suggestions
            ):
                advice = "Write its whole name, or pass --database and --schema."
        yield Finding(
            rule="unknown-table",
            name=name,
            summary=summary,
            fix=f"Did you mean {either(suggestions)}? {advice}" if suggestions else advice,
            suggestions=tuple(suggestions),
            spot=spot,
        )
