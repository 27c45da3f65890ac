"""dbt's whole graph, including the tests and other resources that the pipeline does not look at."""

import re
from collections.abc import Iterable, Mapping
from graphlib import TopologicalSorter

import msgspec
from msgspec import Struct

from dbt_grounded.errors import GroundedError


class _ResourceConfig(Struct):
    materialized: str | None = None


class _Resource(Struct):
    resource_type: str
    fqn: list[str]
    config: _ResourceConfig | None = None


class _Sections(Struct):
    parent_map: dict[str, list[str]]
    nodes: dict[str, _Resource]
    unit_tests: dict[str, _Resource] = {}
    functions: dict[str, _Resource] = {}
    saved_queries: dict[str, _Resource] = {}


def is_test(id_: str) -> bool:
    return id_.startswith(("test.", "unit_test."))


class BuildGraph:
    def __init__(self, manifest: bytes, joined: Mapping[str, list[str]] = {}) -> None:
        """`joined` has the models that each semantic definition reads. dbt leaves out those that it joins."""
        try:
            sections = msgspec.json.decode(manifest, type=_Sections)
        except msgspec.DecodeError as error:
            raise GroundedError(f"dbt wrote a manifest that cannot be read: {error}.") from None
        self._resources = sections.nodes | sections.unit_tests | sections.functions | sections.saved_queries
        self.runnable = {id_ for id_ in self._resources if not id_.startswith(("analysis.", "operation."))}
        self.ephemeral = {
            id_
            for id_, node in sections.nodes.items()
            if node.config == _ResourceConfig(materialized="ephemeral")
        }
        self.parents = {
            id_: sections.parent_map.get(id_, []) for id_ in (*self._resources, *sections.parent_map)
        }
        self.parents |= {id_: [*self.parents.get(id_, ()), *models] for id_, models in joined.items()}
        self._children: dict[str, list[str]] = {}
        depths: dict[str, int] = {}
        for id_ in TopologicalSorter(self.parents).static_order():
            parents = self.parents.setdefault(id_, [])
            depths[id_] = max((depths[parent] for parent in parents), default=0) + (1 if is_test(id_) else 2)
            for parent in parents:
                self._children.setdefault(parent, []).append(id_)
        self.order = sorted(depths, key=lambda id_: (depths[id_], id_))
        """Parents come first, and a node's tests come before its children."""

    def downstream(self, id_: str) -> set[str]:
        """What dbt skips when this node fails. A test holds back what descends from all that it tests."""
        if not is_test(id_):
            return _reached([id_], self._children)
        below = [_reached([parent], self._children) for parent in self.parents[id_]]
        found = set.intersection(*below) if below else set()
        return found - {
            test for parent in self.parents[id_] for test in self._children[parent] if is_test(test)
        }

    def ancestors(self, ids: Iterable[str]) -> set[str]:
        return _reached(ids, self.parents)

    def inlined(self, ids: Iterable[str]) -> set[str]:
        """The ephemeral models whose SQL becomes part of these nodes'."""
        found: set[str] = set()
        fresh = set(ids)
        while fresh := {p for id_ in fresh for p in self.parents[id_] if p in self.ephemeral} - found:
            found |= fresh
        return found

    def selector(self, id_: str) -> str:
        """Matches this node alone.

        dbt cannot select by id, and a plain `fqn:` also matches a folder of the same name. With a wildcard in
        it, the whole name must match. `?` replaces characters that mean something in a selector.
        """
        resource = self._resources[id_]
        name = re.sub(r"[^\w.-]", "?", ".".join(resource.fqn))
        exact = name if name.endswith("?") else f"{name[:-1]}[{name[-1]}]"
        return f"fqn:{exact},resource_type:{resource.resource_type}"


def _reached(starts: Iterable[str], edges: dict[str, list[str]]) -> set[str]:
    found: set[str] = set()
    fresh = set(starts)
    while fresh := {other for id_ in fresh for other in edges.get(id_, ())} - found:
        found |= fresh
    return found
