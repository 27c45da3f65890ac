"""The taints that a node's table has besides those of its SQL: from its old rows, and from its own labels."""

from dbt_grounded.common.names import FieldPath
from dbt_grounded.lineage.declassify import Declassification
from dbt_grounded.lineage.external import ExternalLabels
from dbt_grounded.lineage.model_labels import ModelLabels
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.propagate import Propagation
from dbt_grounded.lineage.record import Earlier, RecordedLabels, left_by_earlier_build
from dbt_grounded.lineage.roots import roots
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.taints import Taint, Taints
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.warehouse import Warehouse, WarehouseError


class OwnTaints:
    def __init__(
        self,
        origins: Origins,
        external: ExternalLabels,
        recorded: RecordedLabels,
        model_labels: ModelLabels,
        warehouse: Warehouse,
    ) -> None:
        self._origins, self._external, self._recorded = origins, external, recorded
        self._model_labels, self._warehouse = model_labels, warehouse

    def add(self, trace: Trace, held: Propagation, earlier: Earlier, declassified: Declassification) -> None:
        """`held` has the table's taints so far, and gets the others."""
        table = trace.table
        if trace.node.kind == "seed":
            self._add_seed_labels(trace, held)
        for path, taint in self._model_labels.applied(trace, earlier).new_to(table.taints):
            if not path or table.has(path[0]) or self._stays_in_warehouse(trace, path):
                held.hold(path, taint, trace.spot_of(path[0]) if path else None)
        if trace.node.kind != "seed":
            self._add_model_labels(trace, held, declassified)

    def _add_seed_labels(self, trace: Trace, held: Propagation) -> None:
        table = trace.table
        self._external.label(table, [trace.node])
        labels, table.taints = table.taints, held.taints
        for path, taint in labels:
            if _may_have(table, path):
                held.hold(path, taint)

    def _add_model_labels(self, trace: Trace, held: Propagation, declassified: Declassification) -> None:
        """A label that no input explains starts at the model, unless it is stale."""
        table = trace.table
        on_columns = self._origins.labels(table, [trace.node])
        labels = [*on_columns, *self._from_table_labels(table, on_columns)]
        for path, label in [
            each for each in labels if not table.taints.covers(each[0], each[1].classification)
        ]:
            in_sql, spot = _may_have(table, path), trace.spot_of(path[0])
            if self._warehouse.connected:
                self._model_labels.note(trace, path, label)
            if self._external.as_version_1:
                table.taints.add(path, label)
            elif in_sql and not self._is_cleared(table, path, label, declassified):
                held.hold(path, label, spot)
            elif table.on_record:
                if in_sql and on_columns.covers(path, label.classification):
                    trace.stale_labels += ((path, label),)
                continue
            else:  # With no record, the label may describe the old rows.
                left = left_by_earlier_build([label], trace.node, ".".join(path))
                if self._warehouse.connected and (in_sql or self._stays_in_warehouse(trace, path)):
                    held.hold(path, left, spot)
                else:
                    table.taints.add(path, left)
            table.own_labels.add(path, label)
        table.roots.clear()

    def _from_table_labels(self, table: Table, on_columns: Taints) -> list[tuple[FieldPath, Taint]]:
        unexplained = {} if self._external.as_version_1 else self._origins.unexplained(table, on_columns)
        return [
            (path, table.origin(path, classification, labels))
            for classification, labels in unexplained.items()
            for path in table.paths()
            if self._external.is_personal(table, path)
        ]

    def _is_cleared(
        self, table: Table, path: FieldPath, label: Taint, declassified: Declassification
    ) -> bool:
        """Whether the SQL shows that the column is constant, masked or declassified."""
        unmasked = [
            root for root in roots(table, path) if not self._recorded.is_masked(root, label.classification)
        ]
        is_copy = any(root.copied for root in unmasked)
        return not unmasked or (not is_copy and declassified.names(path, label.classification))

    def _stays_in_warehouse(self, trace: Trace, path: FieldPath) -> bool:
        """Whether the table has a column that its SQL lacks, and this run's write will not drop it."""
        shape, warehouse = trace.table.shape, self._warehouse
        try:
            selected = (
                [each.name for each in shape.columns] if shape and not (shape.open or trace.opaque) else []
            )
            after = warehouse.columns_after(trace.node, selected) if selected else None
            return path[0] in map(str.lower, after or warehouse.columns(trace.table.relation) or ())
        except WarehouseError:
            return True


def _may_have(table: Table, path: FieldPath) -> bool:
    return table.has(path[0]) or (table.shape is not None and table.shape.open)
