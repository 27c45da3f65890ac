"""The gate's record of a table: what a build adds to it, and which labels its old rows still have.

The record names every column that data came from, and not only the sensitive ones. Labels are looked up
when it is read, so one that is set later also reaches the copies that were made before.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, reduce

import msgspec
from msgspec import Struct

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.findings import ColumnPath
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.declassify import Declassifier
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.roots import declassified_at, roots
from dbt_grounded.lineage.table import Uncertainty
from dbt_grounded.lineage.taints import Taint, Taints
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import EPHEMERAL_PREFIX, Node
from dbt_grounded.project.warehouse import RecordedOrigin, Write

Recorded = dict[str, frozenset[RecordedOrigin]]
"""By column, with `*` for those that cannot be named."""

_SELECTED_ON = ("name", "version", "package", "path", "file", "placement", "materialized", "masked_columns")
"""What `allow` needs of a view's model, which may be deleted while the view stays."""


class Earlier(Struct, frozen=True):
    """What a table holds from earlier builds. The default is a table that is built from nothing."""

    complete: bool = True
    """It holds nothing else."""
    recorded: Recorded = {}
    taints: tuple[tuple[FieldPath, Taint], ...] = ()
    """Each has one origin."""
    columns: tuple[str, ...] = ()
    """Those of a view's old definition."""
    uncertainties: tuple[Uncertainty, ...] = ()
    is_read: bool = False
    """The table is rebuilt, and keeps this only as far as its SQL selects it from `{{ this }}`."""

    def new_to(self, known: Taints) -> list[tuple[FieldPath, Taint]]:
        """The taints that today's SQL does not account for."""
        keys = cache(
            lambda path: {
                (kind.classification, key) for _, kind in known.around(path) for key in kind.origin_keys()
            }
        )
        return [
            (path, taint)
            for path, taint in self.taints
            if not all((taint.classification, key) in keys(path) for key in taint.origin_keys())
        ]


def write_of(trace: Trace, traces: Mapping[str, Trace], complete: bool) -> Write:
    """What building the node puts into its table. `traces` has its ephemeral parents."""
    node = trace.node
    write = definition_of(trace, traces) if node.is_view else Write(node=node.id)
    write = msgspec.structs.replace(write, complete=complete, sensitive=bool(trace.table.taints))
    table = replace(trace.table, recorded={})
    names = [] if trace.opaque or not table.shape else [each.name.lower() for each in table.shape.columns]
    if not names or (table.shape and table.shape.open):
        names.append("")
    return with_columns(write, {name or "*": roots(table, (name,)) for name in names})


def with_columns(write: Write, columns: Recorded) -> Write:
    origins = sorted(frozenset[RecordedOrigin]().union(*columns.values()))
    index = {origin: number for number, origin in enumerate(origins)}
    numbered = {
        name: tuple(sorted(index[each] for each in found)) for name, found in columns.items() if found
    }
    return msgspec.structs.replace(write, origins=tuple(origins), columns=numbered)


def definition_of(trace: Trace, traces: Mapping[str, Trace]) -> Write:
    """A view's query with its ephemeral parents inlined. It has no SQL when one of them has none."""
    node, parts = trace.node, _with_inlined(trace, traces)
    queries = [_query(each) for each in parts]
    if not all(queries):
        return Write(node=node.id)
    *inlined, sql = queries
    if inlined:
        ctes = (
            f"{each.node.relation.name} as (\n{query}\n)" for each, query in zip(parts, inlined, strict=False)
        )
        sql = f"with {', '.join(ctes)}\nselect * from (\n{sql}\n) as inlined"
    named = {name.folded() for each in parts for name in each.scripts[0].analysis.tables}
    return Write(
        node=node.id,
        sql=sql,
        reads=tuple(sorted(name for name in named if not name.name.startswith(EPHEMERAL_PREFIX))),
        model=Node(id=node.id, kind=node.kind, **{name: getattr(node, name) for name in _SELECTED_ON}),
    )


