"""The state of one analysis: the tables that the script knows, and the facts gathered so far."""

from collections.abc import Iterable
from functools import lru_cache
from operator import attrgetter
from typing import Literal, NamedTuple

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.sql.dialects import DIALECTS
from dbt_grounded.sql.errors import ShapeOfError, UnreadableError
from dbt_grounded.sql.facts import (
    Analysis,
    Column,
    Context,
    CreatedView,
    Flow,
    Gap,
    Grant,
    Join,
    Mistake,
    Output,
    Reference,
    Result,
    Shape,
    ShapeOf,
    Use,
)
from dbt_grounded.sql.parsing.scan import Scanner
from dbt_grounded.sql.parsing.steps import Routine
from dbt_grounded.sql.state.values import NOTHING, Flows, NamedValue, Rows, Value, either, rest_of

UseKind = Literal["filter", "join", "group", "order"]


class DefinedFunction(NamedTuple):
    """A function that the script itself creates."""

    rows: Rows | None = None
    """What it returns, besides its arguments. None if its body reads no table, or was not analysed."""
    runs_a_query: bool = False
    """It seems to read a table, in a body that could not be analysed."""


class ScriptState:
    def __init__(self, sql: str, context: Context, shape_of: ShapeOf) -> None:
        self.sql = sql
        self.context = context
        self.dialect = DIALECTS[context.dialect]
        self.scanner = Scanner(sql, self.dialect)
        self.database = context.database if self.dialect.has_databases else ""
        self.schema = context.schema
        self.created: dict[Relation, Rows] = {}
        self.temporary: set[Relation] = set()
        """The created tables that end with the session."""
        self.in_view = False
        self.read_later: set[Relation] = set()
        """The created tables that a view or a routine reads. It will see what is written to them later."""
        self.added: dict[Relation, Rows] = {}
        """The columns that the script adds to inputs."""
        self.variables: dict[str, Value] = {}
        self.locals: dict[str, bool] = {}
        """The variables that end with the script or the routine, and whether a loop has read each."""
        self.has_loop = False
        self.functions: dict[str, DefinedFunction] = {}
        self.procedures: dict[str, dict[Relation, Rows]] = {}
        """The procedures that the script defines, and the temporary tables that a call to each leaves."""
        self.trigger_functions: dict[str, tuple[Routine, Gap | None]] = {}
        self.returned: list[Rows] | None = None
        """Collects the rows that a routine returns, while its body is analysed."""
        self.names_read: dict[int, list[str]] = {}
        """Caches the table names in a query by node id, since nested recursive CTEs are visited often."""
        self.reads_open_table = False
        self.has_uneven_union = False
        self.offset = 0
        """The offset of the latest reference, used for facts whose own nodes have no position."""
        self.tables: list[Relation] = []
        self.grants: list[Grant] = []
        self.views: list[CreatedView] = []
        self.expanded: set[int] = set()
        self.results: list[Result] = []
        # Keyed by place, since recursive CTEs and COLUMNS(...) visit an expression more than once.
        self.references: dict[int, Reference] = {}
        self.mistakes: dict[object, Mistake] = {}
        self.gaps: dict[Gap, None] = {}
        self.joins: dict[Join, None] = {}
        self._uses: dict[UseKind, dict[Value, int]] = {"filter": {}, "join": {}, "group": {}, "order": {}}
        self._inputs: dict[Relation, tuple[int, Rows]] = {}
        self._shape_of = shape_of
        self._queries_left = 5_000 + len(sql)

    def input(self, relation: Relation) -> tuple[int, Rows]:
        """A table's index and columns. The rows of a missing table are `orphaned`."""
        key = relation.folded()
        if (known := self._inputs.get(key)) is None:
            try:
                shape = self._shape_of(relation)
            except Exception as error:
                raise ShapeOfError(error) from None
            index = len(self.tables)
            self.tables.append(relation)
            known = self._inputs[key] = index, _input_rows(shape, index)
            if shape and shape.matches:
                known = self._inputs[key] = index, self._wildcard_rows(*known, shape.matches)
        return known

    def _wildcard_rows(self, index: int, own: Rows, matches: Iterable[Relation]) -> Rows:
        """Every column of every matching table. Any of them may hold the rows that a query returns."""
        tables = [own]
        for relation in matches:
            match, rows = self.input(relation)
            self.expanded.add(match)
            tables += [] if rows.orphaned else [rows]
        names = {column.name.lower(): column.name for rows in tables for column in rows.columns}
        columns = []
        for lower, name in names.items():
            values = [column.value for rows in tables for column in rows.named(lower) or ()]
            values += [rows.unnamed(lower) for rows in tables if not rows.named(lower)]
            if not own.named(lower):  # A source's YAML may label the wildcard's own column.
                values.append(Value({Flow(index, (lower,), True): ()}))
            columns.append(NamedValue(name, either(values)))
        return Rows(columns, rest_of(tables))

    def spelling(self, name: exp.Expr) -> str | None:
        """The name as the engine stores it, in a dialect where case can matter."""
        folds = self.dialect.folds
        if folds is None:
            return None
        if folds == "never" or name.args.get("quoted"):
            return name.name
        return name.name.upper() if folds == "upper" else name.name.lower()

    def key(self, name: exp.Expr) -> str:
        return self.spelling(name) or name.name.lower()

    def column(self, name: exp.Expr, value: Value) -> NamedValue:
        spelling = self.dialect.folds and self.spelling(name)
        return NamedValue(name.name, value, spelling, name.meta.get("start") or self.offset)

    def span(self, first: exp.Expr, last: exp.Expr) -> tuple[int, int]:
        start, end = first.meta.get("start"), last.meta.get("end")
        if start is not None:
            self.offset = start
        return self.offset, self.offset if end is None or end < self.offset else end + 1

    def retract_mistakes(self, keep: int, tables_too: bool) -> None:
        """Removes the mistakes after the first `keep`, because the engine would not report them."""
        for key, mistake in list(self.mistakes.items())[keep:]:
            reference = mistake.reference
            if tables_too or not (reference.kind == "table" and reference.table >= 0):
                del self.mistakes[key]
                self.references[reference.offset] = replace(reference, bucket="unchecked")

    def count_query(self) -> None:
        """Limits the work, since each level of nested recursive CTEs multiplies it."""
        self._queries_left -= 1
        if self._queries_left < 0:
            raise UnreadableError("The SQL takes too long to analyse", self.offset)

    def gap(self, reason: str) -> Gap:
        gap = Gap(reason, self.offset)
        self.gaps[gap] = None
        return gap

    def variable(self, name: str) -> Value | None:
        if (lower := name.lower()) in self.locals and self.has_loop:
            self.locals[lower] = True
        return self.variables.get(lower)

    def declare(self, name: str) -> None:
        self.locals[name.lower()] = False
        self.variables.setdefault(name.lower(), NOTHING)

    def assign(self, name: str, value: Value) -> None:
        """A variable keeps its earlier values too, because the assignment may be in a branch."""
        lower = name.lower()
        old = self.variables.get(lower, NOTHING)
        self.variables[lower] = either([old, value]) if old.mixed() else value
        # A session variable outlives the script. In a loop, a new value reaches the earlier reads of a local.
        if self.locals.get(lower, True) and value.mixed().keys() - (
            old.mixed() if lower in self.locals else ()
        ):
            self.result(Rows([NamedValue(name, value)]), f"the variable {name}")

    def use(self, kind: UseKind, value: Value) -> None:
        self._uses[kind].setdefault(value, self.offset)

    def result(self, rows: Rows, target: Relation | str | None = None, defines: bool = False) -> None:
        if target is None and self.returned is not None:
            self.returned.append(rows)
            return
        columns = tuple([self._output(column, column.offset or self.offset) for column in rows.columns])
        self.results.append(
            Result(columns, rows.rest is not None, self._flows(rows.rest or {}), target, defines)
        )

    def analysis(self) -> Analysis:
        uses = []
        for kind, values in self._uses.items():
            first: dict[Flow, int] = {}
            for value, offset in values.items():
                for flow in value.mixed() if value.fields else value.flows:
                    first.setdefault(flow, offset)
            uses += [Use(kind, flow, offset) for flow, offset in first.items()]
        return Analysis(
            tuple(self.tables),
            tuple(self.results),
            tuple(map(self.references.__getitem__, sorted(self.references))),
            tuple(sorted(self.mistakes.values(), key=attrgetter("reference.offset"))),
            tuple(self.gaps),
            tuple(uses),
            tuple(self.joins),
            expanded=tuple(sorted(self.expanded - {-1})),
            grants=tuple(self.grants),
            has_uneven_union=self.has_uneven_union,
            views=tuple(self.views),
        )

    def _output(self, column: NamedValue, offset: int) -> Output:
        value = column.value
        if value.fields is None:
            return Output(column.name, self._flows(value.flows) if value.flows else (), (), offset)
        if value.fields.rest is not None or not value.fields.columns:
            return Output(column.name, self._flows(value.mixed()), (), offset)
        fields = tuple(self._output(field, offset) for field in value.fields.columns)
        return Output(column.name, self._flows(value.flows), fields, offset)

    def _flows(self, flows: Flows) -> tuple[Flow, ...]:
        if not self.context.keep_steps:
            return tuple(flows)
        return tuple(Flow(f.table, f.path, f.copied, f.masks, steps) for f, steps in flows.items())


@lru_cache(maxsize=128)
def _input_rows(shape: Shape | None, table: int) -> Rows:
    """Cached, because consecutive models often read the same tables."""
    rest: Flows | None = {Flow(table, (), True): ()} if shape is None or shape.open else None
    return Rows(_input_columns(shape.columns, table, ()) if shape else [], rest, orphaned=shape is None)


def _input_columns(columns: Iterable[Column], table: int, parent: FieldPath) -> list[NamedValue]:
    found = []
    for column in columns:
        flow = Flow(table, (*parent, column.name.lower()), True)
        if column.fields:
            fields = _input_columns(column.fields, table, flow.path)
            value = Value({}, Rows(fields), flow, size=1 + sum(field.value.size for field in fields))
        else:
            value = Value({flow: ()}, None, flow, is_scalar=column.is_scalar)
        found.append(NamedValue(column.name, value))
    return found
