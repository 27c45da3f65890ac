"""Follows columns, labelled or not, back through the models that make them."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.table import Table, overlap
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Flow, Output, Result

_LONGEST_CHAIN = 24


class Place(NamedTuple):
    """A column of a table, or a field in one. The empty path stands for columns that cannot be named."""

    table: Table
    path: FieldPath

    def __str__(self) -> str:
        return f"{self.table.title}.{'.'.join(self.path) or '*'}"


class Read(NamedTuple):
    """What a column is made from."""

    place: Place
    copied: bool = False
    masks: frozenset[str] = frozenset()
    steps: tuple[str, ...] = ()


class Lineage:
    """`traced` gives the facts about a node, or None where asking would be circular."""

    def __init__(self, inputs: Inputs, traced: Callable[[Node], Trace | None]) -> None:
        self.inputs, self._traced = inputs, traced
        self._copied_from: dict[tuple[str, FieldPath], tuple[Place, ...]] = {}

    def maker(self, table: Table) -> Trace | None:
        """The facts about the node that builds a table, under whatever name it was read."""
        node = self.inputs.builder(table)
        return self._traced(node) if node else None

    def copies(self, place: Place) -> tuple[Place, ...]:
        """A column, then the column that it is a plain copy of, and so on."""
        chain, unknown = [place], []
        while len(chain) <= _LONGEST_CHAIN and (trace := self.maker(place.table)):
            key = (trace.node.id, place.path)
            if key in self._copied_from:
                chain += self._copied_from[key]
                break
            unknown.append(key)
            found = [read for read in reads(trace, place.path) if read.place.table.node is not trace.node]
            if not found or not all(read.copied and _same(read.place, found[0].place) for read in found):
                break
            chain.append(place := found[0].place)
        for start, key in enumerate(unknown, 1):
            self._copied_from[key] = tuple(chain[start : start + _LONGEST_CHAIN])
        return tuple(chain)

    def forget(self) -> None:
        self._copied_from.clear()


def _same(one: Place, other: Place) -> bool:
    return one.path == other.path and one.table.relation == other.table.relation


def reads(trace: Trace, path: FieldPath) -> Iterator[Read]:
    """What reaches this path of a node's own table."""
    if trace.opaque:
        yield from (Read(Place(table, ())) for table in trace.inputs)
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
