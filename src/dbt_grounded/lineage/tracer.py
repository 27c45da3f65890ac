"""Works out what one node's SQL reads and writes."""

import re
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import count, product
from operator import attrgetter

import msgspec

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.cache import AnalysisCache
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.columns import flows_of, reads
from dbt_grounded.lineage.declassify import Declassifier
from dbt_grounded.lineage.drift import Drift, in_question
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.own_taints import OwnTaints
from dbt_grounded.lineage.propagate import Propagation
from dbt_grounded.lineage.record import Earlier
from dbt_grounded.lineage.table import Table, stored_columns
from dbt_grounded.lineage.taints import Taint, Taints
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.seeds import seed_header
from dbt_grounded.sql.facts import Column, Context, Output, Result, Shape

# The line breaks end a trailing comment.
_BETWEEN_STATEMENTS = "\n;\n"
_QUERY = re.compile(r"(?:\s|--[^\n]*+|/\*.*?\*/)*+(?:select|with)\b", re.IGNORECASE | re.DOTALL)
_ROWS = re.compile(r"\b(values|union|unnest)\b", re.IGNORECASE)
"""A model that reads no table and lists rows is like a seed, so its columns are not constants."""


class Tracer:
    def __init__(
        self,
        project: Project,
        context: Context,
        classifier: Classifier,
        inputs: Inputs,
        analyses: AnalysisCache,
        drift: Drift,
        own_taints: OwnTaints,
        declassifier: Declassifier,
    ) -> None:
        self._project, self._context, self._classifier = project, context, classifier
        self._inputs, self._cache, self._drift = inputs, analyses, drift
        self._own_taints, self._declassifier = own_taints, declassifier

    def aligning_unions(self) -> "Tracer":
        tracer = copy(self)
        tracer._context = msgspec.structs.replace(self._context, align_unions=True)
        return tracer

    def trace(
        self,
        node: Node,
        compiled: Compiled,
        catalogued: Table,
        find: Callable[[Relation], Table],
        earlier: Earlier,
    ) -> Trace:
        """SQL that reads `{{ this }}` is traced again with its own result, until that settles."""
        this = replace(catalogued, shape=Shape((), open=True), unnamed=None, reads=lambda _: ())
        own = node.relation.folded()
        old, earlier = (earlier, Earlier()) if earlier.is_read else (Earlier(), earlier)
        most_taints = -1
        for round_ in count():

            def table_of(relation: Relation, this: Table = this) -> Table:
                return this if relation.folded() == own else find(relation)

            scripts = self._scripts(node, compiled, min(round_, 1), table_of)
            trace = self._conclude(node, compiled, scripts, catalogued, earlier)
            if not any(name.folded() == own for script in scripts for name in script.analysis.tables):
                break
            # The shape is fixed after the first round, so taints can only grow, and this ends.
            if (taints := len(trace.table.taints.pairs())) <= most_taints:
                break
            shape = this.shape if round_ else trace.table.shape
            this, most_taints = replace(trace.table, shape=shape, unnamed=None), taints
            if old.recorded:
                this.taints, this.recorded = Taints([*this.taints, *old.taints]), old.recorded
                this.shape = shape and _with_columns(shape, [path[0] for path, _ in old.taints if path])
        return trace

    def _scripts(
        self, node: Node, compiled: Compiled, round_: int, table_of: Callable[[Relation], Table]
    ) -> tuple[AnalysedScript, ...]:
        scripts = self._analysed(node, compiled, round_, table_of)
        if compiled.before and compiled.queries and self._replaces_a_source(scripts[0]):
            # Read as one script, the query would see the hook's rows, and none of the source's labels.
            apart = Compiled(compiled.queries, after=(*compiled.before, *compiled.after))
            return self._analysed(node, apart, round_, table_of)
        return scripts

    def _replaces_a_source(self, script: AnalysedScript) -> bool:
        targets = (result.target for result in script.analysis.results if result.defines)
        return any(isinstance(target, Relation) and self._inputs.is_source(target) for target in targets)

    def _analysed(
        self, node: Node, compiled: Compiled, round_: int, table_of: Callable[[Relation], Table]
    ) -> tuple[AnalysedScript, ...]:
        if node.kind == "function":  # Its body may be an expression.
            compiled = Compiled(
                tuple(sql if _QUERY.match(sql) else f"select {sql}" for sql in compiled.queries)
            )
        prelude = "".join(sql + _BETWEEN_STATEMENTS for sql in compiled.before)
        texts: list[tuple[str, int | None]] = [
            (prelude + self._inputs.with_sources_named(node, query), len(prelude))
            for query in compiled.queries
        ]
        if any(sql.strip() for sql in compiled.after) or (prelude and not texts):
            texts.append((prelude + _BETWEEN_STATEMENTS.join(compiled.after), None))
        return tuple(
            self._script((node.id, node.name, index, round_), sql, body, table_of)
            for index, (sql, body) in enumerate(texts)
        )

    def _script(
        self, place: tuple[object, ...], sql: str, body: int | None, table_of: Callable[[Relation], Table]
    ) -> AnalysedScript:
        """The warehouse is asked only about the tables whose real columns could change the verdict."""
        first = AnalysedScript(sql, body, *self._cache.analyse(place, sql, self._context, table_of))
        script, asked = self._with_real_columns(first, (*place, "actual"), table_of, "")
        if script.analysis.mistakes and self._project.warehouse.connected:
            # `dbt test` judges SQL that names a column which its parent has yet to get.
            script, asked = self._with_real_columns(first, (*place, "awaited"), table_of, sql)
        labelled = {
            name: self._drift.with_labelled_columns(table, name, script) for name, table in asked.items()
        }
        if labelled == asked:
            return script
        # The labels are followed, but a label does not prove that a column exists.
        again = self._again(script, (*place, "labelled"), labelled, table_of)
        names_as_before = {"mistakes": script.analysis.mistakes, "references": script.analysis.references}
        return msgspec.structs.replace(
            again, analysis=msgspec.structs.replace(again.analysis, **names_as_before)
        )

    def _with_real_columns(
        self,
        script: AnalysedScript,
        place: tuple[object, ...],
        table_of: Callable[[Relation], Table],
        awaited: str,
    ) -> tuple[AnalysedScript, dict[Relation, Table]]:
        asked: dict[Relation, Table] = {}
        while names := [name for name in in_question(script) if name not in asked]:
            asked |= {name: self._drift.actual(table_of(name), name, awaited) for name in names}
            if all(asked[name] is table_of(name) for name in names):
                break
            script = self._again(script, place, asked, table_of)
        return script, asked

    def _again(
        self,
        script: AnalysedScript,
        place: tuple[object, ...],
        tables: dict[Relation, Table],
        table_of: Callable[[Relation], Table],
    ) -> AnalysedScript:
        found = self._cache.analyse(
            place, script.sql, self._context, lambda name: tables.get(name) or table_of(name)
        )
        return AnalysedScript(script.sql, script.body, *found)

    def _conclude(
        self,
        node: Node,
        compiled: Compiled,
        scripts: tuple[AnalysedScript, ...],
        catalogued: Table,
        earlier: Earlier,
    ) -> Trace:
        queries = [script for script in scripts if script.body is not None]
        results = [_own_result(node, script) for script in scripts]
        readable = [result for result in results if result]
        expects_query = node.kind not in ("seed", "operation", "file")
        opaque = any(script.analysis.failure for script in queries) or (
            expects_query and (not queries or len(readable) < len(queries))
        )
        reads_anything = opaque or bool(compiled.unknown_materialization)
        unread = reads_anything or any(script.analysis.gaps for script in queries)
        read = [table for script in scripts for table in script.inputs if table.node is not node]
        presumed = []
        if unread:
            # A file reader or dynamic SQL may be how it reads a parent that the text does not name.
            named = {table.node.id for table in read if table.node}
            unnamed = [t for t in self._inputs.of_parents(node) if not t.node or t.node.id not in named]
            read += unnamed + (self._inputs.named_in(node.code) if node.python else [])
            presumed = [self._drift.actual(t, t.relation, "") for t in (read if reads_anything else unnamed)]

        declassified = self._declassifier.of_model(node)
        if declassified:
            declassified.whole = {each for script in scripts for each in self._whole_values(node, script)}
        labelled = Propagation(node, self._classifier, attrgetter("taints"), declassified.clears)
        suspected = Propagation(node, self._classifier, attrgetter("suspects"), declassified.clears_suspect)
        for index, (script, result) in enumerate(zip(scripts, results, strict=True)):
            labelled.follow(index, script, result)
            suspected.follow(index, script, result)
            if script.analysis.failure:
                labelled.presume(script.inputs)
        labelled.presume(presumed)
        _add_key_taints(node, labelled.taints)
        for export in node.exports:
            labelled.export(str(export.relation))

        uncertainties = (
            *catalogued.uncertainties,
            *earlier.uncertainties,
            *(u for t in read for u in t.uncertainties),
        )
        shape = (
            self._known_shape(node, catalogued) if opaque or not readable else _shape(node, readable, scripts)
        )
        if not opaque and "flags.WHICH" in node.code:
            shape = _with_columns_of_other_commands(node, shape, labelled.taints, catalogued, read)
        table = replace(
            catalogued,
            shape=_with_columns(shape, earlier.columns),
            taints=labelled.taints,
            suspects=suspected.taints,
            uncertainties=tuple(dict.fromkeys(uncertainties)),
            unnamed=None,
            unread=unread
            or node.kind == "seed"
            or (not read and any(_ROWS.search(each.sql) for each in queries)),
            recorded=earlier.recorded,
            on_record=earlier.complete,
            own_labels=Taints(),
            declassified=tuple(declassified.cleared),
        )
        columns = [column.name for column in readable[0].columns] if readable else []
        trace = Trace(
            node,
            compiled,
            scripts,
            table,
            columns=(*columns, *(name for name, _ in node.added_columns if columns)),
            opaque=opaque,
            inputs=tuple(dict.fromkeys(read)),
            presumed=tuple(presumed),
            suspected=tuple(suspected.arrivals.values()),
            not_declassified=declassified.refused,
            asked_warehouse=self._project.warehouse.connected and any(map(in_question, scripts)),
        )
        table.reads = partial(reads, trace)
        self._own_taints.add(trace, labelled, earlier, declassified)
        if node.kind == "operation":
            table.created = _created(scripts, labelled)
        trace.arrivals = tuple(labelled.arrivals.values())
        return trace

    def _whole_values(self, node: Node, script: AnalysedScript) -> Iterator[tuple[str, str]]:
        """The columns that can hold an input's sensitive value whole, each with its classification."""
        tables = dict(zip(script.analysis.tables, script.inputs, strict=True))
        context = msgspec.structs.replace(self._context, whole_values=True)
        place = (node.id, "whole values", script.body, len(script.sql))
        analysis, inputs = self._cache.analyse(place, script.sql, context, tables.__getitem__)
        for output in (output for result in analysis.results for output in result.columns):
            for flow in (flow for flow in flows_of(output) if flow.copied):
                for _, taint in inputs[flow.table].taints.around(flow.path):
                    yield output.name.lower(), taint.classification

    def _known_shape(self, node: Node, catalogued: Table) -> Shape:
        """Without a query to read: a seed's header, or else what the catalog and the YAML list."""
        if node.kind == "seed" and (header := seed_header(node, self._project.directory)):
            return Shape(tuple(Column(name.strip()) for name in header))
        return _with_columns(
            catalogued.shape or Shape((), open=True), [column.name for column in node.columns]
        )


