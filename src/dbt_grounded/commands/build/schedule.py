"""Splits a build into stages, so that each node is verified with the SQL that it will be built with.

A model that asks the warehouse about its parents, as `dbt_utils.star` does, compiles to different SQL once
they are rebuilt. It therefore waits for a later stage. A project without such models has one stage.
"""

import os
from collections.abc import Collection, Iterable

from dbt_grounded.commands.build.graph import BuildGraph, is_test

LONGEST_SELECTION = 28_000 if os.name == "nt" else 500_000
"""Characters. The operating system limits the length of a command."""


class Schedule:
    def __init__(self, graph: BuildGraph, selected: Iterable[str], introspective: Collection[str]) -> None:
        self._graph, self._introspective = graph, introspective
        self.pending = set(selected)
        self.skipped: set[str] = set()

    def next_stage(self) -> list[str]:
        """The pending nodes that can be compiled now, parents first."""
        graph = self._graph
        stage: list[str] = []
        changing: set[str] = set()  # What this stage writes, and all that is below it.
        waiting: set[str] = set()
        length = 0
        for id_ in graph.order:
            parents, ephemeral = graph.parents[id_], id_ in graph.ephemeral
            if not changing.isdisjoint(parents):
                changing.add(id_)
                if id_ in self._introspective and (ephemeral or id_ in self.pending):
                    waiting |= {id_, *(graph.downstream(id_) if is_test(id_) else ())}
            if id_ in waiting or not waiting.isdisjoint(parents):
                waiting.add(id_)
            elif id_ in self.pending:
                if length > LONGEST_SELECTION:
                    break
                stage.append(id_)
                length += len(graph.selector(id_)) + 1
                if not ephemeral:
                    changing.add(id_)
        return stage

    def fail(self, ids: Iterable[str]) -> None:
        """Take these nodes, and what dbt would skip after them, out of the build."""
        failed = set(ids)
        self.pending -= failed
        below: set[str] = set()
        for id_ in self._graph.order:
            if id_ in failed and id_ not in below:
                below |= self._graph.downstream(id_)
        self.skipped |= self.pending & below
        self.pending -= below
