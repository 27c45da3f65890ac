"""Handlers for the kinds of expression that do not simply pass on all their children."""

from collections.abc import Callable
from functools import cache

from sqlglot import exp

from dbt_grounded.sql.expressions import stars
from dbt_grounded.sql.expressions.evaluate import CONSTANTS, Arguments, evaluate, gather, use
from dbt_grounded.sql.expressions.functions import (
    ORDERED_LISTS,
    apply,
    branches,
    combined,
    compared,
    conditional,
    counted,
    listed,
    named_by_text,
    own_function,
    picked,
    user_function,
)
from dbt_grounded.sql.expressions.lambdas import comprehension, lambda_body
from dbt_grounded.sql.expressions.objects import json_object, json_path, minus
from dbt_grounded.sql.expressions.structs import cast, element, numbered_field, struct
from dbt_grounded.sql.names.columns import field, find, plain_column, resolve, sources_named
from dbt_grounded.sql.names.tables import read_by_function, table_source
from dbt_grounded.sql.parsing.calls import NAMED_CALLS, arguments, dotted_name, function_name, qualifier
from dbt_grounded.sql.state.scope import Handlers, Scope
from dbt_grounded.sql.state.script import UseKind
from dbt_grounded.sql.state.values import NOTHING, Value, computed, masked

_LABELLED = (exp.PropertyEQ, exp.Window, exp.ColumnDef, exp.XMLElement)
_XML_METHODS = ("value", "query", "exist", "nodes")
_BUILT_IN_SCHEMAS = ("safe", "pg_catalog", "system")


@cache
def handlers_for(masking_functions: frozenset[str]) -> Handlers:
    """Adds handlers for masking functions that sqlglot parses into a node of their own, like SUBSTRING."""
    own = [exp.FUNCTION_BY_NAME.get(name.upper()) for name in masking_functions]
    return dict.fromkeys(filter(None, own), _call) | _HANDLERS


def _column(node: exp.Column, scope: Scope) -> Value:
    if found := plain_column(node, scope):
        return found.value
    name = node.this
    if type(name) is exp.Identifier:
        return resolve([*qualifier(node), name], scope)
    if type(name) is exp.Star:
        return _star(node, scope)
    if isinstance(name, exp.Parameter | exp.Placeholder) and name.name.isdigit():
        return stars.at_position(int(name.name), qualifier(node), scope).value
    return numbered_field(resolve(qualifier(node), scope), name, scope)


def _identifier(node: exp.Identifier, scope: Scope) -> Value:
    """sqlglot leaves lambda parameters, and columns to the left of a method call, as bare identifiers."""
    if scope.bound and (value := scope.bound.get(node.name.lower())):
        return value
    is_label = node.arg_key == "alias" or (node.arg_key == "this" and type(node.parent) in _LABELLED)
    child: exp.Expr = node
    while not is_label and child.parent:
        if type(child.parent) is exp.Dot and child.arg_key == "this" and function_name(child.parent):
            return resolve([node], scope)
        child = child.parent
    return NOTHING


def _star(node: exp.Expr, scope: Scope) -> Value:
    is_spread = type(node.parent) is exp.Mul  # Snowflake's `** array`
    rows = None if is_spread else stars.expand(node, scope)
    return rows.as_struct() if rows else NOTHING


def _columns(node: exp.Columns, scope: Scope) -> Value:
    unpacked = node.args.get("unpack") or (node.parent and function_name(node.parent) == "unpack")
    if scope.expanding and not unpacked:
        return scope.expanding
    rows = stars.chosen(node, scope)
    if not unpacked and rows.rest is None and not scope.deciding:
        scope.expansion = rows.columns
    return computed(rows.mixed())


def _dot(node: exp.Dot, scope: Scope) -> Value:
    left, right = node.this, node.expression
    if parts := dotted_name(node):
        return resolve(parts, scope)
    if isinstance(right, exp.Star):
        return _star(node, scope)
    if isinstance(right, exp.Identifier):
        return field(evaluate(left, scope), right, scope.script)
    if not isinstance(right, exp.Func):
        return numbered_field(evaluate(left, scope), right, scope)
    return _qualified_call(left, right, scope).plus(read_by_function(node, scope.script))


