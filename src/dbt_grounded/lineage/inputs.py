"""Finds the table that a name in a node's SQL means."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.external import ExternalLabels
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.prefetch import mentioned_relations
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.taints import Taints
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.lineage.wildcards import with_matches
from dbt_grounded.project.model import EPHEMERAL_PREFIX, Node
from dbt_grounded.project.project import Project


class Inputs:
    """`traces` are the nodes that have been traced so far. One that is asked for too early is `missing`."""

    def __init__(
        self,
        project: Project,
        catalog: Catalog,
        origins: Origins,
        external: ExternalLabels,
        traces: Mapping[str, Trace],
    ) -> None:
        self._project, self._catalog, self._traces = project, catalog, traces
        self._origins, self._external = origins, external
        self.missing: dict[str, None] = {}
        self._outside: dict[tuple[Relation, str], Table] = {}
        self._mentions_fetched = False
        self._scratch: dict[Relation, Table] = {}
        self._builders: dict[Relation, Node] = {}
        self._sources: dict[Relation, list[Node]] = {}
        self._run_hooks = [node for node in project.nodes.values() if node.kind == "operation"]
        for node in project.nodes.values():
            if node.kind == "source":
                self._sources.setdefault(node.relation.folded(), []).append(node)
            elif node.kind in ("model", "snapshot", "seed", "function"):
                self._builders.update(dict.fromkeys(_names(node), node))
            for export in node.exports:
                self._builders.setdefault(export.relation.folded(), node)

    def finder(self, reader: Node) -> Callable[[Relation], Table]:
        parents = {name: parent for parent in self._parents(reader) for name in _names(parent)}
        found: dict[Relation, Table] = {}

        def find(relation: Relation) -> Table:
            if relation not in found:
                folded = relation.folded()
                if folded.name.startswith(EPHEMERAL_PREFIX):
                    folded = Relation("", "", folded.name)
                found[relation] = self.table(parents[folded]) if folded in parents else self.named(relation)
                if folded.name.endswith("*"):
                    in_project = (*self._builders, *self._sources)
                    found[relation] = with_matches(found[relation], self._catalog, in_project)
            return found[relation]

        return find

    def of_parents(self, reader: Node) -> list[Table]:
        return [self.table(parent) for parent in self._parents(reader)]

    def named_in(self, code: str) -> list[Table]:
        """The project's tables that Python code mentions as `schema.table`."""
        text = re.sub(r"""["`\\]""", "", code.lower())
        mentions = set(re.findall(r"(?<![\w$])(?=([\w$]+)\.([\w$]+))", text))
        return [self.named(each) for each in (*self._builders, *self._sources) if each[1:] in mentions]

    def with_sources_named(self, reader: Node, sql: str) -> str:
        """Put a source's name in place of the file reader that dbt-duckdb renders it as."""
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

    def external(self, relation: Relation) -> Table | None:
        """A source, a seed or a hard-coded table. None for a table that the project's SQL makes."""
        builder = self._builders.get(relation.folded())
        if builder:
            return self._built(builder) if builder.kind == "seed" else None
        return self._catalogued(relation, None)

    def trace_of(self, node: Node) -> Trace | None:
        if node.id not in self._traces:
            self.missing[node.id] = None
        return self._traces.get(node.id)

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
        """A table that a run hook or a macro creates. Sources always come from the catalog."""
        folded = relation.folded()
        hooks = filter(None, map(self._built, self._run_hooks))
        made = (hook.created[folded] for hook in hooks if folded in hook.created)
        return None if self.is_source(folded) else self._scratch.get(folded) or next(made, None)

    def note_written(self, trace: Trace) -> None:
        """Remember the tables that a macro has created or filled, for the rest of the run."""
        self._scratch |= trace.table.created
        for arrival in trace.arrivals:
            for table in self._scratch.values():
                arrival.fill(table)

    def _parents(self, reader: Node) -> list[Node]:
        nodes = self._project.nodes
        return [nodes[id_] for id_ in reader.parents if id_ in nodes and id_ != reader.id]

    def _built(self, node: Node) -> Table | None:
        trace = self.trace_of(node)
        return trace.table if trace else None

    def _read(self, relation: Relation, parent: Node | None) -> Table:
        """Reading a model as a source, or by a hard-coded name, must not lose its labels."""
        table, folded = self._catalogued(relation, parent), relation.folded()
        built = self._built(self._builders[folded]) if folded in self._builders else None
        if not built:
            return table
        if table.shape is None and not parent:
            return built
        # The model has already judged the catalog's labels on its table, but not a source's YAML.
        declared = self._origins.labels(replace(table, datasets=()), table.declarers)
        own = Taints(each for each in declared if not built.taints.covers(each[0], each[1].classification))
        return replace(
            built,
            relation=table.relation,
            node=table.node,
            shape=table.shape,
            datasets=table.datasets,
            unnamed=table.unnamed,
            taints=Taints([*built.taints, *own]),
            own_labels=Taints([*built.own_labels, *own]),
            uncertainties=table.uncertainties + built.uncertainties,
        )

    def _catalogued(self, relation: Relation, parent: Node | None) -> Table:
        sources = self._sources.get(relation.folded(), [])
        node = parent or next(iter(sources), None)
        key = (relation.folded(), node.id if node else "")
        if key not in self._outside:
            if not node:
                self._fetch_mentions(relation)
            self._outside[key] = table = self._origins.table(relation, node)
            self._external.label(table, sources)
        return self._outside[key]

    def _fetch_mentions(self, relation: Relation) -> None:
        """A project with one hard-coded name usually has more, so they are all fetched at once."""
        if not self._mentions_fetched and not self._catalog.loaded(relation):
            self._mentions_fetched = True
            named = [relation, *mentioned_relations(self._project)]
            self._catalog.fetch(named, upstream_of=named)


def _names(node: Node) -> list[Relation]:
    """With `--defer`, a `ref()` is rendered as the production relation."""
    return [relation.folded() for relation in (node.production, node.relation) if relation]
