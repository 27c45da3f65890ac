"""Finds the flows into an expression. A node without a handler passes on those of all its children."""

from collections.abc import Iterable

from sqlglot import exp

from dbt_grounded.sql.names.columns import plain_column
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.script import UseKind
from dbt_grounded.sql.state.values import Flows, Value, computed

Arguments = list[exp.Expr]

CONSTANTS = frozenset({exp.Literal, exp.Null, exp.Boolean, exp.DataType, exp.Var, exp.JSONPath})


def evaluate(node: exp.Expr, scope: Scope) -> Value:
    if type(node) is exp.Column and (column := plain_column(node, scope)):
        return column.value
    handler = scope.visitor.handlers.get(type(node))
    return handler(node, scope) if handler else computed(gather([node], scope))


def gather(nodes: Iterable[exp.Expr], scope: Scope) -> Flows:
    """All flows into these expressions. Uses a loop, because `a || b || ...` makes a very deep tree."""
    flows: Flows = {}
    handlers, stack = scope.visitor.handlers, [*nodes]
    stack.reverse()
    while stack:
        node = stack.pop()
        kind = type(node)
        if kind in CONSTANTS:
            continue
        if kind in handlers:
            flows |= handlers[kind](node, scope).mixed()
        else:
            stack += node.iter_expressions(True)
    return flows


def use(kind: UseKind, node: exp.Expr, scope: Scope) -> Value:
    """Reads an expression that decides which rows come out, or in what order."""
    before, scope.deciding = scope.deciding, True
    value = evaluate(node, scope)
    scope.deciding = before
    scope.script.use(kind, value)
    return value
