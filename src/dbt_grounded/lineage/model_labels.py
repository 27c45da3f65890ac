"""Applies today's labels on models' own columns to the rows that earlier builds wrote.

The record names the source columns that data came from, and not each model that it went through. So a model's
column is recognised in the record by the source columns that it is made from.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.record import Earlier, Recorded, RecordedLabels, left_by_earlier_build
from dbt_grounded.lineage.roots import roots
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.taints import Taint
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.project import Project
from dbt_grounded.project.warehouse import RecordedOrigin

_Column = tuple[Relation, FieldPath]


class _Labelled(NamedTuple):
    model: str
    label: Taint
    made_from: frozenset[_Column]


class ModelLabels:
    def __init__(self, project: Project, inputs: Inputs, recorded: RecordedLabels) -> None:
        self._project, self._inputs, self._recorded = project, inputs, recorded
        self._labelled: dict[_Column, dict[tuple[str, str], _Labelled]] = {}
        """The labelled columns of the models traced so far, by one of the columns that each is made from."""

    def note(self, trace: Trace, path: FieldPath, label: Taint) -> None:
        """A label that the model's inputs do not explain. Even a stale one describes the old rows below."""
        own = trace.node.relation.folded()
        others = (each for each in roots(trace.table, path) if each.relation != own)
        if made_from := frozenset((each.relation, each.path) for each in others):
            labelled = self._labelled.setdefault(min(made_from), {})
            labelled[label.nearest.key, label.classification] = _Labelled(trace.node.id, label, made_from)

    def applied(self, trace: Trace, earlier: Earlier) -> Earlier:
        """`earlier`, without the labels that were withdrawn since and with those that were added."""
        if not earlier.taints and not (earlier.recorded and self._labelled):
            return earlier
        withdrawn = set(self._withdrawn(trace, earlier.recorded))
        kept = (
            (path, taint)
            for path, taint in earlier.taints
            if (path, taint.nearest.key, taint.classification) not in withdrawn
        )
        return msgspec.structs.replace(earlier, taints=(*kept, *self._added(trace, earlier.recorded)))

    def _added(self, trace: Trace, recorded: Recorded) -> Iterator[tuple[FieldPath, Taint]]:
        node = trace.node
        for column, origins in recorded.items() if self._labelled else ():
            found = (self._labelled.get((each.relation, each.path), {}) for each in sorted(origins))
            for model, label, made_from in {key: each for one in found for key, each in one.items()}.values():
                kind, path = label.classification, _path(column)
                # Where today's SQL still selects the data, that SQL shows whether the label reaches it.
                if (
                    model != node.id
                    and made_from <= self._unmasked(origins, kind)
                    and not made_from <= self._unmasked(roots(_by_its_sql(trace), path or ("",)), kind)
                    and any(each.id == model for each in self._project.ancestry([node.id]))
                ):
                    yield path, left_by_earlier_build([label], node, column)

    def _withdrawn(self, trace: Trace, recorded: Recorded) -> Iterator[tuple[FieldPath, str, str]]:
        """A label that was removed because its column is now masked still describes the old rows."""
        for column, origins in recorded.items():
            for origin in (each for each in origins if each.classifications and each.path):
                model = self._model_at(origin.relation, trace)
                if not model or not model.table.has(origin.path[0]):
                    continue
                for kind in origin.classifications:
                    is_labelled = model.table.own_labels.covers(origin.path, kind)
                    if not is_labelled and self._still_carries(model, origin.path, origins, kind):
                        yield _path(column), origin.key, kind

    def _still_carries(
        self, model: Trace, path: FieldPath, then: Iterable[RecordedOrigin], classification: str
    ) -> bool:
        today = roots(_by_its_sql(model), path)
        if not today or any(self._recorded.is_masked(each, classification) for each in today):
            return False
        return self._unmasked(today, classification) <= self._unmasked(then, classification)

    def _model_at(self, relation: Relation, trace: Trace) -> Trace | None:
        node = self._inputs.builder(Table(relation, None))
        if not node or node.kind == "seed":
            return None
        return trace if node.id == trace.node.id else self._inputs.trace_of(node)

    def _unmasked(self, origins: Iterable[RecordedOrigin], classification: str) -> set[_Column]:
        is_masked = self._recorded.is_masked
        return {(each.relation, each.path) for each in origins if not is_masked(each, classification)}


def _by_its_sql(trace: Trace) -> Table:
    return trace.table if trace.from_record else replace(trace.table, recorded={})


def _path(column: str) -> FieldPath:
    return () if column == "*" else (column,)
