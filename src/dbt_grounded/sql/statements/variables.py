"""Variables and cursors, which carry values from one statement to another."""

from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate
from dbt_grounded.sql.parsing.steps import Step
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed
from dbt_grounded.sql.statements.targets import define


def set_variables(node: exp.Expr, scope: Scope) -> None:
    for item in node.expressions:
        if type(item.this) is exp.EQ:
            left = item.this.this
            names = left.expressions if type(left) is exp.Tuple else [left]
            _assign_all([name.name for name in names], outside_a_query(item.this.expression, scope), scope)


def declare(node: exp.Expr, scope: Scope) -> None:
    script = scope.script
    for item in node.expressions:
        names = item.this if isinstance(item.this, list) else [item.this]
        if type(columns := item.args.get("kind")) is exp.Schema:
            listed = [column.name for column in columns.expressions if type(column) is exp.ColumnDef]
            rows = Rows([NamedValue(name, NOTHING) for name in listed])
            define(exp.Table(this=names[0].copy()), rows, True, scope)
            continue
        value = outside_a_query(item.args.get("default") or exp.Null(), scope)
        for name in names:
            if script.dialect.grammar != "databricks":  # Outside a block, it declares a session variable.
                script.declare(name.name)
            script.assign(name.name, value)


def _assign_all(names: list[str], value: Value, scope: Scope) -> None:
    """One variable takes the whole value. Several take its fields in order."""
    fields = value.members()
    lined_up = fields.rest is None and len(fields.columns) == len(names)
    for at, name in enumerate(names):
        part = fields.columns[at].value if lined_up else computed(value.mixed())
        scope.script.assign(name, value if len(names) == 1 else part)


def outside_a_query(expression: exp.Expr, scope: Scope) -> Value:
    """Evaluates an expression in which a bare word that is not a variable is a keyword or a setting."""
    script = scope.script
    if type(expression) is exp.Var:
        return script.variable(expression.name) or NOTHING
    nodes = expression.walk(prune=lambda node: isinstance(node, exp.Query))
    words = {
        node.parts[0].name.lower() for node in nodes if type(node) is exp.Column
    } - script.variables.keys()
    if words == {expression.name.lower()}:
        return NOTHING
    inner = scope.over(TableSource("", Rows([NamedValue(word, NOTHING) for word in words])))
    for word in words:
        inner.add(TableSource(word, Rows([], {})), qualified_only=True)
    return evaluate(expression, inner)


def run_step(step: Step, tree: exp.Expr | None, scope: Scope) -> None:
    """Analyses a step that is not a plain statement. It has no tree if it reads a cursor."""
    script = scope.script
    if tree is None:
        rows = _cursor_rows(step.cursor, scope)
    elif step.is_expression and not (step.role == "return" and isinstance(tree.expressions[0], exp.Query)):
        rows = Rows([NamedValue("", outside_a_query(tree.expressions[0].unnest(), scope))])
    else:
        rows = scope.rows_of(tree.expressions[0] if step.is_expression else tree)
    is_single = len(rows.columns) == 1 and rows.rest is None and step.role != "record"
    value = rows.columns[0].value if is_single else rows.as_struct()
    for name in step.names if step.declares else ():
        script.declare(name)
    if step.role == "condition":
        script.use("filter", value)
    elif step.role == "return":
        if script.returned is not None or value.mixed():
            script.result(rows)
    elif step.role == "assign":
        for name in step.names:
            script.assign(name, value)
    else:
        _assign_all(step.names, value, scope)
    if step.role == "record" and script.dialect.grammar == "databricks":
        for column in rows.columns:  # A FOR loop's columns need no qualifier.
            script.declare(column.name)
            script.assign(column.name, column.value)


def _cursor_rows(name: str, scope: Scope) -> Rows:
    if cursor := scope.script.variable(name):
        return cursor.members()
    scope.script.gap(f"The query of the cursor `{name}` is not in this script")
    return Rows([], {})