def _own_result(node: Node, script: AnalysedScript) -> Result | None:
    if node.kind == "file":
        return script.analysis.results[-1] if script.analysis.results else None
    return script.result


def _shape(node: Node, results: list[Result], scripts: tuple[AnalysedScript, ...]) -> Shape:
    columns: dict[str, Column] = {}
    own = node.relation.folded()
    added_by_hooks = [
        result
        for script in scripts
        for result in script.analysis.results
        if result.defines and isinstance(result.target, Relation) and result.target.folded() == own
    ]
    for result in results + added_by_hooks:
        for output in stored_columns(result):
            columns.setdefault(output.name.lower(), _column(output))
    for name, _ in node.added_columns:
        columns.setdefault(name.lower(), Column(name))
    # A misspelt column also misnames its output. Children that use the right name are not at fault.
    misspelt = (
        mistake.reference.name.lower()
        for script in scripts
        for mistake in script.analysis.mistakes
        if mistake.kind == "unknown-column"
    )
    is_open = all(result.open for result in results) or any(name in columns for name in misspelt)
    return Shape(tuple(columns.values()), is_open)


def _created(scripts: tuple[AnalysedScript, ...], propagation: Propagation) -> dict[Relation, Table]:
    tables = {
        result.target.folded(): Table(result.target, Shape(tuple(map(_column, result.columns)), result.open))
        for script in scripts
        for result in reversed(script.analysis.results)
        if isinstance(result.target, Relation) and result.defines
    }
    for arrival, table in product(propagation.arrivals.values(), tables.values()):
        arrival.fill(table)
    return tables


