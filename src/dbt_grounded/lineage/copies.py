"""What hooks and macros put into tables and views other than their node's own, for the record."""

from collections.abc import Iterator

from msgspec.structs import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.columns import flows_of
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.record import Recorded, united, with_columns, write_of
from dbt_grounded.lineage.roots import roots, through
from dbt_grounded.lineage.table import Place, Read
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.warehouse import Write


def copies_of(trace: Trace, sender: Node) -> dict[Relation, Write]:
    """Only the tables that get sensitive data, since most of the others are scratch tables.

    `sender` is the node that sends the SQL. Its table has a write of its own.
    """
    sensitive = {arrival.target.lower() for arrival in trace.arrivals if arrival.target}
    sensitive.discard(str(sender.relation).lower())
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


def views_of(trace: Trace, sender: Node, graph: Graph) -> Iterator[tuple[Relation, Write]]:
    """Every view, since a harmless one serves whatever its inputs get later."""
    for view in {each: None for script in trace.scripts for each in script.analysis.views}:
        if view.relation.folded() != sender.relation.folded():
            # As with a test's stored failures, `allow` has to name it in `targets`.
            node = replace(
                trace.node,
                id=f"{trace.node.id} ({view.relation})",
                kind="test",
                relation=view.relation,
                columns=(),
                added_columns=(),
                is_view=True,
                materialized="materialized_view" if view.is_materialized else "view",
            )
            write = write_of(graph.beside(node, Compiled((view.query,))), {}, view.replaces)
            sender_id = trace.node.sender or trace.node.id
            yield (
                view.relation,
                replace(write, node=sender_id, model=write.model and replace(write.model, id=sender_id)),
            )
