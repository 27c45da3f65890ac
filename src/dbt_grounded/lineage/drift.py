"""Corrects a table's columns where the warehouse differs from the catalog or from the model's SQL."""

import re
from collections.abc import Sequence
from dataclasses import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.classify import Classifier, declared_labels
from dbt_grounded.lineage.external import ExternalLabels
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.record import left_by_earlier_build
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.taints import Taints
from dbt_grounded.lineage.trace import AnalysedScript
from dbt_grounded.project.model import Node
from dbt_grounded.project.warehouse import Warehouse, WarehouseError
from dbt_grounded.sql.facts import Column, Shape

_TABLES = ("source", "seed", "model", "snapshot")


def in_question(script: AnalysedScript) -> Sequence[Relation]:
    """The inputs whose real columns could change the verdict."""
    analysis = script.analysis
    if any(mistake.kind != "unknown-table" for mistake in analysis.mistakes):
        return analysis.tables
    # Selecting a struct copies all its fields, as a star does columns.
    with_structs = (
        index for index, table in enumerate(script.inputs) if not table.reads and table.has_structs
    )
    return [analysis.tables[index] for index in (*analysis.expanded, *with_structs)]


class Drift:
    def __init__(
        self, warehouse: Warehouse, inputs: Inputs, external: ExternalLabels, classifier: Classifier
    ) -> None:
        self._warehouse, self._inputs, self._external = warehouse, inputs, external
        self._personal = classifier.personal

    def actual(self, table: Table, relation: Relation, awaited: str) -> Table:
        """The table as a query finds it under this name. It is the same object when nothing differs.

        A model's table also gets those columns of its SQL that the text `awaited` names.
        """
        node, warehouse = table.node, self._warehouse
        is_model = node is not None and node.kind != "source"
        if not (table.reads or table.datasets):  # A scratch table, or one that was described by its columns.
            return table
        if (
            table.shape is None
            or not relation.schema
            or (node and (node.ephemeral or node.kind not in _TABLES))
        ):
            return table
        # Without a connection, a model is described by its SQL unless it keeps its old columns.
        if (
            node
            and is_model
            and (self._is_rebuilt(node, relation) if warehouse.connected else not node.accumulates)
        ):
            return table
        try:
            names = self._names(table, relation)
            is_view = bool(names) and is_model and warehouse.kind(relation) == "view"
            fields = warehouse.fields(relation) if names and table.has_structs and not table.reads else ()
        except WarehouseError as error:
            unknown = Uncertainty(str(relation), f"the columns of `{relation}` are not known: {error}")
            return replace(table, uncertainties=(*table.uncertainties, unknown))
        if not names:
            return table
        known = {column.name.lower(): column for column in table.shape.columns}
        columns = {name.lower(): known.get(name.lower()) or Column(name) for name in names}
        # A view's star may follow its input, and a file may be older than the column.
        keeps_all = is_view or not warehouse.connected
        columns |= {
            name: each for name, each in known.items() if keeps_all or (is_model and _mentions(awaited, name))
        }
        shape = Shape(
            _with_fields(tuple(columns.values()), [each.split(".") for each in fields]),
            table.shape.open and not (is_model and warehouse.connected),
            table.shape.matches,
        )
        if shape == table.shape:
            return table
        if is_model or self._inputs.builder(table):
            return self._with_leftovers(table, shape)
        return self._external.with_columns(table, shape)

    def _names(self, table: Table, relation: Relation) -> tuple[str, ...] | None:
        """A reader that is judged ahead of its turn will find the columns that the run is yet to write."""
        node, selected = table.node, [column.name for column in (table.shape.columns if table.shape else ())]
        is_own = node and node.relation.folded() == relation.folded()
        after = self._warehouse.columns_after(node, selected) if node and is_own else None
        return after or self._warehouse.columns(relation)

    def _is_rebuilt(self, node: Node, relation: Relation) -> bool:
        """The run does not rebuild production's table of the same model."""
        return relation.folded() == node.relation.folded() and self._warehouse.replaces(node)

    def with_labelled_columns(self, table: Table, relation: Relation, script: AnalysedScript) -> Table:
        """With no word from the warehouse, a labelled column that the catalog's schema lacks may exist."""
        if not table.shape or table.reads or not table.taints or self._external.as_version_1:
            return table
        unlisted = dict.fromkeys(path[0] for path, _ in table.taints if path and not table.has(path[0]))
        sql = script.sql
        if not unlisted or table.uncertainties or self._warehouse.columns(relation):
            unlisted = {name: None for name in unlisted if _mentions(sql, name)}
            # The name may be only an alias, and a column that does not exist would misalign a union.
            if self._warehouse.connected and not table.uncertainties and not script.analysis.mistakes:
                return table
        if not unlisted:
            return table
        declared = {c.path[0] for node in table.declarers for c in node.columns if any(declared_labels(c))}
        # DataHub keeps the labels of dropped columns, so one of those that only a star reads is a suspicion.
        unsure = {(name,) for name in unlisted if name not in declared and not _mentions(sql, name)}
        return replace(
            table,
            shape=Shape(
                (*table.shape.columns, *map(Column, unlisted)), table.shape.open, table.shape.matches
            ),
            taints=Taints(each for each in table.taints if each[0][:1] not in unsure),
            suspects=Taints([*table.suspects, *(each for each in table.taints if each[0][:1] in unsure)]),
        )

    def _with_leftovers(self, table: Table, shape: Shape) -> Table:
        """A column that the SQL has dropped keeps its data. Where there is no record, its name must tell."""
        actual = replace(table, shape=shape, taints=Taints(table.taints))
        node = self._inputs.builder(table)
        built = self._inputs.trace_of(node) if node else None
        if not node or not built or built.opaque or table.on_record:
            return actual
        for column in shape.columns:
            path = (column.name.lower(),)
            if built.table.has(column.name) or table.taints.around(path):
                continue
            taints = [taint for input_ in built.inputs for _, taint in input_.taints.around(path)]
            if not taints and self._personal and self._external.is_personal(table, path):
                taints = [table.origin(path, self._personal)]
            for taint in taints:
                actual.taints.add(path, left_by_earlier_build([taint], node, path[0]))
        return actual


def _with_fields(columns: tuple[Column, ...], paths: list[list[str]]) -> tuple[Column, ...]:
    """The columns, with the fields that their structs have gained."""

    def extended(column: Column) -> Column:
        inner = [path[1:] for path in paths if path[1:] and path[0].lower() == column.name.lower()]
        if not inner or column.is_scalar:
            return column
        fields = {each.name.lower(): each for each in column.fields}
        for path in inner:
            fields.setdefault(path[0].lower(), Column(path[0]))
        return Column(column.name, _with_fields(tuple(fields.values()), inner))

    return tuple(map(extended, columns)) if paths else columns


def _mentions(sql: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", sql, re.IGNORECASE) is not None
