"""What an expression's value is made of. A node with no rule of its own passes on all its children."""

from collections.abc import Callable, Iterable
from typing import Any

from sqlglot import exp

from dbt_grounded.sql import functions, stars
from dbt_grounded.sql.calls import NAMED_CALLS, arguments, dotted_name, function_name, qualifier
from dbt_grounded.sql.columns import field, find, resolve
from dbt_grounded.sql.dialects import DATE_PARTS
from dbt_grounded.sql.scope import Scope
from dbt_grounded.sql.script import UseKind
from dbt_grounded.sql.values import NOTHING, Col, Flows, Rows, Value, computed, either, masked, mix

Arguments = list[exp.Expr]

_CONSTANTS = frozenset({exp.Literal, exp.Null, exp.Boolean, exp.DataType, exp.Var, exp.JSONPath})


def evaluate(node: exp.Expr, scope: Scope) -> Value:
    rule = _RULES.get(type(node))
    return rule(node, scope) if rule else computed(gather([node], scope))


def gather(nodes: Iterable[exp.Expr], scope: Scope) -> Flows:
    """All that these expressions are made of. Not recursive: `a || b || ...` is as deep as it is long."""
    flows: Flows = {}
    stack = list(nodes)
    stack.reverse()
    masking = scope.script.context.masking_functions
    while stack:
        node = stack.pop()
        kind = type(node)
        if kind in _CONSTANTS:
            continue
        if rule := _RULES.get(kind):
            flows.update(rule(node, scope).mixed())
        elif masking and function_name(node) in masking:
            flows.update(_call(node, scope).mixed())
        else:
            stack.extend(node.iter_expressions(reverse=True))
    return flows


def use(kind: UseKind, node: exp.Expr, scope: Scope) -> Value:
    """Reads an expression that decides which rows come out, or in what order."""
    before, scope.deciding = scope.deciding, True
    value = evaluate(node, scope)
    scope.deciding = before
    scope.script.use(kind, value)
    return value


def star_rows(node: exp.Expr, scope: Scope) -> Rows | None:
    """The columns that a star stands for, or None when this is no star."""
    return stars.expand(node, scope, evaluate)


def assign(name: str, value: Value, scope: Scope) -> None:
    """A session's variable outlives the script, so what is put in one is a result."""
    scope.script.variables[name.lower()] = value
    if value.mixed():
        scope.script.result(Rows([Col(name, value)]), f"the variable {name}")


def _column(node: exp.Column, scope: Scope) -> Value:
    name = node.this
    if type(name) is exp.Identifier:
        return resolve(node.parts if node.args.get("table") else [name], scope)
    if type(name) is exp.Star:
        return _star(node, scope)
    if isinstance(name, exp.Parameter | exp.Placeholder) and name.name.isdigit():
        return stars.at_position(int(name.name), qualifier(node), scope)
    # ClickHouse's `t.1`, or a call on a column.
    return computed(resolve(qualifier(node), scope).mixed() | gather([name], scope))


def _identifier(node: exp.Identifier, scope: Scope) -> Value:
    """sqlglot leaves a lambda's parameter as a bare identifier. Any other is just a word."""
    return (scope.bound or {}).get(node.name.lower(), NOTHING)


def _star(node: exp.Expr, scope: Scope) -> Value:
    rows = star_rows(node, scope)
    return rows.as_struct() if rows else NOTHING


def _columns(node: exp.Columns, scope: Scope) -> Value:
    if scope.expanding and not node.args.get("unpack"):
        return scope.expanding
    rows = stars.chosen(node, scope, evaluate)
    if not node.args.get("unpack") and rows.rest is None and not scope.deciding:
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
        return _element([left, right], scope)
    name, args, prefix = function_name(right), arguments(right), dotted_name(left)
    if prefix is None or type(left) is exp.Column:
        return _apply(name, [left, *args], scope)
    if scope.script.dialect.methods and find(prefix, scope) is not None:
        return _apply(name, [left if prefix[1:] else exp.Column(this=left.copy()), *args], scope)
    full_name = ".".join([*(part.name.lower() for part in prefix), name])
    masks = scope.script.context.masking_functions
    if mask := next((m for m in sorted(masks) if f".{full_name}".endswith(f".{m}")), None):
        return computed(masked(gather(args, scope), mask))
    # A function in a user's schema is not the built-in one, whatever its name.
    built_in = prefix[-1].name.lower() in ("safe", "pg_catalog")
    return _apply(name, args, scope) if built_in else computed(gather(args, scope))


