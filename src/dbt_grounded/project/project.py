"""A project as the pipeline sees it, whatever it was read from."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct, field

from dbt_grounded.project.model import OUR_PACKAGE, Compiled, Exposure, Node, Relationship
from dbt_grounded.project.warehouse import Warehouse

ANALYSES = "analyses.cache"


class Project(Struct, kw_only=True, dict=True):
    name: str
    directory: Path
    dialect: str
    """An adapter's or a dialect's name, as the user has it."""
    database: str = ""
    schema: str = ""
    """With `database`, where a name without qualifiers points."""
    nodes: dict[str, Node]
    compile: Callable[[Node], Compiled]
    cache_file: Path | None = None
    relationships: dict[str, list[Relationship]] = {}
    """By the id of the tested node."""
    warehouse: Warehouse = field(default_factory=Warehouse)
    exposures: dict[str, Exposure] = {}
    column_tests: dict[str, dict[str, list[str]]] = {}
    """The names of the generic tests on each column, by node id and lower-case column name."""

    @cached_property
    def has_our_package(self) -> bool:
        """Whether our dbt package is installed. Its run hooks are always nodes."""
        return any(node.package == OUR_PACKAGE for node in self.nodes.values())

    def children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for node in self.nodes.values():
            for parent in node.parents:
                children.setdefault(parent, []).append(node.id)
        return children

    def descendants(
        self, ids: Iterable[str], children: Mapping[str, Sequence[str]] | None = None
    ) -> list[str]:
        """These ids and those of all that depends on them, nearest first."""
        children = self.children() if children is None else children
        found = list(dict.fromkeys(ids))
        seen = set(found)
        for id_ in found:
            fresh = [child for child in dict.fromkeys(children.get(id_, ())) if child not in seen]
            seen.update(fresh)
            found += fresh
        return found

    def semantic_layer_on(self, ids: Collection[str]) -> set[str]:
        """The semantic models on these nodes, and the metrics and saved queries on any of those."""
        children: dict[str, list[str]] = {}
        for node in self.nodes.values():
            for parent in node.parents if node.is_semantic else ():
                children.setdefault(parent, []).append(node.id)
        return set(self.descendants(ids, children)).difference(ids)

    def ancestry(self, ids: Iterable[str], done: Collection[str] = ()) -> Iterator[Node]:
        """These nodes and their ancestors, parents first, leaving out those that are `done`."""
        seen: set[str] = set()
        stack = [(id_, False) for id_ in reversed(list(ids))]
        while stack:
            id_, expanded = stack.pop()
            if expanded:
                yield self.nodes[id_]
            elif id_ not in seen and id_ not in done and id_ in self.nodes:
                seen.add(id_)
                stack.append((id_, True))
                stack.extend((parent, False) for parent in reversed(self.nodes[id_].parents))
