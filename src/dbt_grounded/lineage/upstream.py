"""The labels that a table inherits through DataHub's column lineage, from outside the project."""

from collections import defaultdict, deque
from collections.abc import Iterator

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import ColumnRef, Dataset, Label
from dbt_grounded.common.names import FieldPath, overlap
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.upstream_sql import ColumnLinks, Link
from dbt_grounded.sql.facts import Context


class Inherited(Struct, frozen=True):
    """Sensitive data from a labelled column upstream reaches `path`."""

    path: FieldPath
    classification: str
    origin: ColumnRef
    labels: tuple[Label, ...]
    """The origin's labels of this classification."""
    via: tuple[ColumnRef, ...] = ()
    """The columns between the origin and `path`, the origin's nearest first. Neither end is among them."""


class _Held(Struct, frozen=True):
    """A dataset's own label, or one that it inherits."""

    data: Inherited
    own: bool = False


_Key = tuple[FieldPath, str, str, FieldPath]
"""The path, the classification, and the origin's URN and path."""


class Upstream:
    def __init__(self, catalog: Catalog, classifier: Classifier, context: Context) -> None:
        self._catalog, self._classifier = catalog, classifier
        self._links = ColumnLinks(catalog, context)
        self._held: dict[str, dict[_Key, _Held]] = {}

    def inherited(self, dataset: Dataset) -> list[Inherited]:
        """Without the dataset's own labels. Raises `CatalogError` if something upstream cannot be read."""
        if dataset.urn not in self._held:
            self._catalog.fetch_upstream([dataset])
            self._settle(dataset)
        return [held.data for held in self._held[dataset.urn].values() if not held.own]

    def _settle(self, start: Dataset) -> None:
        """Pass labels down until nothing changes. Lineage may have cycles, so order is not enough."""
        datasets, readers = self._ancestry(start)
        held = {urn: dict(self._own(dataset)) for urn, dataset in datasets.items()}
        changed = deque(urn for urn in readers if held.get(urn) or self._held.get(urn))
        while changed:
            urn = changed.popleft()
            passed = list((held.get(urn) or self._held[urn]).items())
            for reader in readers.get(urn, ()):
                before = len(held[reader.urn])
                for link in self._links.of(reader).get(urn, ()):
                    for key, each in self._follow(link, reader, passed):
                        held[reader.urn].setdefault(key, each)
                if len(held[reader.urn]) > before and reader.urn not in changed:
                    changed.append(reader.urn)
        self._held |= held

    def _ancestry(self, start: Dataset) -> tuple[dict[str, Dataset], dict[str, list[Dataset]]]:
        """The datasets above `start` that are not settled yet, and which of them read each dataset."""
        datasets, readers = {start.urn: start}, defaultdict(list)
        queue = [start]
        for dataset in queue:
            for parent in self._links.parents(dataset):
                readers[parent.urn].append(dataset)
                if parent.urn not in datasets and parent.urn not in self._held:
                    datasets[parent.urn] = parent
                    queue.append(parent)
        return datasets, readers

    def _own(self, dataset: Dataset) -> Iterator[tuple[_Key, _Held]]:
        for field in (*dataset.fields, *dataset.stray_labels):
            grouped = defaultdict(list)
            for label in field.labels:
                for classification in self._classifier.classify(label):
                    grouped[classification].append(label)
            for classification, labels in grouped.items():
                data = Inherited(
                    field.path, classification, ColumnRef(dataset.relation, field.path), tuple(labels)
                )
                yield (field.path, classification, dataset.urn, field.path), _Held(data, own=True)

    def _follow(
        self, link: Link, reader: Dataset, passed: list[tuple[_Key, _Held]]
    ) -> Iterator[tuple[_Key, _Held]]:
        for (path, classification, origin_urn, origin_path), held in passed:
            if not overlap(path, link.source_column) or self._classifier.masked(classification, link.masks):
                continue
            # A struct that is copied whole keeps its labels on the same fields.
            target = (*link.column, *path[len(link.source_column) :])
            if (
                link.column
                and target != link.column
                and not any(each.path == target for each in reader.fields)
            ):
                target = link.column
            data = held.data
            via = () if held.own else (*data.via, ColumnRef(link.source.relation, path))
            key = (target, classification, origin_urn, origin_path)
            yield key, _Held(Inherited(target, classification, data.origin, data.labels, via))
