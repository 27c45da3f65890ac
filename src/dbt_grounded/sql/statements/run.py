"""What each kind of statement returns or writes."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.names.tables import name_parts
from dbt_grounded.sql.queries.ctes import with_ctes
from dbt_grounded.sql.queries.query import query_rows
from dbt_grounded.sql.queries.select_list import select_list
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import Rows, computed
from dbt_grounded.sql.statements.ddl import alter, cache_table, create, drop
from dbt_grounded.sql.statements.dml import CHANGES, multiple_inserts
from dbt_grounded.sql.statements.targets import (
    define,
    matched_to_target,
    overlaid,
    target_source,
    without_column_list,
    write,
)
from dbt_grounded.sql.statements.variables import declare, set_variables

_QUERIES = (exp.Query, exp.Values, exp.Pivot, exp.Table, exp.Summarize)


def run(statement: exp.Expr, scope: Scope) -> bool:
    """Analyses one statement. Returns False if there is no handler for its kind."""
    if isinstance(statement, _QUERIES):
        _query(statement, scope)
    elif type(statement) in CHANGES:
        rows, returning = rows_of(statement, scope, True), statement.args.get("returning")
        if returning and not returning.args.get("into"):
            scope.script.result(rows)
    elif handler := _OTHERS.get(type(statement)):
        handler(statement, scope)
    else:
        return False
    return True


def rows_of(node: exp.Expr, scope: Scope, named: bool) -> Rows:
    """The rows of a query, or those that a DML statement returns. Postgres allows one in a CTE."""
    change = CHANGES.get(type(node))
    if not change:
        return query_rows(node, scope, named)
    scope = with_ctes(node, scope).child()
    target, written = change(node, scope)
    returning = node.args.get("returning")
    if not returning:
        return Rows([])
    after = overlaid(target.rows, written)
    inner = scope.over(TableSource(target.name, after, table=target.table))
    inner.sources += [
        source for source in scope.sources if source is not target and type(node) is not exp.Insert
    ]
    for name in ("inserted", "new", "deleted", "old"):
        inner.add(TableSource(name, after, table=target.table), qualified_only=True)
    rows = select_list(returning.expressions, inner, {})
    if into := returning.args.get("into"):
        # T-SQL's `OUTPUT ... INTO log (a, b)` is parsed as a call.
        is_call = type(into) is exp.Anonymous
        table = exp.Table(this=exp.to_identifier(into.name) if is_call else into.copy())
        write(
            table,
            matched_to_target(rows, into.expressions if is_call else [], target_source(table, scope), scope),
            scope,
        )
    return rows


def _query(query: exp.Expr, scope: Scope) -> None:
    first = query
    while isinstance(first, exp.SetOperation):
        first = first.this
    into = first.args.get("into")
    variables = [
        item.this for item in first.expressions if type(item) is exp.EQ and type(item.this) is exp.Parameter
    ]
    assigns = scope.script.dialect.has("select assigns") and 0 < len(variables) == len(first.expressions)
    if assigns:
        first.set("expressions", [item.expression for item in first.expressions])
    rows = rows_of(query, scope, True)
    if assigns:
        for variable, column in zip(variables, rows.columns, strict=False):
            scope.script.assign(variable.name, column.value)
    elif type(into) is not exp.Into:
        scope.script.result(rows)
    elif names := list(into.find_all(exp.Parameter, exp.Placeholder)):
        for name in names:
            scope.script.assign(name.name, computed(rows.mixed()))
    else:
        define(into.this, rows, bool(into.args.get("temporary")), scope)


def _copy(node: exp.Expr, scope: Scope) -> None:
    script, files = scope.script, node.args.get("files") or []
    table = without_column_list(node.this)
    names = node.this.expressions if type(node.this) is exp.Schema else []
    if not node.args.get("kind"):  # COPY ... TO
        rows = rows_of(table, scope, True)
        inner = scope.over(TableSource("", rows))
        rows = Rows([script.column(name, resolve([name], inner)) for name in names]) if names else rows
        script.result(rows, files[0].name if files else "a file")
    elif not name_parts(table, script):  # COPY INTO a stage or a location
        for source in files:
            script.result(rows_of(source, scope, True), table.name)
    else:
        target = target_source(table, scope)
        matched_to_target(Rows([], {}), names, target, scope)
        for source in files:
            if any(name_parts(read, script) for read in source.find_all(exp.Table)):
                write(table, matched_to_target(rows_of(source, scope, True), names, target, scope), scope)


def _export(node: exp.Expr, scope: Scope) -> None:
    options = node.args["options"].expressions
    place = next((option.text("value") for option in options if option.name.lower() == "uri"), "a file")
    scope.script.result(rows_of(node.this, scope, True), place)


def _use(node: exp.Expr, scope: Scope) -> None:
    script, kind = scope.script, node.text("kind").lower()
    parts = [part.name for part in name_parts(node.this, script) or ()] if node.this else []
    database_first = script.dialect.has("use names a database")
    if kind not in ("", "database", "schema", "catalog") or not parts:
        return
    if len(parts) > 1:
        script.database, script.schema = parts[-2:]
    elif (
        kind == "catalog"
        or (database_first and kind != "schema")
        or parts[0].lower() == script.database.lower()
    ):
        script.database = parts[0]
    else:
        script.schema = parts[0]


_OTHERS: dict[type[exp.Expr], Callable[[Any, Scope], None]] = {
    exp.Create: create,
    exp.Cache: cache_table,
    exp.MultitableInserts: multiple_inserts,
    exp.Copy: _copy,
    exp.Export: _export,
    exp.Alter: alter,
    exp.Drop: drop,
    exp.Set: set_variables,
    exp.Declare: declare,
    exp.Use: _use,
}