def _call(node: exp.Expr, scope: Scope) -> Value:
    return _apply(function_name(node), arguments(node), scope)


def _apply(name: str, args: Arguments, scope: Scope) -> Value:
    script = scope.script
    if not args:
        return NOTHING
    if name in script.context.masking_functions:
        return computed(masked(gather(args, scope), name))
    at = script.dialect.date_part_at.get(name)
    if at is not None and at < len(args) and _is_date_part(args[at], name, len(args), scope):
        args = args[:at] + args[at + 1 :]
    rule = _FUNCTIONS.get(name)
    return rule(args, scope) if rule else computed(gather(args, scope))


def _is_date_part(node: exp.Expr, function: str, count: int, scope: Scope) -> bool:
    if function_name(node) == "week":
        return scope.script.dialect.grammar == "bigquery"
    if count < 3 and ("add" in function or "diff" in function):
        return False
    return type(node) is exp.Column and not node.table and node.name.lower() in DATE_PARTS


def _counted(args: Arguments, scope: Scope) -> Value:
    flows = gather([arg for arg in args if type(arg) is not exp.Star], scope)
    return computed(flows) if scope.deciding else NOTHING


def _picked(args: Arguments, scope: Scope) -> Value:
    return either([evaluate(arg, scope) for arg in args]).picked()


def _listed(args: Arguments, scope: Scope) -> Value:
    return either([evaluate(arg, scope) for arg in args]).picked(is_list=True)


def _branches(conditions: Arguments, results: Arguments, scope: Scope) -> Value:
    flows = gather(conditions, scope)
    value = _picked(results, scope)
    return value.plus(flows) if value.fields else computed(flows | value.flows)


def _case(node: exp.Case, scope: Scope) -> Value:
    whens = node.args["ifs"]
    conditions = [node.this, *(when.this for when in whens)]
    results = [*(when.args.get("true") for when in whens), node.args.get("default")]
    return _branches([c for c in conditions if c], [r for r in results if r], scope)


def _if(args: Arguments, scope: Scope) -> Value:
    return _branches(args[:1], args[1:], scope)


def _nvl2(args: Arguments, scope: Scope) -> Value:
    return either([_counted(args[:1], scope), _picked(args[1:], scope)])


def _is(node: exp.Expr, scope: Scope) -> Value:
    sides = [node.this, node.expression]
    return _counted(sides, scope) if exp.Null in map(type, sides) else computed(gather(sides, scope))


def _by_another(args: Arguments, scope: Scope) -> Value:
    for key in args[1:]:
        use("order", key, scope)
    return _picked(args[:1], scope)


def _conditional_aggregate(args: Arguments, scope: Scope) -> Value:
    use("filter", args[-1], scope)
    by_another = args[0].parent and function_name(args[0].parent).startswith("arg")
    return (_by_another if by_another else _picked)(args[:-1], scope)


def _struct(args: Arguments, scope: Scope) -> Value:
    columns: list[Col] = []
    keys: Flows = {}
    rest: Flows | None = None
    for arg in args:
        if rows := star_rows(arg, scope):
            columns += rows.columns
            rest = rest if rows.rest is None else (rest or {}) | rows.rest
        elif isinstance(arg, exp.PropertyEQ | exp.Kwarg):
            if not isinstance(arg.this, exp.Identifier | exp.Literal | exp.Var):
                keys |= gather([arg.this], scope)
                rest = rest or {}
            columns.append(Col(arg.this.name, evaluate(arg.expression, scope)))
        else:
            named = isinstance(arg, exp.Alias | exp.Column | exp.Dot) and arg.output_name
            columns.append(Col(named or f"col{len(columns) + 1}", evaluate(arg, scope), guessed=not named))
    if any(column.guessed for column in columns):
        rest = rest or {}
    return Rows(columns, rest).as_struct().plus(keys)


