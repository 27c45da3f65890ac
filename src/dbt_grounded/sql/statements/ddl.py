"""CREATE, ALTER and DROP."""

from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import gather
from dbt_grounded.sql.names.aliases import renamed
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.names.tables import created_key, is_temporary, name_parts, relation_of
from dbt_grounded.sql.queries.ctes import with_ctes
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, Rows, computed
from dbt_grounded.sql.statements.targets import define, target_source, without_column_list, write

_FORMULAS = (
    exp.ComputedColumnConstraint,
    exp.GeneratedAsIdentityColumnConstraint,
    exp.DefaultColumnConstraint,
)


def create(node: exp.Expr, scope: Scope) -> None:
    script, kind = scope.script, node.text("kind").lower()
    if kind not in ("table", "view"):
        _create_other(node, kind, script)
        return
    table = without_column_list(node.this)
    parts = name_parts(table, script)
    properties = node.args.get("properties") or exp.Properties()
    temporary = bool(properties.find(exp.TemporaryProperty, exp.VolatileProperty))
    script.in_view = kind == "view"
    rows = _created_rows(node, with_ctes(node, scope))
    script.in_view = False
    if sink := properties.find(exp.ToTableProperty):  # ClickHouse's view that feeds a table
        write(without_column_list(sink.this), rows, scope)
    elif (
        node.args.get("exists")
        and parts
        and not temporary
        and not script.input(relation_of(parts, script))[1].orphaned
    ):
        write(table, rows, scope)  # IF NOT EXISTS: later statements read the real table, with its labels.
    else:
        define(table, rows, temporary, scope)


def _create_other(node: exp.Expr, kind: str, script: ScriptState) -> None:
    reads = node.find(exp.DML) or any(clause.find(exp.Table) for clause in node.find_all(exp.From, exp.Join))
    if node.args.get("clone"):
        script.gap(f"A clone of a {kind} copies tables that the statement does not name")
    elif kind == "dictionary" or reads:
        script.gap(f"This {kind} reads or writes tables when it is used, and that will not be followed")


def _created_rows(node: exp.Expr, scope: Scope) -> Rows:
    script, clone = scope.script, node.args.get("clone")
    listed = node.this.expressions if type(node.this) is exp.Schema else []
    names = [name for name in listed if type(name) in (exp.Identifier, exp.ColumnDef)]
    if query := (clone.this if clone else node.expression):
        rows = scope.rows_of(query)
        by_name = script.dialect.grammar == "mysql" and exp.ColumnDef in map(type, names)
        return rows if by_name else renamed(rows, names, script)
    like = node.find(exp.LikeProperty)
    columns = scope.rows_of(like.this).mapped(lambda flows: {}).columns if like else []
    columns += [script.column(name.this if type(name) is exp.ColumnDef else name, NOTHING) for name in names]
    return Rows(columns, None if columns else {})


def drop(node: exp.Expr, scope: Scope) -> None:
    """After a temporary table is dropped, its name refers to the real table again."""
    for table in node.find_all(exp.Table):
        if parts := name_parts(table, scope.script):
            scope.script.created.pop(created_key(parts, scope.script), None)


def cache_table(node: exp.Expr, scope: Scope) -> None:
    if node.expression:
        define(node.this, scope.rows_of(node.expression), True, scope)


def alter(node: exp.Expr, scope: Scope) -> None:
    """Most ALTER statements move no data, but renaming or computing a column does."""
    script, table = scope.script, node.this
    for action in node.args.get("actions") or ():
        if isinstance(action, exp.Query):
            define(table, scope.rows_of(action), False, scope)
        elif type(action) is exp.AlterRename and (to := node.find(exp.ToTableProperty)):
            _renamed_column(table, action.this.this, to.this.this, scope)  # RENAME a TO b, with no COLUMN
        elif type(action) is exp.AlterRename and node.text("kind").upper() in ("TABLE", "VIEW"):
            old, new = name_parts(table, script), action.this
            if old and len(old) > 1 and not new.args.get("db"):
                new = exp.Table(
                    this=new.this.copy(), db=old[-2].copy(), catalog=old[-3].copy() if old[2:] else None
                )
            temporary = bool(old and is_temporary(created_key(old, script), script))
            define(new, scope.expand(target_source(table, scope)), temporary, scope)
        elif type(action) is exp.SwapTable:
            one, other = (scope.expand(target_source(each, scope)) for each in (table, action.this))
            define(table, other, False, scope)
            define(action.this, one, False, scope)
        elif type(action) is exp.RenameColumn:
            _renamed_column(table, action.this.this, action.args["to"].this, scope)
        elif old_name := action.args.get("rename_from"):
            _renamed_column(table, old_name, action.this, scope)
        elif type(action) in (exp.ColumnDef, exp.AlterColumn):
            _altered_column(table, action, scope)
        elif type(action) is exp.Schema:
            for column in action.expressions:
                _altered_column(table, column, scope)
        elif type(action) is exp.ReplacePartition:
            write(table, scope.rows_of(action.args["source"]), scope)


def _renamed_column(table: exp.Expr, old: exp.Expr, new: exp.Expr, scope: Scope) -> None:
    value = resolve([old], scope.over(target_source(table, scope)))
    write(table, Rows([scope.script.column(new, value)]), scope, defines=True)


def _altered_column(table: exp.Expr, column: exp.Expr, scope: Scope) -> None:
    formulas = [
        f for f in (column.args.get("using"), *column.find_all(*_FORMULAS)) if f and f.find(exp.Column)
    ]
    flows = gather(formulas, scope.over(target_source(table, scope))) if formulas else {}
    is_new = type(column) is exp.ColumnDef
    if formulas or is_new:
        write(table, Rows([scope.script.column(column.this, computed(flows))]), scope, defines=is_new)
