"""Where labels come from: the catalog and dbt's YAML."""

from collections.abc import Iterable

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Dataset, Label
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.errors import CatalogError
from dbt_grounded.lineage.classify import YAML, Classifier, declared_labels
from dbt_grounded.lineage.table import Table, Uncertainty, columns_of
from dbt_grounded.lineage.taints import Taints
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Shape


class Origins:
    def __init__(self, catalog: Catalog, classifier: Classifier) -> None:
        self._catalog, self._classifier = catalog, classifier

    def table(self, relation: Relation, node: Node | None = None) -> Table:
        """A table as the catalog has it. Its labels are not yet among its taints: see `labels`."""
        try:
            datasets = self._datasets(relation, node)
        except CatalogError as error:
            uncertainty = Uncertainty(str(relation), str(error), outage=True)
            return Table(relation, Shape((), open=True), node, uncertainties=(uncertainty,))
        if not datasets:
            return Table(relation, None, node)
        columns = columns_of(datasets[0].fields)
        table = Table(relation, Shape(columns, open=not columns), node, datasets)
        if not columns:
            table.unnamed = Uncertainty(
                str(relation),
                f"the catalog has no schema for `{relation}`, so its columns cannot be checked",
                "Ingest its schema into DataHub.",
            )
        return table

    def labels(self, table: Table, declarers: Iterable[Node]) -> Taints:
        """What the catalog and the YAML of these nodes say of the table's columns. It sets `labelled`."""
        catalogued = table.catalog_labels
        declared = [
            (column.path, label)
            for node in declarers
            for column in node.columns
            if column.tags or column.properties
            for label in declared_labels(column)
        ]
        if not catalogued and not declared:
            return Taints()
        table.labelled = self._classified(table, catalogued)
        return self._classified(table, catalogued + declared)

    def unexplained(self, table: Table, on_columns: Taints | None = None) -> dict[str, list[Label]]:
        """The labels on the table itself, for each classification that none of its columns has."""
        found: dict[str, list[Label]] = {}
        nodes = table.declarers or filter(None, [table.node])
        in_yaml = (Label("tag", tag, place=YAML) for node in nodes for tag in node.tags)
        for label in (*(label for dataset in table.datasets for label in dataset.labels), *in_yaml):
            for classification in self._classifier.classify_on_table(label):
                found.setdefault(classification, []).append(label)
        for path, taint in (*table.taints, *(on_columns or ())) if found else ():
            if not path or table.has(path[0]):
                found.pop(taint.classification, None)
        return found

    def _classified(self, table: Table, labels: list[tuple[FieldPath, Label]]) -> Taints:
        grouped: dict[tuple[FieldPath, str], list[Label]] = {}
        # Neither DataHub nor YAML tells a field of a struct from a column with a dot in its name.
        dotted = {
            each.name.lower() for each in (table.shape.columns if table.shape else ()) if "." in each.name
        }
        for spelt, label in labels:
            path = (".".join(spelt),) if ".".join(spelt) in dotted else spelt
            for classification in self._classifier.classify(label):
                grouped.setdefault((path, classification), []).append(label)
        return Taints((path, table.origin(path, kind, found)) for (path, kind), found in grouped.items())

    def _datasets(self, relation: Relation, node: Node | None) -> tuple[Dataset, ...]:
        catalog = self._catalog
        if node and (node.is_semantic or node.kind in ("file", "test", "operation", "function")):
            return ()
        found = [] if node and node.ephemeral else [catalog.dataset(relation)]
        if node and node.production:
            found.append(catalog.dataset(node.production))
        twin = catalog.production_dataset(node.id) if node and node.declared != relation else None
        if node and twin and _stands_for(node, twin.relation.folded()):
            found.append(twin)
        return tuple({dataset.urn: dataset for dataset in found if dataset}.values())


def _stands_for(node: Node, production: Relation) -> bool:
    """A source that was pointed at another table does not keep the old one's columns and labels."""
    if not node.declared:
        return True
    own, (database, schema, name) = node.relation.folded(), node.declared.folded()
    # DataHub's dbt source names a source's dataset as the YAML does, not as the warehouse does.
    if production.name == name != own.name:
        return schema in ("", production.schema)
    moved = database in ("", production.database) and schema in ("", production.schema)
    return moved and production != own and production.name == own.name
