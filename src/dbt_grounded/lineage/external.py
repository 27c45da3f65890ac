"""Labels a table whose data comes from outside the project: a source, a seed or a hard-coded table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from dbt_grounded.catalog.model import Label
from dbt_grounded.common.names import FieldPath
from dbt_grounded.errors import CatalogError
from dbt_grounded.findings import ColumnPath
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.declassify import Declassifier
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.personal_names import PersonalNames
from dbt_grounded.lineage.table import Table, Uncertainty
from dbt_grounded.lineage.taints import Taint, Taints
from dbt_grounded.lineage.upstream import Upstream
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Shape


class ExternalLabels:
    def __init__(
        self,
        origins: Origins,
        upstream: Upstream,
        classifier: Classifier,
        names: PersonalNames,
        declassifier: Declassifier,
        as_version_1: bool,
    ) -> None:
        self.as_version_1 = as_version_1
        self._origins, self._upstream, self._names = origins, upstream, names
        self._declassifier, self._personal = declassifier, classifier.personal

    def label(self, table: Table, declarers: Sequence[Node]) -> None:
        """`declarers` are the nodes whose YAML describes the table."""
        table.taints = self._origins.labels(table, declarers)
        table.declarers = tuple(declarers)
        if self.as_version_1:
            return
        if not table.node or table.node.kind == "source":
            self._inherit(table)
        declassified = self._declassifier.of_source(table.relation)
        table.suspects = Taints()
        unlabelled = [path for path in table.paths() if not table.taints.around(path)]
        personal = [path for path in unlabelled if self.is_personal(table, path)]
        for classification, labels in self._origins.unexplained(table).items():
            suspect = table.origin(("*",), classification, labels)
            for path in unlabelled:
                if declassified.names(path, classification):
                    continue
                if path in personal:
                    table.taints.add(path, table.origin(path, classification, labels))
                else:
                    table.suspects.add(path, suspect)
        for path in personal if self._personal else ():
            if not table.taints.around(path) and not declassified.names(path, self._personal):
                table.suspects.add(path, table.origin(path, self._personal))

    def is_personal(self, table: Table, path: FieldPath) -> bool:
        return self._names.suggests_field(path, table.relation.name)

    def with_columns(self, table: Table, shape: Shape) -> Table:
        """The table with the warehouse's columns. Nobody has reviewed those that the catalog lacks."""
        actual = replace(
            table, shape=shape, taints=Taints(table.taints), unnamed=None if not shape.open else table.unnamed
        )
        listed = set(table.paths())
        structs = {path[:length] for path in listed for length in range(1, len(path))}
        # A column whose fields the catalog does not list was reviewed as a whole.
        new = [
            path
            for path in actual.paths()
            if path not in listed and (not table.has(path[0]) or path[:-1] in structs)
        ]
        actual.uncatalogued = frozenset(new)
        declassified = self._declassifier.of_source(table.relation)
        for path in new:
            for classification, reason in (
                () if table.taints.around(path) else self._risks(table, actual, path)
            ):
                if not declassified.names(path, classification):
                    label = Label("tag", "uncatalogued", place=reason)
                    actual.taints.add(path, table.origin(path, classification, [label]))
        return actual

    def _risks(self, listed: Table, actual: Table, path: FieldPath) -> Iterator[tuple[str, str]]:
        if self._personal and self.is_personal(listed, path):
            yield self._personal, "its name suggests personal data"
        # DataHub keeps the labels of columns that were dropped long ago, so those alone prove nothing.
        declared = {column.path[0] for node in listed.declarers for column in node.columns}
        for held, taint in listed.taints:
            if held and (listed.has(held[0]) or held[0] in declared) and not actual.has(held[0]):
                yield taint.classification, f"the labelled column `{held[0]}` has gone, as after a rename"

    def _inherit(self, table: Table) -> None:
        """A source may be a view or a copy of labelled data, which only DataHub's lineage shows."""
        own = Taints(table.taints)
        try:
            inherited = [each for dataset in table.datasets for each in self._upstream.inherited(dataset)]
        except CatalogError as error:
            table.uncertainties += (Uncertainty(str(table.relation), str(error), outage=True),)
            return
        for each in inherited:
            if not own.covers(each.path, each.classification):
                name, *hops = (".".join((str(at.relation), *at.path)) for at in (each.origin, *each.via))
                here = ".".join((str(table.relation), *each.path))
                origin = ColumnPath(name, name.lower(), (*hops, here), tuple(each.labels))
                table.taints.add(each.path, Taint.of(each.classification, origin))
