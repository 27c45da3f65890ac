"""Structs, arrays and JSON, followed field by field."""

from sqlglot import exp

from dbt_grounded.sql import stars
from dbt_grounded.sql.columns import plain_column, resolve
from dbt_grounded.sql.expressions import Arguments, evaluate, gather
from dbt_grounded.sql.scope import Scope
from dbt_grounded.sql.values import Col, Flows, Rows, Value, computed, either


def struct(args: Arguments, scope: Scope) -> Value:
    columns: list[Col] = []
    keys: Flows = {}
    rest: Flows | None = None
    for arg in args:
        if rows := stars.expand(arg, scope):
            columns += rows.columns
            rest = rest if rows.rest is None else (rest or {}) | rows.rest
        elif isinstance(arg, exp.PropertyEQ | exp.Kwarg):
            if _is_column_key(arg):
                keys |= resolve([arg.this], scope).mixed()
            elif not isinstance(arg.this, exp.Identifier | exp.Literal | exp.Var):
                keys |= gather([arg.this], scope)
                rest = rest or {}
            columns.append(Col(arg.this.name, evaluate(arg.expression, scope), arg.this.name))
        elif scope.script.dialect.unnamed == "function":  # Postgres numbers a row's fields.
            columns.append(Col(f"f{len(columns) + 1}", evaluate(arg, scope)))
        else:
            named = isinstance(arg, exp.Alias | exp.Column | exp.Dot) and arg.output_name
            columns.append(Col(named or f"col{len(columns) + 1}", evaluate(arg, scope), guessed=not named))
    if any(column.guessed for column in columns):
        rest = rest or {}
    return Rows(columns, rest).as_struct().plus(keys)


def _is_column_key(entry: exp.Expr) -> bool:
    """In `MAP {email: 1}`, some versions of sqlglot leave the column as a bare name."""
    in_map = entry.parent and type(entry.parent.parent) is exp.ToMap
    return bool(in_map and type(entry.this) is exp.Identifier and entry.this.meta)


def keyed_struct(args: Arguments, scope: Scope) -> Value:
    keys, values = args[::2], args[1::2]
    if len(keys) != len(values) or not all(key.is_string for key in keys):
        return evaluate(args[0], scope) if len(args) == 1 else computed(gather(args, scope))
    return Rows(
        [Col(k.name, evaluate(v, scope), k.name) for k, v in zip(keys, values, strict=True)]
    ).as_struct()


def updated_struct(args: Arguments, scope: Scope) -> Value:
    old, new = evaluate(args[0], scope).members(), struct(args[1:], scope).members()
    fields = {column.name.lower(): column for column in (*old.columns, *new.columns)}
    return old.having(list(fields.values())).as_struct()


def element(args: Arguments, scope: Scope) -> Value:
    """`a[b]`: a struct's field, an array's element or a map's value."""
    value, keys = evaluate(args[0], scope), args[1:]
    if len(keys) == 1 and keys[0].is_string:
        return value.member(keys[0].name) or value.picked()
    flows = gather(keys, scope)
    # An object's members can be picked by a key that only the data knows.
    if flows and not (value.is_list or value.source):
        return computed(value.mixed() | flows)
    return value.picked(is_list=any(type(key) is exp.Slice for key in keys)).plus(flows)


def document(args: Arguments, scope: Scope) -> Value:
    """A row or a struct as JSON."""
    return loosened(evaluate(args[0], scope).picked()).plus(gather(args[1:], scope))


def keyed_document(args: Arguments, scope: Scope) -> Value:
    return loosened(keyed_struct(args, scope))


def without_keys(args: Arguments, scope: Scope) -> Value:
    value, keys = evaluate(args[0], scope), args[1:]
    if not value.fields or value.is_list or not all(key.is_string for key in keys):
        return computed(value.mixed() | gather(keys, scope))
    # Snowflake's keys are case-sensitive, and a column's key is its name in upper case.
    dropped, members = {key.name for key in keys}, value.members()
    kept = [c for c in members.columns if (c.spelling or c.name.upper()) not in dropped]
    return members.having(kept).as_struct()


def loosened(value: Value) -> Value:
    """The same fields, where asking for another is no mistake."""
    if not value.fields:
        return value
    return Value(
        value.flows, Rows(value.fields.columns, value.fields.rest or {}), None, value.is_list, value.size
    )


def json_path(node: exp.Expr, scope: Scope) -> Value:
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


def cast(node: exp.Cast, scope: Scope) -> Value:
    args = node.args
    inner, to = args["this"], args["to"]
    value = (type(inner) is exp.Column and plain_column(inner, scope)) or evaluate(inner, scope)
    if default := args.get("default"):
        value = either([value, evaluate(default, scope)])
    return _retyped(value, to) if value.fields or to.args.get("nested") else value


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
        return loosened(value)
    return computed(value.mixed())


def numbered_field(value: Value, position: exp.Expr, scope: Scope) -> Value:
    """ClickHouse's `t.1`."""
    fields = value.members()
    if position.is_int and fields.rest is None and 0 < int(position.name) <= len(fields.columns):
        return fields.columns[int(position.name) - 1].value
    return computed(value.mixed() | gather([position], scope))