def _qualified_call(left: exp.Expr, right: exp.Expr, scope: Scope) -> Value:
    name, args, prefix = function_name(right), arguments(right), dotted_name(left)
    if prefix is None or _is_receiver(prefix, right, scope):
        return apply(name, [left, *args], scope)
    if name in scope.script.functions:
        return own_function(name, args, scope)
    full_name = ".".join(["", *(part.name.lower() for part in prefix), name])
    for mask in sorted(scope.script.context.masking_functions):
        if full_name.endswith(f".{mask}"):
            return computed(masked(gather(args, scope), mask))
    if full_name in (".hll_count.extract", ".hll_count.merge"):
        return counted(args, scope)
    # A function in a user's schema is not the built-in one, whatever its name.
    built_in = prefix[-1].name.lower() in _BUILT_IN_SCHEMAS
    return apply(name, args, scope) if built_in else user_function(args, scope)


def _is_receiver(prefix: list[exp.Expr], call: exp.Expr, scope: Scope) -> bool:
    """Whether the `a` of `a.f()` is a column (perhaps misspelt) and not a schema."""
    script = scope.script
    if not script.dialect.methods:
        return False
    if find(prefix, scope) or (len(prefix) > 1 and sources_named(prefix[:1], scope)):
        return True
    schemas = (*_BUILT_IN_SCHEMAS, "main", script.schema.lower(), script.database.lower())
    is_schema = prefix[-1].name.lower() in schemas
    is_built_in = function_name(call).upper() in exp.FUNCTION_BY_NAME
    if not script.dialect.dotted_fields:  # T-SQL
        return function_name(call) in _XML_METHODS
    return not is_schema and is_built_in and not call.find(exp.Column)


def _identifier_call(node: exp.Expr, scope: Scope) -> Value:
    """`IDENTIFIER('name')` is a column, or a function where arguments follow."""
    read = read_by_function(node, scope.script)
    if read or node.expressions:
        return user_function(node.expressions, scope).plus(read)
    return named_by_text([node.this], scope)


def _in(node: exp.In, scope: Scope) -> Value:
    """ClickHouse's `a IN name` may name a table."""
    name = node.args.get("field")
    parts = name and scope.script.dialect.has("in a table") and dotted_name(name)
    if parts and not find(parts, scope):
        return computed(gather([node.this], scope) | scope.expand(table_source(parts, scope)).mixed())
    return computed(gather(node.iter_expressions(), scope))


def _extract(node: exp.Extract, scope: Scope) -> Value:
    is_week_day = function_name(node.this) == "week"
    return computed(gather([node.expression] if is_week_day else node.iter_expressions(), scope))


def _table(node: exp.Table, scope: Scope) -> Value:
    """A table passed to a function. BigQuery's `MODEL m` is parsed the same way but is not a table."""
    start = node.parts[0].meta.get("start") or 0
    is_model = scope.script.sql[max(0, start - 20) : start].rstrip("` \t\r\n").lower().endswith("model")
    return NOTHING if is_model else _subquery(node, scope)


def _call(node: exp.Expr, scope: Scope) -> Value:
    value = apply(function_name(node), arguments(node), scope)
    return (
        value.plus(read_by_function(node, scope.script)) if scope.script.context.reading_functions else value
    )


def _case(node: exp.Case, scope: Scope) -> Value:
    whens = node.args["ifs"]
    conditions = [node.this, *(when.this for when in whens)]
    results = [*(when.args.get("true") for when in whens), node.args.get("default")]
    return branches([c for c in conditions if c], [r for r in results if r], scope)


def _window(node: exp.Window, scope: Scope) -> Value:
    for key in node.args.get("partition_by") or ():
        use("group", key, scope)
    for part in ("order", "spec"):
        if clause := node.args.get(part):
            use("order", clause, scope)
    return evaluate(node.this, scope)


def _deciding(kind: UseKind) -> Callable[[exp.Expr, Scope], Value]:
    """The handler for a clause inside a call, such as ORDER BY, that has the call's argument as `this`."""

    def handler(node: exp.Expr, scope: Scope) -> Value:
        for child in node.iter_expressions():
            if child is not node.this:
                use(kind, child, scope)
        return evaluate(node.this, scope) if node.this else NOTHING

    return handler


def _within_group(node: exp.WithinGroup, scope: Scope) -> Value:
    if function_name(node.this) in ORDERED_LISTS:
        return _deciding("order")(node, scope)
    return computed(gather([node.this, *node.expression.expressions], scope))


