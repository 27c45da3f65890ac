"""What hooks and macros copy into tables other than their node's own, for the record."""

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.columns import flows_of
from dbt_grounded.lineage.record import Recorded, united, with_columns
from dbt_grounded.lineage.roots import roots, through
from dbt_grounded.lineage.table import Place, Read
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.warehouse import Write


def copies_of(trace: Trace, own: str) -> dict[Relation, Write]:
    """Only the tables that get sensitive data, since most of the others are scratch tables.

    `own` is the table of the node that sends the SQL, which has a write of its own.
    """
    sensitive = {arrival.target.lower() for arrival in trace.arrivals if arrival.target}
    sensitive.discard(own.lower())
    copies: dict[Relation, Recorded] = {}
    for script in trace.scripts if sensitive else ():
        for result in script.analysis.results:
            if not isinstance(result.target, Relation) or str(result.target).lower() not in sensitive:
                continue
            flows = [(output.name.lower(), flow) for output in result.columns for flow in flows_of(output)]
            for column, flow in (*flows, *(("*", flow) for flow in result.rest)):
                read = Read(Place(script.inputs[flow.table], flow.path), flow.copied, flow.masks)
                roots(*read.place)
                copies[result.target] = united(copies.get(result.target, {}), {column: through(read)})
    write = Write(node=trace.node.sender or trace.node.id, sensitive=True)
    return {relation: with_columns(write, columns) for relation, columns in copies.items()}
