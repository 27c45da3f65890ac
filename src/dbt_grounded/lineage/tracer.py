"""Works out what one node's SQL reads and writes."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from itertools import count, product

import msgspec

from dbt_grounded.common.names import Relation
from dbt_grounded.lineage.cache import AnalysisCache
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.inputs import Inputs
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.propagate import Propagation
from dbt_grounded.lineage.table import Table, Taints, stored_columns
from dbt_grounded.lineage.trace import AnalysedScript, Trace
from dbt_grounded.project.model import Compiled, Node, Project
from dbt_grounded.project.seeds import seed_header
from dbt_grounded.sql.facts import Column, Context, Output, Result, Shape

# The line breaks end a trailing comment.
_BETWEEN_STATEMENTS = "\n;\n"


class Tracer:
    def __init__(
        self,
        project: Project,
        context: Context,
        classifier: Classifier,
        origins: Origins,
        inputs: Inputs,
        analyses: AnalysisCache,
    ) -> None:
        self._project, self._context, self._classifier = project, context, classifier
        self._origins, self._inputs, self._cache = origins, inputs, analyses
        self._productions: dict[str, Table | None] = {}

    def trace(self, node: Node, compiled: Compiled) -> Trace:
        """SQL that reads `{{ this }}` is traced again with its own result, until that settles."""
        catalogued = self._origins.table(node.relation, node)
        this = replace(catalogued, shape=Shape((), open=True), unnamed=None)
        find = cache(partial(self._find, node, compiled, self._inputs.finder(node)))
        own = node.relation.folded()
        most_taints = -1
        for round_ in count():

            def table_of(relation: Relation, this: Table = this) -> Table:
                return this if relation.folded() == own else find(relation)

            scripts = self._scripts(node, compiled, min(round_, 1), table_of)
            trace = self._conclude(node, compiled, scripts, catalogued)
            reads_itself = any(table is this for script in scripts for table in script.inputs)
            if not reads_itself or len(trace.table.taints) <= most_taints:
                break
            # The shape is fixed after the first round, so taints can only grow, and this ends.
            shape = this.shape if round_ else trace.table.shape
            this, most_taints = replace(trace.table, shape=shape, unnamed=None), len(trace.table.taints)
        return trace

    def _find(
        self, node: Node, compiled: Compiled, find: Callable[[Relation], Table], relation: Relation
    ) -> Table:
        """Hooks may keep tables of their own, such as a log. What a model selects from must be catalogued."""
        table = find(relation)
        if table.shape is not None:
            return self._as_deferred(node, relation, table)
        name = re.compile(rf"(?<!\w){re.escape(relation.name)}(?!\w)", re.IGNORECASE)
        in_its_query = not node.sender and any(map(name.search, compiled.queries))
        return table if in_its_query else self._inputs.created(relation) or table

    def _as_deferred(self, reader: Node, relation: Relation, table: Table) -> Table:
        """Production's table holds what production's SQL put there: another target may mask less."""
        maker = self._inputs.builder(table)
        if not maker or not maker.production_sql or relation.folded() == maker.relation.folded():
            return table
        if not (built := self._production(maker)):
            return table
        if reader.relation == reader.production and reader.production_sql:
            return built
        taints = table.taints.copy()
        for path, taint in built.taints:
            taints.add(path, taint)
        return replace(
            table,
            taints=taints,
            uncertainties=tuple(dict.fromkeys(table.uncertainties + built.uncertainties)),
        )

    def _production(self, node: Node) -> Table | None:
        for each in self._project.ancestry([node.id], self._productions):
            self._productions[each.id] = None  # Its old SQL may read what now reads it.
            if (home := each.production) and each.production_sql:
                twin = msgspec.structs.replace(each, relation=home, name=str(home), version="")
                self._productions[each.id] = self.trace(twin, Compiled((each.production_sql,))).table
        return self._productions[node.id]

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
        prelude = "".join(sql + _BETWEEN_STATEMENTS for sql in compiled.before)
        texts: list[tuple[str, int | None]] = [
            (prelude + self._inputs.with_sources_named(node, query), len(prelude))
            for query in compiled.queries
        ]
        if any(sql.strip() for sql in compiled.after) or (prelude and not texts):
            texts.append((prelude + _BETWEEN_STATEMENTS.join(compiled.after), None))
        return tuple(
            AnalysedScript(
                sql,
                body,
                *self._cache.analyse((node.id, node.name, index, round_), sql, self._context, table_of),
            )
            for index, (sql, body) in enumerate(texts)
        )

    def _conclude(
        self, node: Node, compiled: Compiled, scripts: tuple[AnalysedScript, ...], catalogued: Table
    ) -> Trace:
        queries = [script for script in scripts if script.body is not None]
        results = [_own_result(node, script) for script in scripts]
        readable = [result for result in results if result]
        expects_query = node.kind not in ("seed", "operation", "file")
        opaque = any(script.analysis.failure for script in queries) or (
            expects_query and (not queries or len(readable) < len(queries))
        )
        read = [table for script in scripts for table in script.inputs if table.node is not node]
        propagation = Propagation(node, self._classifier)
        for index, (script, result) in enumerate(zip(scripts, results, strict=True)):
            propagation.follow(index, script, result)
            if script.analysis.failure:
                propagation.presume(script.inputs)
        if opaque or any(script.analysis.gaps for script in queries):
            # A file reader or dynamic SQL may be how it reads a parent that the text does not name.
            named = {table.node.id for table in read if table.node}
            parents = self._inputs.of_parents(node)
            unnamed = [table for table in parents if not table.node or table.node.id not in named]
            read += unnamed + (self._inputs.named_in(node.code) if node.python else [])
            propagation.presume(read if opaque else unnamed)
        _add_key_taints(node, propagation.taints)

        table = replace(catalogued, taints=propagation.taints, unnamed=None)
        table.shape = (
            self._known_shape(node, catalogued) if opaque or not readable else _shape(node, readable, scripts)
        )
        if not opaque and "flags.WHICH" in node.code:
            _add_columns_of_other_commands(table, catalogued, read)
        table.uncertainties = tuple(
            dict.fromkeys(
                catalogued.uncertainties + tuple(d for input_ in read for d in input_.uncertainties)
            )
        )
        self._origins.label(table, [node])
        if node.kind == "operation":
            table.created = _created(scripts, propagation)
        columns = [column.name for column in readable[0].columns] if readable else []
        return Trace(
            node,
            compiled,
            scripts,
            table,
            columns=(*columns, *(name for name, _ in node.added_columns if columns)),
            arrivals=tuple(propagation.arrivals.values()),
            opaque=opaque,
            inputs=tuple({id(table): table for table in read}.values()),
        )

    def _known_shape(self, node: Node, catalogued: Table) -> Shape:
        """Without a query to read: a seed's header, or else what the catalog and the YAML list."""
        if node.kind == "seed" and (header := seed_header(node, self._project.directory)):
            return Shape(tuple(Column(name.strip()) for name in header))
        known = catalogued.shape or Shape((), open=True)
        names = {column.name.lower() for column in known.columns}
        declared = (Column(column.name) for column in node.columns if column.path[0] not in names)
        return Shape((*known.columns, *declared), known.open)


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
    # A misspelt column has the wrong name too. Those who read the right one are not at fault.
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


def _add_columns_of_other_commands(table: Table, catalogued: Table, inputs: list[Table]) -> None:
    """A model that asks which command is running may have columns under `build` that `compile` leaves out."""
    if table.shape and catalogued.shape:
        names = {column.name.lower() for column in table.shape.columns}
        others = [column for column in catalogued.shape.columns if column.name.lower() not in names]
        table.shape = Shape((*table.shape.columns, *others), table.shape.open)
        for column, input_ in product(others, inputs):
            for _, taint in input_.taints:
                table.taints.add((column.name.lower(),), taint.through(f"{table.title}.*"))


def _add_key_taints(node: Node, taints: Taints) -> None:
    """A snapshot's `dbt_scd_id` is a hash of its unique key, and its times are its `updated_at`."""
    for name, key in node.added_columns:
        for word in re.findall(r"\w+", key.lower()):
            for _, taint in taints.around((word,)):
                taints.add((name.lower(),), taint.through(f"{node.title}.{name}"))