def _keyed_struct(args: Arguments, scope: Scope) -> Value:
    keys, values = args[::2], args[1::2]
    if len(keys) != len(values) or not all(key.is_string for key in keys):
        return evaluate(args[0], scope) if len(args) == 1 else computed(gather(args, scope))
    return Rows([Col(k.name, evaluate(v, scope)) for k, v in zip(keys, values, strict=True)]).as_struct()


def _updated_struct(args: Arguments, scope: Scope) -> Value:
    old, new = evaluate(args[0], scope).members(), _struct(args[1:], scope).members()
    fields = {column.name.lower(): column for column in (*old.columns, *new.columns)}
    return old.having(list(fields.values())).as_struct()


def _element(args: Arguments, scope: Scope) -> Value:
    """`a[b]`: a struct's field, an array's element or a map's value."""
    value, keys = evaluate(args[0], scope), args[1:]
    if len(keys) == 1 and keys[0].is_string and (member := value.member(keys[0].name)):
        return member
    return value.picked(is_list=any(type(key) is exp.Slice for key in keys)).plus(gather(keys, scope))


def _json_path(node: exp.Expr, scope: Scope) -> Value:
    path = node.expression
    if type(path) is not exp.JSONPath:
        return computed(gather(node.iter_expressions(), scope))
    value = evaluate(node.this, scope)
    for step in path.expressions:
        if type(step) is exp.JSONPathKey and isinstance(step.this, str):
            value = value.member(step.this) or computed(value.mixed())
        elif type(step) not in (exp.JSONPathRoot, exp.JSONPathSubscript):
            value = computed(value.mixed())
    # A subscript may be an expression: `a:b[i]`.
    return value.picked().plus(gather([*path.expressions, *node.expressions], scope))


def _cast(node: exp.Cast, scope: Scope) -> Value:
    value, to = evaluate(node.this, scope), node.args["to"]
    if default := node.args.get("default"):
        value = either([value, evaluate(default, scope)])
    return _retyped(value, to) if value.fields or to.expressions else value


def _retyped(value: Value, to: exp.Expr) -> Value:
    inner = to.expressions
    if inner and all(type(member) is exp.ColumnDef for member in inner):
        old = value.members()
        if len(old.columns) != len(inner):
            return Rows([Col(member.name, computed(value.mixed())) for member in inner]).as_struct()
        # By position in most engines, by name in DuckDB.
        columns = []
        for member, column in zip(inner, old.columns, strict=True):
            sources = {c.value: None for c in (column, *(old.named(member.name.lower()) or ()))}
            columns.append(Col(member.name, _retyped(either(list(sources)), member.args.get("kind") or to)))
        return Rows(columns).as_struct()
    if not value.fields:
        return value
    if len(inner) == 1 and type(inner[0]) is exp.DataType:
        return _retyped(value, inner[0]).picked(is_list=True)
    if isinstance(to, exp.DataType) and to.is_type("json", "jsonb", "variant", "object", "super", "array"):
        return Value(value.flows, Rows(value.fields.columns, value.fields.rest or {}), size=value.size)
    return computed(value.mixed())


def _with_lambda(args: Arguments, scope: Scope) -> tuple[Value, exp.Expr, Scope] | None:
    """A higher-order call's array, the lambda's body and the scope to read it in."""
    if len(args) != 2 or exp.Lambda not in map(type, args):
        return None
    array, function = args if type(args[1]) is exp.Lambda else reversed(args)
    value = evaluate(array, scope)
    element, *index = (parameter.name.lower() for parameter in function.expressions)
    return value, function.this, scope.binding({element: value.picked(), **dict.fromkeys(index, NOTHING)})


