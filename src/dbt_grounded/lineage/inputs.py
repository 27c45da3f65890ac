"""Finds the table that a name in a node's SQL means."""

import re
from collections.abc import Callable
from dataclasses import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.prefetch import mentioned_relations
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.model import EPHEMERAL_PREFIX, Node, Project


class Inputs:
    """`built` gives the table that a node's current SQL makes, or None where that would be circular."""

    def __init__(
        self, project: Project, catalog: Catalog, origins: Origins, built: Callable[[Node], Table | None]
    ) -> None:
        self._project, self._catalog, self._origins, self._built = project, catalog, origins, built
        self._outside: dict[tuple[Relation, str], Table] = {}
        self._mentions_fetched = False
        self._scratch: dict[Relation, Table] = {}
        self._builders: dict[Relation, Node] = {}
        self._sources: dict[Relation, list[Node]] = {}
        self._run_hooks = [node for node in project.nodes.values() if node.kind == "operation"]
        for node in project.nodes.values():
            if node.kind == "source":
                self._sources.setdefault(node.relation.folded(), []).append(node)
            elif node.kind in ("model", "snapshot", "seed"):
                self._builders.update(dict.fromkeys(_names(node), node))

    def finder(self, reader: Node) -> Callable[[Relation], Table]:
        parents = {name: parent for parent in self._parents(reader) for name in _names(parent)}
        found: dict[Relation, Table] = {}

        def find(relation: Relation) -> Table:
            if relation not in found:
                folded = relation.folded()
                if folded.name.startswith(EPHEMERAL_PREFIX):
                    folded = Relation("", "", folded.name)
                found[relation] = self.table(parents[folded]) if folded in parents else self.named(relation)
            return found[relation]

        return find

    def of_parents(self, reader: Node) -> list[Table]:
        return [self.table(parent) for parent in self._parents(reader)]

    def named_in(self, code: str) -> list[Table]:
        """The project's tables that code which is not SQL spells out, with their schemas."""
        text = re.sub(r"""["`\\]""", "", code.lower())
        mentions = set(re.findall(r"(?<![\w$])(?=([\w$]+)\.([\w$]+))", text))
        return [self.named(each) for each in (*self._builders, *self._sources) if each[1:] in mentions]

    def with_sources_named(self, reader: Node, sql: str) -> str:
        """A source has the catalog's columns, also where dbt renders it as a file."""
        for parent in self._parents(reader):
            if parent.location:
                sql = sql.replace(parent.location, ".".join(f'"{part}"' for part in parent.relation))
        return sql

    def table(self, node: Node) -> Table:
        """What a `ref()` or a `source()` gives."""
        built = None if node.kind == "source" else self._built(node)
        return built or self._read(node.relation, node)

    def named(self, relation: Relation) -> Table:
        """What a hard-coded name gives."""
        return self._read(relation, None)

    def builder(self, table: Table) -> Node | None:
        """The node that builds it, also when it is read as a source or by a hard-coded name."""
        if table.node and table.node.kind != "source":
            return table.node
        return self._builders.get(table.relation.folded())

    def is_source(self, relation: Relation) -> bool:
        return relation.folded() in self._sources

    def known_names(self) -> list[str]:
        return [str(relation) for relation in (*self._builders, *self._sources) if relation.schema]

    def created(self, relation: Relation) -> Table | None:
        """A table that a run hook or a macro creates. A source is the catalog's, whoever loads it."""
        folded = relation.folded()
        hooks = filter(None, map(self._built, self._run_hooks))
        made = (hook.created[folded] for hook in hooks if folded in hook.created)
        return None if self.is_source(folded) else self._scratch.get(folded) or next(made, None)

    def note_written(self, trace: Trace) -> None:
        """What a macro has created in this run exists for the rest of it, with what was put there."""
        self._scratch |= trace.table.created
        for arrival in trace.arrivals:
            for table in self._scratch.values():
                arrival.fill(table)

    def _parents(self, reader: Node) -> list[Node]:
        nodes = self._project.nodes
        return [nodes[id_] for id_ in reader.parents if id_ in nodes and id_ != reader.id]

    def _read(self, relation: Relation, parent: Node | None) -> Table:
        """A source or a hard-coded table has the catalog's columns."""
        folded = relation.folded()
        sources = self._sources.get(folded, [])
        key = (folded, parent.id if parent else "")
        if key not in self._outside:
            if not parent:
                self._fetch_mentions(relation)
            table = self._origins.table(relation, parent or next(iter(sources), None))
            self._origins.label(table, sources)
            self._outside[key] = table
        table = self._outside[key]
        built = self._built(self._builders[folded]) if folded in self._builders else None
        if not built:
            return table
        # Reading a model under another name must not wash its labels off.
        if table.shape is None and not parent:
            return built
        merged = replace(
            table, taints=built.taints.copy(), uncertainties=table.uncertainties + built.uncertainties
        )
        self._origins.label(merged, sources)
        return merged

    def _fetch_mentions(self, relation: Relation) -> None:
        """One hard-coded name suggests more: ask for them together."""
        if not self._mentions_fetched and not self._catalog.loaded(relation):
            self._mentions_fetched = True
            self._catalog.fetch([relation, *mentioned_relations(self._project)])


def _names(node: Node) -> list[Relation]:
    """With `--defer`, a `ref()` is rendered as the production relation."""
    return [relation.folded() for relation in (node.production, node.relation) if relation]
