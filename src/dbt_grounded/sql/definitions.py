"""CREATE and ALTER."""

from sqlglot import exp

from dbt_grounded.sql.ctes import with_ctes
from dbt_grounded.sql.expressions import evaluate
from dbt_grounded.sql.renaming import renamed
from dbt_grounded.sql.scope import Scope
from dbt_grounded.sql.tables import name_parts, relation_of
from dbt_grounded.sql.values import NOTHING, Col, Rows, computed, either
from dbt_grounded.sql.writing import define, target_source, write


def create(node: exp.Expr, scope: Scope) -> None:
    script, table = scope.script, node.this
    kind = node.text("kind").upper()
    clone = node.args.get("clone")
    if kind not in ("TABLE", "VIEW"):
        if clone:
            script.gap(f"A clone of a {kind.lower()} copies tables that the statement does not name")
        elif kind in ("FUNCTION", "MACRO") and node.expression and node.expression.find(exp.From):
            script.gap("This function reads tables, and a call to it will not be followed into them")
        return
    scope = with_ctes(node, scope)
    defined = table.expressions if type(table) is exp.Schema else []
    names = [d for d in defined if type(d) in (exp.Identifier, exp.ColumnDef)]
    like = node.find(exp.LikeProperty)
    if query := (clone.this if clone else node.expression):
        rows = scope.script.rows_of(query, scope, True)
        by_name = script.dialect.grammar == "mysql" and all(type(d) is exp.ColumnDef for d in names)
        rows = rows if by_name else renamed(rows, names, script)
    else:
        rows = scope.script.rows_of(like.this, scope, True).mapped(lambda flows: {}) if like else Rows([])
        rows = rows.having(
            rows.columns + [script.col(d.this if type(d) is exp.ColumnDef else d, NOTHING) for d in names]
        )
        rows = rows if rows.columns else Rows([], {})
    properties = node.args.get("properties")
    temporary = bool(properties and properties.find(exp.TemporaryProperty, exp.VolatileProperty))
    if properties and (sink := properties.find(exp.ToTableProperty)):  # ClickHouse's view that feeds a table
        write(sink.this.this if type(sink.this) is exp.Schema else sink.this, rows, scope)
    else:
        define(table.this if type(table) is exp.Schema else table, rows, temporary, scope)


def cache_table(node: exp.Expr, scope: Scope) -> None:
    if node.expression:
        define(node.this, scope.script.rows_of(node.expression, scope, True), True, scope)


def alter(node: exp.Expr, scope: Scope) -> None:
    """Most alterations move no data. Those that rename or compute a column do."""
    script, table = scope.script, node.this
    for action in node.args.get("actions") or ():
        if isinstance(action, exp.Query):
            define(table, scope.script.rows_of(action, scope, True), False, scope)
        elif type(action) is exp.AlterRename and node.text("kind").upper() in ("TABLE", "VIEW"):
            old, new = name_parts(table, script), action.this
            if old and len(old) > 1 and not new.args.get("db"):
                new = exp.Table(
                    this=new.this.copy(), db=old[-2].copy(), catalog=old[-3].copy() if old[2:] else None
                )
            fleeting = bool(old and relation_of(old, script).folded() in script.fleeting)
            define(new, target_source(table, scope).rows, fleeting, scope)
        elif type(action) is exp.SwapTable:
            one, other = target_source(table, scope).rows, target_source(action.this, scope).rows
            define(table, other, False, scope)
            define(action.this, one, False, scope)
        elif type(action) is exp.RenameColumn:
            value = evaluate(action.this, scope.over(target_source(table, scope)))
            write(table, Rows([script.col(action.args["to"].this, value)]), scope)
        elif type(action) in (exp.ColumnDef, exp.AlterColumn):
            _altered_column(table, action, scope)
        elif type(action) is exp.Schema:
            for column in action.expressions:
                _altered_column(table, column, scope)
        elif action.find(exp.Table) and type(action) is exp.ReplacePartition:
            write(table, scope.script.rows_of(action.args["source"], scope, True), scope)


def _altered_column(table: exp.Expr, column: exp.Expr, scope: Scope) -> None:
    script = scope.script
    computing = (
        exp.ComputedColumnConstraint,
        exp.GeneratedAsIdentityColumnConstraint,
        exp.DefaultColumnConstraint,
    )
    formulas = [
        f for f in (column.args.get("using"), *column.find_all(*computing)) if f and f.find(exp.Column)
    ]
    if formulas:
        inner = scope.over(target_source(table, scope))
        value = computed(either([evaluate(formula, inner) for formula in formulas]).mixed())
        write(table, Rows([Col(column.name, value)]), scope)
    elif type(column) is exp.ColumnDef and (parts := name_parts(table, script)):
        # Later statements may name the new column.
        key = relation_of(parts, script).folded()
        if key in script.fleeting:
            write(table, Rows([Col(column.name, NOTHING)]), scope)
        else:
            script.added.setdefault(key, []).append(Col(column.name, NOTHING))