def _transform(args: Arguments, scope: Scope) -> Value:
    if not (call := _with_lambda(args, scope)):
        return computed(gather(args, scope))
    return evaluate(*call[1:]).picked(is_list=True)


def _filter(args: Arguments, scope: Scope) -> Value:
    if not (call := _with_lambda(args, scope)):
        return computed(gather(args, scope))
    use("filter", *call[1:])
    return call[0].picked(is_list=True)


def _lambda(node: exp.Lambda, scope: Scope) -> Value:
    """Its parameters carry nothing here: the call passes on the arrays that they range over."""
    names = node.expressions
    is_path = (
        scope.script.dialect.json_arrows
        and not node.args.get("colon")
        and not (node.parent and function_name(node.parent) in _TAKE_LAMBDAS)
    )
    values = {name.name.lower(): resolve([name], scope) if is_path else NOTHING for name in names}
    return computed(mix(values.values()) | gather([node.this], scope.binding(values)))


def _comprehension(node: exp.Comprehension, scope: Scope) -> Value:
    names = {node.expression.name.lower(): evaluate(node.args["iterator"], scope).picked()}
    if position := node.args.get("position"):
        names[position.name.lower()] = NOTHING
    inner = scope.binding(names)
    if condition := node.args.get("condition"):
        use("filter", condition, inner)
    return evaluate(node.this, inner)


def _window(node: exp.Window, scope: Scope) -> Value:
    for key in node.args.get("partition_by") or ():
        use("group", key, scope)
    for part in ("order", "spec"):
        if clause := node.args.get(part):
            use("order", clause, scope)
    return evaluate(node.this, scope)


def _deciding(kind: UseKind) -> Callable[[exp.Expr, Scope], Value]:
    """The rule for a clause inside a call, such as ORDER BY, that has the call's argument as `this`."""

    def rule(node: exp.Expr, scope: Scope) -> Value:
        for child in node.iter_expressions():
            if child is not node.this:
                use(kind, child, scope)
        return evaluate(node.this, scope) if node.this else NOTHING

    return rule


def _within_group(node: exp.WithinGroup, scope: Scope) -> Value:
    if function_name(node.this) in functions.ORDERED_LISTS:
        return _deciding("order")(node, scope)
    return computed(gather([node.this, *node.expression.expressions], scope))


def _subquery(node: exp.Expr, scope: Scope) -> Value:
    rows = scope.script.rows_of(node, scope, False)
    if len(rows.columns) == 1 and rows.rest is None and not rows.is_value:
        return rows.columns[0].value
    return rows.as_struct()


def _exists(node: exp.Exists, scope: Scope) -> Value:
    if not isinstance(node.this, exp.Query):
        return computed(gather(node.iter_expressions(), scope))
    scope.script.rows_of(node.this, scope, False)
    return NOTHING


def _parameter(node: exp.Expr, scope: Scope) -> Value:
    if node.name.isdigit() and scope.script.dialect.grammar == "snowflake":
        return stars.at_position(int(node.name), [], scope)
    return scope.script.variables.get(node.name.lower(), NOTHING)


def _named_argument(node: exp.PropertyEQ, scope: Scope) -> Value:
    value = evaluate(node.expression, scope)
    if type(node.this) is exp.Parameter:
        assign(node.this.name, value, scope)
    return value.plus(gather([node.this], scope))


def _named_by_text(args: Arguments, scope: Scope) -> Value:
    """`IDENTIFIER('email')`."""
    if args[0].is_string:
        return resolve(stars.spelled_out(args[0], scope.script), scope)
    scope.script.gap("IDENTIFIER(...) names a column that is only known when the query runs")
    return computed(scope.star().mixed())


def _variable(args: Arguments, scope: Scope) -> Value:
    return scope.script.variables.get(args[0].name.lower(), NOTHING).plus(gather(args, scope))


