"""WITH: plain, recursive, and ClickHouse's named expressions."""

from collections.abc import Callable
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate
from dbt_grounded.sql.names.aliases import as_subquery, renamed
from dbt_grounded.sql.queries.set_operations import set_operation
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NamedValue, Rows, Value, computed


def with_ctes(node: exp.Expr, scope: Scope, all_are_read: bool = False) -> Scope:
    with_ = node.args.get("with_")
    if not with_:
        return scope
    scope = scope.child()
    scope.ctes = dict(scope.ctes)
    script = scope.script
    if scalars := {cte.alias: cte.this for cte in with_.expressions if cte.args.get("scalar")}:
        scope.definitions = definitions(scalars)
    ctes: dict[str, exp.Expr] = {}
    for cte in with_.expressions:
        if not cte.args.get("scalar"):  # Snowflake lets a name be given twice, and keeps the first.
            ctes.setdefault(script.key(cte.args["alias"].this), cte)
    if script.dialect.forward_ctes and (with_.args.get("recursive") or script.dialect.aliases_anywhere):
        reads = {
            key: [other for other in _reads(cte, script) if other in ctes and other != key]
            for key, cte in ctes.items()
        }
        with suppress(CycleError):
            ctes = {key: ctes[key] for key in TopologicalSorter(reads).static_order()}
    needed: set[str] | None = None
    for key, cte in ctes.items():
        mistakes = len(script.mistakes)
        scope.ctes[key] = _cte(cte, key, scope, with_)
        if len(script.mistakes) > mistakes and script.dialect.skips_unused_ctes and not all_are_read:
            needed = needed or _needed(node, ctes, script)
            if key not in needed:
                script.retract_mistakes(mistakes, tables_too=True)
    return scope


def _reads(query: exp.Expr, script: ScriptState) -> list[str]:
    """The table names in a query that could refer to CTEs."""
    if id(query) in script.names_read:
        return script.names_read[id(query)]
    tables = [t.this for t in query.find_all(exp.Table) if t.db.lower() in ("", "recurring")]
    tables += [test.args["field"] for test in query.find_all(exp.In) if test.args.get("field")]
    return script.names_read.setdefault(id(query), [script.key(name) for name in tables if name])


def _needed(query: exp.Expr, ctes: dict[str, exp.Expr], script: ScriptState) -> set[str]:
    with_ = query.args["with_"]
    parts = [part for part in query.iter_expressions() if part is not with_]
    parts += [cte for cte in with_.expressions if cte.args.get("scalar") or isinstance(cte.this, exp.DML)]
    needed = {name for part in parts for name in _reads(part, script)}
    for key, cte in reversed(ctes.items()):
        if key in needed:
            needed.update(_reads(cte, script))
    return needed


def _cte(cte: exp.Expr, key: str, scope: Scope, with_: exp.Expr) -> Rows:
    script, names = scope.script, cte.args["alias"].columns
    body = cte.this.unnest() if type(cte.this) is exp.Subquery else cte.this
    may_recur = with_.args.get("recursive") or script.dialect.implicit_recursion
    if not (may_recur and isinstance(body, exp.SetOperation) and _reads_itself(body, key, script)):
        return _named(scope.rows_of(cte.this), names, script)
    inner = with_ctes(body, scope).child()
    inner.ctes = dict(inner.ctes)

    def define(rows: Rows) -> None:
        inner.ctes[key] = _named(rows, names, script)

    define(set_operation(body, inner, True, define))
    rows = inner.ctes[key]
    return rows.with_columns(rows.columns + _traversal_columns(with_, scope.over(TableSource("", rows))))


def _reads_itself(body: exp.SetOperation, key: str, script: ScriptState) -> bool:
    return key in _reads(body, script) and all(script.key(cte.args["alias"].this) != key for cte in body.ctes)


def _named(rows: Rows, names: list[exp.Expr], script: ScriptState) -> Rows:
    names = names[: len(rows.columns)] if rows.rest is None else names
    return renamed(rows, names, script) if names else as_subquery(rows, script)


def _traversal_columns(with_: exp.Expr, scope: Scope) -> list[NamedValue]:
    """What SEARCH and CYCLE add to a recursive CTE: the keys seen so far, and a flag."""
    columns = []
    for clause in filter(None, (with_.args.get("search"), with_.args.get("cycle"))):
        seen = computed(scope.star().mixed())
        keys = [
            c
            for name in clause.this.find_all(exp.Identifier)
            for c in scope.star().named(name.name.lower()) or ()
        ]
        path = computed(Rows(keys).mixed()) if keys else seen
        columns += [
            scope.script.column(name, path) for name in (clause.expression, clause.args.get("using")) if name
        ]
    return columns


def definitions(expressions: dict[str, exp.Expr]) -> Callable[[str, Scope], Value | None]:
    """Resolves ClickHouse's aliases where they are used. In its own definition, a name is the column."""
    values: dict[tuple[str, tuple[TableSource, ...]], Value] = {}
    underway: set[str] = set()

    def look_up(name: str, scope: Scope) -> Value | None:
        if name not in expressions or name in underway:
            return None
        key = name, tuple(scope.sources)
        if key not in values:
            underway.add(name)
            values[key] = evaluate(expressions[name], scope)
            underway.remove(name)
        return values[key]

    return look_up
