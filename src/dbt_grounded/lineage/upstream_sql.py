"""Which upstream columns really reach a dataset's columns.

DataHub's column lineage also links `count(email)` and `mask(email)` to `email`. Where DataHub has the SQL,
the SQL decides. Where it is missing or cannot be analysed in full, every edge counts.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.derivation import ColumnEdge
from dbt_grounded.catalog.model import Dataset
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.errors import SettingsError
from dbt_grounded.lineage.table import columns_of
from dbt_grounded.project.model import EPHEMERAL_PREFIX
from dbt_grounded.sql.facts import Analysis, Context, Flow, Output, Shape, ShapeOf

_ANY_COLUMNS = Shape((), open=True)
_OPERATION_PREFIX = re.compile(r"^(?:SQL|COPY):\s*")
_QUALIFIER = re.compile(r'(?<![\w."`\]])("[^"]+"|`[^`]+`|\[[^\]]+\]|[^\W\d]\w*)\.')


class Link(NamedTuple):
    """The value of a source's column arrives in `column`. Empty paths mean that whole rows are copied."""

    column: FieldPath
    source: Dataset
    source_column: FieldPath
    masks: frozenset[str] = frozenset()


class _Reading(NamedTuple):
    """What one SQL text says of a dataset."""

    links: list[Link]
    inputs: dict[str, Dataset]
    explained: set[str]
    """The columns whose `links` are surely all that reach them."""
    sql: str

    def overrules(self, column: FieldPath, source: Dataset) -> bool:
        inlined = f"{EPHEMERAL_PREFIX}{source.relation.name}".lower() in self.sql.lower()
        return column[0] in self.explained and (source.urn in self.inputs or inlined)