def _inner(node: exp.Expr, scope: Scope) -> Value:
    return evaluate(node.this, scope)


def _over_children(rule: Callable[[Arguments, Scope], Value]) -> Callable[[exp.Expr, Scope], Value]:
    return lambda node, scope: rule(list(node.iter_expressions()), scope)


_TAKE_LAMBDAS = functions.TRANSFORMS | functions.FILTERS | functions.REDUCERS

_FUNCTIONS: dict[str, Callable[[Arguments, Scope], Value]] = {
    **dict.fromkeys(functions.COUNTING, _counted),
    **dict.fromkeys(functions.PICKING, _picked),
    **dict.fromkeys(functions.LISTING, _listed),
    **dict.fromkeys(functions.BY_ANOTHER, _by_another),
    **dict.fromkeys(functions.CONDITIONAL_AGGREGATES, _conditional_aggregate),
    **dict.fromkeys(functions.BRANCHING, _if),
    **dict.fromkeys(functions.STRUCTS, _struct),
    **dict.fromkeys(functions.KEYED_STRUCTS, _keyed_struct),
    **dict.fromkeys(functions.STRUCT_UPDATES, _updated_struct),
    **dict.fromkeys(functions.ELEMENTS, _element),
    **dict.fromkeys(functions.TRANSFORMS, _transform),
    **dict.fromkeys(functions.FILTERS, _filter),
    "isnull": lambda args, scope: (_picked if args[1:] else _counted)(args, scope),
    "nvl2": _nvl2,
    "identifier": _named_by_text,
    "getvariable": _variable,
}

_RULES: dict[type[exp.Expr], Callable[[Any, Scope], Value]] = {
    **dict.fromkeys((*NAMED_CALLS, exp.ArgMax, exp.ArgMin, exp.Max, exp.Min, exp.AnyValue), _call),
    **dict.fromkeys((exp.Alias, exp.Paren, exp.IgnoreNulls, exp.RespectNulls, exp.SafeFunc), _inner),
    **dict.fromkeys((exp.Select, exp.Subquery, exp.Union, exp.Except, exp.Intersect, exp.Table), _subquery),
    **dict.fromkeys((exp.Cast, exp.TryCast, exp.JSONCast), _cast),
    **dict.fromkeys((exp.Is, exp.NullSafeEQ, exp.NullSafeNEQ), _is),
    **dict.fromkeys((exp.JSONExtract, exp.JSONExtractScalar), _json_path),
    **dict.fromkeys((exp.Order, exp.Limit, exp.HavingMax), _deciding("order")),
    **dict.fromkeys((exp.Distinct, exp.Explode, exp.Unnest), _over_children(_picked)),
    **dict.fromkeys((exp.Array, exp.List), _over_children(_listed)),
    **dict.fromkeys((exp.Struct, exp.Tuple), _over_children(_struct)),
    **dict.fromkeys((exp.Count, exp.ApproxDistinct), _over_children(_counted)),
    exp.Column: _column,
    exp.Identifier: _identifier,
    exp.Star: _star,
    exp.Columns: _columns,
    exp.Dot: _dot,
    exp.Bracket: lambda node, scope: _element([node.this, *node.expressions], scope),
    exp.Case: _case,
    exp.If: _over_children(_if),
    exp.Lambda: _lambda,
    exp.Comprehension: _comprehension,
    exp.Window: _window,
    exp.Filter: _deciding("filter"),
    exp.WithinGroup: _within_group,
    exp.Exists: _exists,
    exp.Parameter: _parameter,
    exp.PropertyEQ: _named_argument,
    exp.Kwarg: lambda node, scope: evaluate(node.expression, scope),
    exp.PositionalColumn: lambda node, scope: stars.at_position(int(node.name), [], scope),
    exp.DynamicIdentifier: _over_children(_named_by_text),
    exp.ToMap: lambda node, scope: computed(gather([node.this], scope)),
    exp.Collate: _inner,
    exp.NextValueFor: lambda node, scope: NOTHING,
}
