"""What each column of a node's table is made from, labelled or not."""

import re
from collections.abc import Iterator

from dbt_grounded.common.names import FieldPath, Relation, overlap
from dbt_grounded.lineage.table import Place, Read
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Flow, Output, Result


def reads(trace: Trace, path: FieldPath) -> Iterator[Read]:
    """What reaches this path of a node's own table."""
    yield from (Read(Place(table, ()), copied=True) for table in trace.presumed)
    for script in trace.scripts:
        for result in script.analysis.results:
            if is_own(trace.node, script, result):
                for flow in _flows_to(result, path):
                    yield Read(
                        Place(script.inputs[flow.table], flow.path), flow.copied, flow.masks, flow.steps
                    )
    for name, key in trace.node.added_columns:
        if path == (name.lower(),):
            keys = (column for column in trace.columns if column.lower() in re.findall(r"\w+", key.lower()))
            yield from (Read(Place(trace.table, (column.lower(),))) for column in keys)


def is_own(node: Node, script: AnalysedScript, result: Result) -> bool:
    """Whether these rows become the node's table, or a hook writes them there."""
    if isinstance(result.target, Relation):
        return result.target.folded() == node.relation.folded()
    return result is script.result


def flows_of(output: Output) -> Iterator[Flow]:
    """All that reaches a column or any field in it."""
    return _flows_within(output, (), ())


def _flows_to(result: Result, path: FieldPath) -> Iterator[Flow]:
    outputs = [output for output in result.columns if not path or output.name.lower() == path[0]]
    for output in outputs:
        yield from _flows_within(output, path[:1] or (output.name.lower(),), path)
    if not outputs or not path:
        for flow in result.rest:
            whole_row = flow.copied and not flow.path
            yield Flow(flow.table, path, True, flow.masks, flow.steps) if whole_row else flow


def _flows_within(output: Output, at: FieldPath, path: FieldPath) -> Iterator[Flow]:
    yield from output.flows
    for field in output.fields:
        if overlap(below := (*at, field.name.lower()), path):
            yield from _flows_within(field, below, path)