def _query(trace: Trace) -> str:
    return next((script.sql[script.body :] for script in trace.scripts if script.body is not None), "")


def _with_inlined(trace: Trace, traces: Mapping[str, Trace]) -> list[Trace]:
    """Parents first."""
    found: dict[str, Trace] = {}
    for parent in filter(None, map(traces.get, trace.node.parents)):
        if parent.node.ephemeral:
            found.update((each.node.id, each) for each in _with_inlined(parent, traces))
    return [*found.values(), trace]


def unrecorded_masks(traces: Iterable[Trace]) -> Iterator[str]:
    """A notice for each table from before the record that may have been filled before its SQL had a mask."""
    for trace in traces:
        table = trace.table
        if trace.node.accumulates and not table.on_record:
            labelled = {path[0] for input_ in trace.inputs for path, _ in input_.taints if path}
            for name in sorted(
                each for each in labelled if table.has(each) and not table.taints.around((each,))
            )[:1]:
                yield (
                    f"`{trace.node.title}` has rows from before the gate kept a record, "
                    f"which are NOT CHECKED. If `{name}` was not always masked, "
                    "rebuild it with --full-refresh."
                )


def origins_of(write: Write) -> Recorded:
    return {name: frozenset(write.origins[n] for n in numbers) for name, numbers in write.columns.items()}


def recorded_in(writes: Iterable[Write]) -> Recorded:
    each = (
        origins_of(write)
        for write in writes
        # A plain view keeps no rows, so only its definition says what it serves now.
        if not (write.sql and write.model and write.model.materialized == "view")
    )
    return reduce(united, each, {})


def is_new(write: Write, earlier: Iterable[Write]) -> bool:
    """Whether it gives a column data, or labels, that no earlier write did."""
    known: Recorded = reduce(united, map(origins_of, earlier), {})
    return any(not origins <= known.get(name, frozenset()) for name, origins in origins_of(write).items())


def united(one: Recorded, other: Recorded) -> Recorded:
    return one | {column: origins | one.get(column, frozenset()) for column, origins in other.items()}


def left_by_earlier_build(
    taints: list[Taint], holder: Node, column: str, copied: bool | None = None
) -> Taint:
    taint = Taint.joining(taints, f"{holder.title}.{column} (from an earlier build)", copied)
    return msgspec.structs.replace(taint, left_in=holder)


class RecordedLabels:
    """Gives recorded origins the labels that they have today."""

    def __init__(self, inputs: Inputs, classifier: Classifier, declassifier: Declassifier) -> None:
        self._inputs, self._classifier, self._declassifier = inputs, classifier, declassifier

    def taints(self, recorded: Recorded, holder: Node) -> Iterator[tuple[FieldPath, Taint]]:
        for column, origins in recorded.items():
            for origin in sorted(origins):
                for taint in self._of(origin, holder.relation):
                    if not self.is_masked(origin, taint.classification):
                        path = () if column == "*" else (column,)
                        yield path, left_by_earlier_build([taint], holder, column, origin.copied)

    def is_masked(self, origin: RecordedOrigin, classification: str) -> bool:
        return self._classifier.masked(classification, frozenset(origin.masks)) or any(
            self._declassifier.still_clears(model, path, classification)
            for model, path in declassified_at(origin, classification)
        )

    def _of(self, origin: RecordedOrigin, holder: Relation) -> list[Taint]:
        table = None if origin.relation == holder.folded() else self._inputs.external(origin.relation)
        taints = [taint for _, taint in table.taints.around(origin.path)] if table else []
        has_lost_its_yaml = table and origin.in_yaml and not table.node
        if table and table.shape and (not origin.path or table.has(origin.path[0])) and not has_lost_its_yaml:
            return taints
        # The column or its YAML is gone, or it is a model's own, so today's labels may not be all.
        then = ColumnPath(".".join((str(origin.relation), *origin.path)), origin.key, ())
        known = {taint.classification for taint in taints}
        return taints + [
            Taint.of(classification, then)
            for classification in origin.classifications
            if classification in self._classifier.classifications and classification not in known
        ]
