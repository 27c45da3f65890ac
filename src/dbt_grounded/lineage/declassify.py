"""The `declassify` setting: the columns from which on a value no longer has its classification."""

from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from functools import cached_property

from dbt_grounded.common.names import FieldPath, Relation, matches_any
from dbt_grounded.lineage.taints import Taint
from dbt_grounded.project.model import Node
from dbt_grounded.project.settings import Declassify


class Declassifier:
    def __init__(self, entries: Iterable[Declassify], today: date, nodes: Mapping[str, Node]) -> None:
        self._entries = {
            f"declassify[{index}]": entry
            for index, entry in enumerate(entries)
            if not entry.expires or today <= entry.expires
        }
        self.used: set[str] = set()
        """The entries that have matched something so far."""
        self._latest: dict[str, Declassification] = {}
        self._nodes = nodes
        self._names_in_yaml: dict[Relation, list[str]] = {}
        for node in nodes.values() if self._entries else ():
            if node.kind in ("source", "seed"):
                self._names_in_yaml.setdefault(node.relation.folded(), []).append(node.id.split(".", 2)[-1])

    def refusals(self) -> Iterator[str]:
        """A notice for each column that an entry names in vain."""
        for model, declassification in self._latest.items():
            for (column, _), name in declassification.refused.items():
                yield f"{name} does not clear `{model}.{column}`, which can hold a labelled value whole."

    def of_model(self, node: Node) -> "Declassification":
        found = Declassification(self._entries_for(node), self.used)
        if found and node.kind != "operation":
            self._latest[node.title] = found
        return found

    def still_clears(self, model: str, path: FieldPath, classification: str) -> bool:
        """Whether an entry is still in force for a column that was cleared when earlier rows were written."""
        if _package_of(model) not in self._packages:
            return True  # Another project's settings decide.
        # The entry of a model that was renamed can be told only by its column.
        entries = self._entries_for(self._nodes[model]) if model in self._nodes else self._entries
        return Declassification(entries, self.used).names(path, classification)

    def of_source(self, relation: Relation) -> "Declassification":
        in_yaml = self._names_in_yaml.get(relation.folded(), ())
        names = (str(relation), f"{relation.schema}.{relation.name}", *in_yaml)
        entries = {name: each for name, each in self._entries.items() if matches_any(each.sources, names)}
        # Its columns may be in the warehouse only, so an entry is in use once its table is.
        self.used.update(entries)
        return Declassification(entries, self.used)

    def _entries_for(self, node: Node) -> dict[str, Declassify]:
        names = (node.name, node.title)
        return {name: each for name, each in self._entries.items() if matches_any(each.models, names)}

    @cached_property
    def _packages(self) -> set[str]:
        return {_package_of(id_) for id_, node in self._nodes.items() if node.kind != "source"}


def _package_of(id_: str) -> str:
    return id_.partition(".")[2].partition(".")[0]


class Declassification:
    """The entries for one table, and what they did there."""

    def __init__(self, entries: dict[str, Declassify], used: set[str]) -> None:
        self._entries, self._used = entries, used
        self.whole: set[tuple[str, str]] = set()
        """Each column and classification for which an input's value can arrive whole."""
        self.cleared: list[tuple[FieldPath, Taint, str]] = []
        """Each taint that ended here, with the entry that ended it."""
        self.refused: dict[tuple[str, str], str] = {}
        """The entry for each column and classification that was not cleared, because it is a plain copy."""

    def __bool__(self) -> bool:
        return bool(self._entries)

    def clears(self, path: FieldPath, taint: Taint) -> bool:
        for name in self.naming(path, taint.classification) if self._entries else ():
            if taint.copied or (path[0], taint.classification) in self.whole:
                self.refused[path[0], taint.classification] = name
                return False
            self.cleared.append((path, taint, name))
            return True
        return False

    def clears_suspect(self, path: FieldPath, taint: Taint) -> bool:
        return bool(self._entries) and self.names(path, taint.classification)

    def names(self, path: FieldPath, classification: str) -> bool:
        return any(self.naming(path, classification))

    def naming(self, path: FieldPath, classification: str) -> Iterator[str]:
        for name, entry in self._entries.items() if path else ():
            if entry.classification == classification and matches_any(
                entry.columns, (path[0], ".".join(path))
            ):
                self._used.add(name)
                yield name