class ColumnLinks:
    def __init__(self, catalog: Catalog, context: Context) -> None:
        self._catalog, self._context = catalog, context
        self._links: dict[str, dict[str, list[Link]]] = {}
        self._readings: dict[tuple[str, str], _Reading] = {}

    def parents(self, dataset: Dataset) -> list[Dataset]:
        """SQL is analysed here only where lineage may not name all that it reads."""
        derivation = self._catalog.derivation(dataset)
        parents = {each.urn: each for each in derivation.upstreams.values()}
        for sql in derivation.definitions:
            if not derivation.upstreams or EPHEMERAL_PREFIX in sql.lower():
                parents |= self._read(dataset, sql).inputs
        return list(parents.values())

    def of(self, dataset: Dataset) -> dict[str, list[Link]]:
        """By the URN of their source."""
        if dataset.urn not in self._links:
            by_source = defaultdict(list)
            for link in self._find(dataset):
                by_source[link.source.urn].append(link)
            self._links[dataset.urn] = by_source
        return self._links[dataset.urn]

    def _find(self, dataset: Dataset) -> Iterator[Link]:
        derivation = self._catalog.derivation(dataset)
        readings = []
        for sql in derivation.definitions:
            readings.append(self._read(dataset, sql))
            yield from readings[-1].links
            if readings[-1].explained:
                break
        for edge in derivation.edges:
            # An edge with a query of its own may be another job's, which the definition says nothing about.
            judges = [self._read(dataset, edge.query)] if edge.query else readings
            if edge.query:
                yield from (link for link in judges[0].links if link.column[:1] == edge.column[:1])
            for urn, path in edge.sources:
                source = derivation.upstreams[urn]
                if not any(reading.overrules(edge.column, source) for reading in judges):
                    for masks in self._through_expression(dataset, edge, path):
                        yield Link(edge.column, source, path, masks)

    def _read(self, dataset: Dataset, sql: str) -> _Reading:
        if (dataset.urn, sql) not in self._readings:
            self._readings[dataset.urn, sql] = self._analyse_statement(dataset, sql)
        return self._readings[dataset.urn, sql]

    def _analyse_statement(self, dataset: Dataset, sql: str) -> _Reading:
        found: dict[Relation, Dataset | None] = {}

        def shape_of(relation: Relation) -> Shape:
            table = found[relation] = self._table(dataset, relation)
            fields = (*table.fields, *table.stray_labels) if table else ()
            return Shape(columns_of(fields), open=not (table and table.fields))

        analysis = self._analyse(dataset, sql, shape_of)
        tables = [found.get(relation) for relation in analysis.tables]
        name = dataset.relation.name.lower()
        results = [
            result
            for result in analysis.results
            if isinstance(result.target, Relation) and result.target.name.lower() == name
        ] or [result for result in analysis.results[-1:] if result.target is None or result.defines]
        flows = [each for result in results for each in _flows(result.columns, ())]
        flows += [((), flow) for result in results for flow in result.rest if flow.copied and not flow.path]
        links = [
            Link(path, table, flow.path, flow.masks) for path, flow in flows if (table := tables[flow.table])
        ]
        explained: set[str] = set()
        if _is_complete(analysis):
            explained = {output.name.lower() for result in results for output in result.columns}
            explained -= {path[0] for path, flow in flows if path and not tables[flow.table]}
        inputs = {table.urn: table for table in tables if table and table.urn != dataset.urn}
        return _Reading(links, inputs, explained, sql)

    def _table(self, reader: Dataset, relation: Relation) -> Dataset | None:
        """Lineage knows the platform and the database of a table better than the SQL's text does."""
        derivation = self._catalog.derivation(reader)
        wanted = relation.folded()
        known = {each.urn: each for each in derivation.upstreams.values()}.values()
        for candidates, skipped in ((known, 0), ([reader], 0), (known, 1), (known, 2)):
            matches = [each for each in candidates if each.relation.folded()[skipped:] == wanted[skipped:]]
            if len(matches) == 1:
                return matches[0]
        in_this_warehouse = derivation.platform in ("", *self._catalog.source.platforms)
        return self._catalog.dataset(relation) if in_this_warehouse else None

    def _through_expression(
        self, dataset: Dataset, edge: ColumnEdge, source: FieldPath
    ) -> set[frozenset[str]]:
        """The masks on each way from a source column through an edge's expression. A count has no way."""
        unmasked = {frozenset[str]()}
        expression = _OPERATION_PREFIX.sub("", edge.expression)
        if "(" not in expression:
            return unmasked
        tables = ", ".join(f"t as {alias}" for alias in dict.fromkeys(_QUALIFIER.findall(expression))) or "t"
        analysis = self._analyse(dataset, f"select {expression}\nfrom {tables}", lambda _: _ANY_COLUMNS)
        # The expression is the query's last step, so it may know a source by the name that a CTE gave it.
        others = {path[0] for _, path in edge.sources} - {source[0]}
        mentioned = {each.name.lower() for each in analysis.references if each.kind == "column"}
        if not _is_complete(analysis) or len(analysis.results) != 1 or mentioned <= others:
            return unmasked
        flows = [flow for _, flow in _flows(analysis.results[0].columns, ())] + list(analysis.results[0].rest)
        return {flow.masks for flow in flows if not flow.path or flow.path[0] not in others}

    def _analyse(self, dataset: Dataset, sql: str, shape_of: ShapeOf) -> Analysis:
        from dbt_grounded.sql.analyse import analyse
        from dbt_grounded.sql.dialects import dialect_named

        context = replace(self._context, database=dataset.relation.database, schema=dataset.relation.schema)
        platform = self._catalog.derivation(dataset).platform
        if platform not in ("", *self._catalog.source.platforms):
            with suppress(SettingsError):
                context = replace(context, dialect=dialect_named(platform))
        return analyse(sql, context, shape_of)


def _is_complete(analysis: Analysis) -> bool:
    return not (analysis.failure or analysis.gaps or analysis.mistakes)


def _flows(outputs: Iterable[Output], above: FieldPath) -> Iterator[tuple[FieldPath, Flow]]:
    for output in outputs:
        path = (*above, output.name.lower())
        yield from ((path, flow) for flow in output.flows)
        yield from _flows(output.fields, path)