def _subquery(node: exp.Expr, scope: Scope) -> Value:
    rows = scope.rows_of(node, named=False)
    if len(rows.columns) == 1 and rows.rest is None and not rows.is_value:
        return rows.columns[0].value
    return rows.as_struct()


def _exists(node: exp.Exists, scope: Scope) -> Value:
    if not isinstance(node.this, exp.Query):
        return computed(gather(node.iter_expressions(), scope))
    scope.rows_of(node.this, named=False)
    return NOTHING


def _parameter(node: exp.Expr, scope: Scope) -> Value:
    if node.name.isdigit() and scope.script.dialect.has("numbered columns"):
        return stars.at_position(int(node.name), [], scope).value
    return scope.script.variable(node.name) or NOTHING


def _named_argument(node: exp.PropertyEQ, scope: Scope) -> Value:
    value = evaluate(node.expression, scope)
    if type(node.this) is exp.Parameter:
        scope.script.assign(node.this.name, value)
    return value.plus(gather([node.this], scope))


def _inner(node: exp.Expr, scope: Scope) -> Value:
    return evaluate(node.this, scope)


def _over_children(handler: Callable[[Arguments, Scope], Value]) -> Callable[[exp.Expr, Scope], Value]:
    return lambda node, scope: handler([*node.iter_expressions()], scope)


_HANDLERS: Handlers = {
    **dict.fromkeys((*CONSTANTS, exp.NextValueFor), lambda node, scope: NOTHING),
    **dict.fromkeys(
        (
            *NAMED_CALLS,
            exp.ArgMax,
            exp.ArgMin,
            exp.Max,
            exp.Min,
            exp.Sum,
            exp.Avg,
            exp.AnyValue,
            exp.Transform,
        ),
        _call,
    ),
    **dict.fromkeys((exp.CombinedAggFunc, exp.CombinedParameterizedAgg), combined),
    **dict.fromkeys((exp.Alias, exp.Paren, exp.IgnoreNulls, exp.RespectNulls, exp.SafeFunc), _inner),
    **dict.fromkeys((exp.Kwarg, exp.ScopeResolution), lambda node, scope: evaluate(node.expression, scope)),
    **dict.fromkeys((exp.Select, exp.Subquery, exp.Union, exp.Except, exp.Intersect), _subquery),
    **dict.fromkeys((exp.Cast, exp.TryCast, exp.JSONCast), cast),
    **dict.fromkeys((exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ), _over_children(compared)),
    **dict.fromkeys((exp.JSONExtract, exp.JSONExtractScalar), json_path),
    **dict.fromkeys((exp.Order, exp.Limit, exp.HavingMax), _deciding("order")),
    **dict.fromkeys((exp.Distinct, exp.Explode, exp.Unnest), _over_children(picked)),
    **dict.fromkeys((exp.Array, exp.List, exp.ArrayAgg), _over_children(listed)),
    **dict.fromkeys((exp.Struct, exp.Tuple), _over_children(struct)),
    **dict.fromkeys((exp.Count, exp.ApproxDistinct), _over_children(counted)),
    exp.Column: _column,
    exp.Identifier: _identifier,
    exp.Star: _star,
    exp.Columns: _columns,
    exp.Dot: _dot,
    exp.Bracket: lambda node, scope: element([node.this, *node.expressions], scope),
    exp.Case: _case,
    exp.If: _over_children(conditional),
    exp.Lambda: lambda_body,
    exp.Comprehension: comprehension,
    exp.Window: _window,
    exp.Filter: _deciding("filter"),
    exp.WithinGroup: _within_group,
    exp.Exists: _exists,
    exp.Parameter: _parameter,
    exp.Placeholder: lambda node, scope: scope.script.variable(node.name) or NOTHING,
    exp.PropertyEQ: _named_argument,
    exp.PositionalColumn: lambda node, scope: stars.at_position(int(node.name), [], scope).value,
    exp.DynamicIdentifier: _identifier_call,
    exp.ToMap: lambda node, scope: evaluate(node.this, scope).with_open_fields(),
    exp.Map: _call,
    exp.JSONObject: json_object,
    exp.Sub: minus,
    exp.Collate: _inner,
    exp.In: _in,
    exp.Extract: _extract,
    exp.Table: _table,
}
