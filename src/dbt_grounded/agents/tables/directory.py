"""Gathers what the SQL, dbt's YAML and the catalog each know about a table."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from dbt_grounded.agents.tables.info import ColumnInfo, TableInfo, label_names
from dbt_grounded.catalog.model import Dataset, Field
from dbt_grounded.catalog.urns import parse_dataset
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.errors import GroundedError
from dbt_grounded.lineage.classify import declared_labels
from dbt_grounded.lineage.table import Place, Table
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.artifact import Manifest, ManifestColumn, ManifestNode
from dbt_grounded.project.model import Node
from dbt_grounded.reports.explain.target import find_target
from dbt_grounded.sql.facts import Column

_TABLE_KINDS = ("source", "seed", "model", "snapshot")


class TableDirectory:
    def __init__(self, verifier: Verifier, manifest: Manifest | None) -> None:
        self._verifier, self._manifest = verifier, manifest
        self._of_nodes: dict[str, tuple[Table, TableInfo]] = {}
        self._of_datasets: dict[tuple[str, ...], TableInfo] = {}

    def tables(self, text: str) -> tuple[list[TableInfo], int]:
        """Every table, and how many datasets were left out. On a large server, `text` picks the datasets."""
        verifier = self._verifier
        nodes = [node for node in verifier.project.nodes.values() if node.kind in _TABLE_KINDS]
        ours = list(map(self._of_node, nodes))
        covered = {urn for info in ours for urn in info.urns}
        datasets, skipped = verifier.catalog.browse(text)
        siblings: dict[tuple[Relation, str], list[Dataset]] = {}
        for dataset in datasets:
            if dataset.urn not in covered:
                siblings.setdefault((dataset.relation.folded(), self._elsewhere(dataset)), []).append(dataset)
        return [*ours, *map(self._of_siblings, siblings.values())], skipped

    def warm_up(self) -> Iterator[None]:
        for node in list(self._verifier.project.nodes.values()):
            if node.kind in _TABLE_KINDS:
                self._of_node(node)
                yield

    def describe(self, name: str) -> TableInfo:
        """`name` is a model, `source.table`, a table's full name, a URN, or a `ref()` or `source()` call."""
        verifier = self._verifier
        if name.startswith("urn:"):
            name = str(parse_dataset(name, verifier.catalog.source.platform_instance).relation)
        elif "(" in name:
            arguments = name.replace('"', "'").split("'")[1::2]
            name = ".".join(arguments if "source" in name.partition("(")[0] else arguments[-1:])
        subject = self._find(name)
        inputs = verifier.graph
        table = inputs.named(subject) if isinstance(subject, Relation) else inputs.table(subject)
        if outage := next((each for each in table.uncertainties if each.outage), None):
            raise GroundedError(outage.reason)
        if table.shape is None:
            raise GroundedError(f"`{table.relation}` is declared in the project, but is not in the catalog.")
        info = self._info(table)
        columns = tuple(self._with_origin(table, column) for column in info.columns)
        return replace(info, columns=columns, keys=tuple(dict.fromkeys(self._keys(table, columns))))

    def _find(self, name: str) -> Node | Relation:
        project, catalog = self._verifier.project, self._verifier.catalog
        try:
            return find_target(project, catalog, name).table
        except GroundedError:
            # A catalog table may be named without its database or schema, if that is unambiguous.
            suffix = f".{name.lower()}"
            found = {
                info.relation.lower()
                for info in self.tables(name)[0]
                if info.queryable and info.relation.lower().endswith(suffix)
            }
            if len(found) > 1:
                raise GroundedError(f"`{name}` could be {' or '.join(sorted(found))}. Name one.") from None
            if not found:
                raise
            return find_target(project, catalog, found.pop()).table

    def _of_node(self, node: Node) -> TableInfo:
        table = self._verifier.graph.table(node)
        if node.id not in self._of_nodes or self._of_nodes[node.id][0] is not table:
            self._of_nodes[node.id] = table, self._info(table)
        return self._of_nodes[node.id][1]

    def _of_siblings(self, datasets: Sequence[Dataset]) -> TableInfo:
        """A table that the project does not declare."""
        urns = tuple(dataset.urn for dataset in datasets)
        if urns not in self._of_datasets:
            first = min(datasets, key=lambda dataset: parse_dataset(dataset.urn).platform == "dbt")
            elsewhere, fields = self._elsewhere(first), _fields(datasets)
            self._of_datasets[urns] = replace(
                _catalog_info(first.relation, datasets),
                kind=elsewhere or "in the catalog",
                urns=(first.urn,),
                queryable=not elsewhere,
                columns=tuple(self._column(path, found, set()) for path, found in fields.items()),
            )
        return self._of_datasets[urns]

    def _elsewhere(self, dataset: Dataset) -> str:
        """Where a dataset is, or nothing if it is in this project's warehouse."""
        source = self._verifier.catalog.source
        name = parse_dataset(dataset.urn, source.platform_instance)
        is_ours = name.platform in (*source.platforms, "dbt") and name.env == source.env.upper()
        return "" if is_ours else f"on {name.platform} in {name.env}"

    def _info(self, table: Table) -> TableInfo:
        node, entry = table.node, self._entry(table.node)
        fields = _fields(table.datasets)
        documented = {name.lower(): column for name, column in ((entry and entry.columns) or {}).items()}
        declared = {column.path: column for column in (node.columns if node else ())}
        columns = []
        for name in _column_names(table.shape.columns if table.shape else ()):
            path = tuple(map(str.lower, name))
            classifications = {taint.classification for _, taint in table.taints.around(path)}
            column = self._column(name, fields.get(path, ()), classifications)
            if path in declared:
                tags = (label for label in declared_labels(declared[path]) if label.kind == "tag")
                yaml = documented.get(".".join(path)) or ManifestColumn()
                column = replace(
                    column,
                    type=yaml.data_type or column.type,
                    description=yaml.description or column.description,
                    labels=label_names(column.labels, tags),
                )
            columns.append(column)
        info = replace(
            _catalog_info(table.relation, table.datasets),
            columns=tuple(columns),
            has_unknown_columns=not table.shape or table.shape.open,
        )
        if not node:
            return info
        return replace(
            info,
            name=table.title,
            relation=node.title if node.ephemeral else info.relation,
            kind="ephemeral model" if node.ephemeral else node.kind,
            call=jinja_call(node),
            description=(entry and entry.description) or info.description,
            labels=label_names((*info.labels, *node.tags), ()),
        )

    def _column(self, name: Sequence[str], fields: Sequence[Field], classifications: set[str]) -> ColumnInfo:
        if not fields:
            return ColumnInfo(name=".".join(name), labels=tuple(sorted(classifications)))
        labels = [label for field in fields for label in field.labels]
        classifications = classifications.union(*map(self._verifier.graph.classifier.classify, labels))
        return ColumnInfo(
            name=".".join(name),
            type=next((field.type for field in fields if field.type), ""),
            description=next((field.description for field in fields if field.description), ""),
            labels=label_names(sorted(classifications), labels),
            deprecation=next((field.deprecation for field in fields if field.deprecation), None),
        )

    def _with_origin(self, table: Table, column: ColumnInfo) -> ColumnInfo:
        """A plain copy has the description of the column that it copies, and its type unless it is cast."""
        for place in self._copies(table, column)[1:]:
            if column.type and column.description:
                break
            node = place.table.node
            info = self._of_node(node) if node else self._info(place.table)
            for origin in (each for each in info.columns if each.name.lower() == ".".join(place.path)):
                column = replace(
                    column,
                    type=column.type or (origin.type and f"(from {origin.type})"),
                    description=column.description or origin.description,
                )
        return column

    def _keys(self, table: Table, columns: Sequence[ColumnInfo]) -> Iterator[str]:
        project = self._verifier.project
        for name, tests in project.column_tests.get(table.node.id if table.node else "", {}).items():
            if "unique" in tests:
                yield f"{name} is unique"
        for key in (key for dataset in table.datasets for key in dataset.foreign_keys):
            ours, theirs = (", ".join(map(".".join, side)) for side in (key.columns, key.target_columns))
            yield f"{ours} references {key.target} ({theirs})"
        for column in columns:
            for origin, path in self._copies(table, column):
                for test in project.relationships.get(origin.node.id if origin.node else "", ()):
                    if test.column == path and (target := project.nodes.get(test.target)):
                        yield f"{column.name} references {target.relation} ({'.'.join(test.field)})"
                for key in (key for dataset in origin.datasets for key in dataset.foreign_keys):
                    if key.columns == (path,) and key.target_columns:
                        yield f"{column.name} references {key.target} ({'.'.join(key.target_columns[0])})"

    def _copies(self, table: Table, column: ColumnInfo) -> tuple[Place, ...]:
        return self._verifier.checker.keys.copies(Place(table, tuple(column.name.lower().split("."))))

    def _entry(self, node: Node | None) -> ManifestNode | None:
        if not node or not self._manifest:
            return None
        return self._manifest.nodes.get(node.id) or self._manifest.sources.get(node.id)