def _column(output: Output) -> Column:
    return Column(output.name, tuple(map(_column, output.fields)) if output.fields else ())


def _with_columns(shape: Shape, names: Iterable[str]) -> Shape:
    known = {column.name.lower() for column in shape.columns} if names else set()
    others = {name.lower(): Column(name) for name in names if name.lower() not in known}
    return Shape((*shape.columns, *others.values()), shape.open) if others else shape


def _with_columns_of_other_commands(
    node: Node, shape: Shape, taints: Taints, catalogued: Table, inputs: list[Table]
) -> Shape:
    """A model that asks which command is running may have columns under `build` that `compile` leaves out."""
    wider = _with_columns(shape, [column.name for column in (catalogued.shape or shape).columns])
    for column, input_ in product(wider.columns[len(shape.columns) :], inputs):
        for _, taint in input_.taints:
            taints.add((column.name.lower(),), Taint.joining([taint], f"{node.title}.*"))
    return wider


def _add_key_taints(node: Node, taints: Taints) -> None:
    """A snapshot's `dbt_scd_id` is a hash of its unique key, and its times are its `updated_at`."""
    for name, key in node.added_columns:
        for word in re.findall(r"\w+", key.lower()):
            for _, taint in taints.around((word,)):
                taints.add((name.lower(),), Taint.joining([taint], f"{node.title}.{name}"))
