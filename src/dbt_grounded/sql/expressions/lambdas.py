"""Lambdas and comprehensions, whose parameters stand for the elements of an array."""

from collections.abc import Callable

from sqlglot import exp

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.expressions.evaluate import Arguments, evaluate, gather, use
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.parsing.calls import function_name
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.values import NOTHING, Value, computed, mix

_TRANSFORMS = words("transform list_transform array_transform list_apply array_apply apply arraymap zip_with")
"""These return an array of the lambda's results."""

_SUMMARIES = words(
    "exists forall any_match all_match none_match arrayexists arrayall arraysum arrayavg arraymin arraymax"
    " array_includes"
)
"""These combine the lambda's results into one value."""

_FILTERS = words(
    "filter list_filter array_filter arrayfilter arrayfirst arraylast array_sort arraysort arrayreversesort"
)
"""The lambda only picks or orders the elements of the first array."""

_TAKE_LAMBDAS = _TRANSFORMS | _FILTERS | words("reduce list_reduce array_reduce")


def _transformed(args: Arguments, scope: Scope) -> Value:
    if not (call := _with_lambda(args, scope)):
        return computed(gather(args, scope))
    return evaluate(*call[1:]).picked(is_list=True)


def _summarised(args: Arguments, scope: Scope) -> Value:
    return computed(_transformed(args, scope).mixed())


def _filtered(args: Arguments, scope: Scope) -> Value:
    if not (call := _with_lambda(args, scope)):
        return evaluate(args[0], scope).picked(is_list=True).plus(gather(args[1:], scope))
    use("filter", *call[1:])
    return call[0].picked(is_list=True)


def _count(args: Arguments, scope: Scope) -> Value:
    _filtered(args, scope)
    return NOTHING


def _reduced(args: Arguments, scope: Scope) -> Value:
    """`reduce(array, start, (sum, element) -> ...)`. DuckDB's has no start, so its elements come out."""
    if len(args) < 3 or type(args[2]) is not exp.Lambda or len(args[2].expressions) != 2:
        return computed(gather(args, scope))
    array, start, step, *finish = args
    so_far, element = (parameter.name.lower() for parameter in step.expressions)
    inner = scope.binding({so_far: NOTHING, element: evaluate(array, scope).picked()})
    return computed(gather([start, *finish], scope) | gather([step.this], inner))


def lambda_body(node: exp.Lambda, scope: Scope) -> Value:
    """The parameters carry nothing here, because the call passes on the arrays that they range over."""
    names = node.expressions
    is_path = _is_json_path(node, scope)
    values = {name.name.lower(): resolve([name], scope) if is_path else NOTHING for name in names}
    return computed(mix(values.values()) | gather([node.this], scope.binding(values)))


def _is_json_path(node: exp.Expr, scope: Scope) -> bool:
    """sqlglot parses every `a -> b` argument as a lambda, but a real lambda comes after an array."""
    call = node.parent
    if not scope.script.dialect.json_arrows or node.args.get("colon") or len(node.expressions) > 1:
        return False
    if not call or function_name(call) not in _TAKE_LAMBDAS:
        return True
    is_method = type(call.parent) is exp.Dot and call.arg_key == "expression"
    return not node.index and not is_method


def comprehension(node: exp.Comprehension, scope: Scope) -> Value:
    names = {node.expression.name.lower(): evaluate(node.args["iterator"], scope).picked()}
    if position := node.args.get("position"):
        names[position.name.lower()] = NOTHING
    inner = scope.binding(names)
    if condition := node.args.get("condition"):
        use("filter", condition, inner)
    return evaluate(node.this, inner).picked(is_list=True)


def _with_lambda(args: Arguments, scope: Scope) -> tuple[Value, exp.Expr, Scope] | None:
    """A higher-order call's first array, the lambda's body and the scope to read it in."""
    functions = [arg for arg in args if type(arg) is exp.Lambda and not _is_json_path(arg, scope)]
    if len(functions) != 1 or len(args) == 1:
        return None
    (function,) = functions
    elements = [evaluate(arg, scope).picked() for arg in args if arg is not function]
    # A further parameter is an index. ClickHouse, where the lambda comes first, spreads a tuple over them.
    spare = NOTHING
    if function is args[0] and len(function.expressions) > len(elements):
        spare = computed(mix(elements))
    names = [parameter.name.lower() for parameter in function.expressions]
    bound = dict.fromkeys(names, spare)
    if spare is NOTHING:
        bound.update(zip(names, elements, strict=False))
    return elements[0], function.this, scope.binding(bound)


FUNCTIONS: dict[str, Callable[[Arguments, Scope], Value]] = {
    **dict.fromkeys(_TRANSFORMS, _transformed),
    **dict.fromkeys(_SUMMARIES, _summarised),
    **dict.fromkeys(_FILTERS, _filtered),
    **dict.fromkeys(("reduce", "aggregate"), _reduced),
    "arraycount": _count,
}