def jinja_call(node: Node) -> str:
    """The `ref()` or `source()` that reads a node."""
    if node.kind == "source":
        return "{{{{ source({!r}, {!r}) }}}}".format(*node.id.split(".", 3)[2:])
    arguments = [repr(name) for name in (node.package, node.name) if name]
    version = [f"v={node.version!r}"] if node.version else []
    return f"{{{{ ref({', '.join([*arguments, *version])}) }}}}"


def _catalog_info(relation: Relation, datasets: Sequence[Dataset]) -> TableInfo:
    return TableInfo(
        name=str(relation),
        relation=str(relation),
        kind="in the catalog",
        urns=tuple(urn for dataset in datasets for urn in (dataset.urn, *dataset.siblings)),
        description=next((dataset.description for dataset in datasets if dataset.description), ""),
        labels=label_names((), (label for dataset in datasets for label in dataset.labels)),
        deprecation=next((dataset.deprecation for dataset in datasets if dataset.deprecation), None),
    )


def _fields(datasets: Sequence[Dataset]) -> Mapping[FieldPath, list[Field]]:
    fields: dict[FieldPath, list[Field]] = {}
    for dataset in datasets:
        for field in dataset.fields:
            fields.setdefault(field.path, []).append(field)
    return fields


def _column_names(columns: Sequence[Column], above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    for column in columns:
        yield (*above, column.name)
        if column.fields:
            yield from _column_names(column.fields, (*above, column.name))
