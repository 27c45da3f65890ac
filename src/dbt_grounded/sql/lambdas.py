"""Lambdas and comprehensions, whose parameters stand for the elements of an array."""

from sqlglot import exp

from dbt_grounded.sql.calls import function_name
from dbt_grounded.sql.columns import resolve
from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.expressions import Arguments, evaluate, gather, use
from dbt_grounded.sql.scope import Scope
from dbt_grounded.sql.values import NOTHING, Value, computed, mix

TRANSFORMS = words("transform list_transform array_transform list_apply array_apply apply arraymap")


FILTERS = words("filter list_filter array_filter arrayfilter")


REDUCERS = words("reduce list_reduce array_reduce columns")


_TAKE_LAMBDAS = TRANSFORMS | FILTERS | REDUCERS


def transform(args: Arguments, scope: Scope) -> Value:
    if not (call := _with_lambda(args, scope)):
        return computed(gather(args, scope))
    return evaluate(*call[1:]).picked(is_list=True)


def filtered(args: Arguments, scope: Scope) -> Value:
    if not (call := _with_lambda(args, scope)):
        return computed(gather(args, scope))
    use("filter", *call[1:])
    return call[0].picked(is_list=True)


def lambda_body(node: exp.Lambda, scope: Scope) -> Value:
    """Its parameters carry nothing here: the call passes on the arrays that they range over."""
    names = node.expressions
    is_path = (
        scope.script.dialect.json_arrows
        and not node.args.get("colon")
        and not (node.parent and function_name(node.parent) in _TAKE_LAMBDAS)
    )
    values = {name.name.lower(): resolve([name], scope) if is_path else NOTHING for name in names}
    return computed(mix(values.values()) | gather([node.this], scope.binding(values)))


def comprehension(node: exp.Comprehension, scope: Scope) -> Value:
    names = {node.expression.name.lower(): evaluate(node.args["iterator"], scope).picked()}
    if position := node.args.get("position"):
        names[position.name.lower()] = NOTHING
    inner = scope.binding(names)
    if condition := node.args.get("condition"):
        use("filter", condition, inner)
    return evaluate(node.this, inner)


def _with_lambda(args: Arguments, scope: Scope) -> tuple[Value, exp.Expr, Scope] | None:
    """A higher-order call's array, the lambda's body and the scope to read it in."""
    if len(args) != 2 or exp.Lambda not in map(type, args):
        return None
    array, function = args if type(args[1]) is exp.Lambda else reversed(args)
    value = evaluate(array, scope)
    element, *index = (parameter.name.lower() for parameter in function.expressions)
    return value, function.this, scope.binding({element: value.picked(), **dict.fromkeys(index, NOTHING)})
