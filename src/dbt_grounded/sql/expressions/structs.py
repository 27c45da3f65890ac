"""Structs, arrays and JSON, followed field by field."""

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.sql.expressions import stars
from dbt_grounded.sql.expressions.evaluate import Arguments, evaluate, gather
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.values import Flows, NamedValue, Rows, Value, computed, either


def struct(args: Arguments, scope: Scope) -> Value:
    columns: list[NamedValue] = []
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
            columns.append(NamedValue(arg.this.name, evaluate(arg.expression, scope), arg.this.name))
        elif scope.script.dialect.unnamed == "function":  # Postgres numbers a row's fields.
            columns.append(NamedValue(f"f{len(columns) + 1}", evaluate(arg, scope)))
        else:
            named = isinstance(arg, exp.Alias | exp.Column | exp.Dot) and arg.output_name
            columns.append(
                NamedValue(named or f"col{len(columns) + 1}", evaluate(arg, scope), guessed=not named)
            )
    if any(column.guessed for column in columns):
        rest = rest or {}
    return with_keys(Rows(columns, rest), keys)


def with_keys(fields: Rows, keys: Flows) -> Value:
    """An object whose keys are made of these flows."""
    value = fields.as_struct()
    return replace(value, flows=keys) if value.is_object else value.plus(keys)


def _is_column_key(entry: exp.Expr) -> bool:
    """In `MAP {email: 1}`, some versions of sqlglot leave the column as a bare name."""
    in_map = entry.parent and type(entry.parent.parent) is exp.ToMap
    return bool(in_map and type(entry.this) is exp.Identifier and entry.this.meta)


def keyed_struct(args: Arguments, scope: Scope) -> Value:
    keys, values = args[::2], args[1::2]
    if len(keys) != len(values) or not all(key.is_string for key in keys):
        return evaluate(args[0], scope) if len(args) == 1 else computed(gather(args, scope))
    return Rows(
        [NamedValue(k.name, evaluate(v, scope), k.name) for k, v in zip(keys, values, strict=True)]
    ).as_struct()


def updated_struct(args: Arguments, scope: Scope) -> Value:
    old, new = evaluate(args[0], scope).members(), struct(args[1:], scope).members()
    fields = {column.name.lower(): column for column in (*old.columns, *new.columns)}
    return old.with_columns(list(fields.values())).as_struct()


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


def cast(node: exp.Cast, scope: Scope) -> Value:
    args = node.args
    value, to = evaluate(args["this"], scope), args["to"]
    if default := args.get("default"):
        value = either([value, evaluate(default, scope)])
    return retyped(value, to, scope) if value.fields or to.args.get("nested") else value


def retyped(value: Value, to: exp.Expr, scope: Scope) -> Value:
    inner = to.expressions
    if inner and all(type(member) is exp.ColumnDef for member in inner):
        old = value.members()
        by_name = scope.script.dialect.has("casts by name") and all(old.named(m.name.lower()) for m in inner)
        if not by_name and len(old.columns) != len(inner):
            return Rows([NamedValue(member.name, computed(value.mixed())) for member in inner]).as_struct()
        # Engines match fields by position or by name. Both count unless we know which this one does.
        columns = []
        for at, member in enumerate(inner):
            sources = [*(() if by_name else [old.columns[at]]), *(old.named(member.name.lower()) or ())]
            field = either(list({column.value: None for column in sources}))
            columns.append(NamedValue(member.name, retyped(field, member.args.get("kind") or to, scope)))
        return Rows(columns).as_struct()
    if len(inner) == 1 and type(inner[0]) is exp.DataType and (value.fields or inner[0].args.get("nested")):
        return retyped(value, inner[0], scope).picked(is_list=True)
    if not value.fields:
        return value
    if isinstance(to, exp.DataType) and to.is_type("json", "jsonb", "variant", "object", "super", "array"):
        return value.with_open_fields()
    return computed(value.mixed())


def tuple_element(args: Arguments, scope: Scope) -> Value:
    if len(args) == 2 and args[1].is_int:
        return numbered_field(evaluate(args[0], scope), args[1], scope)
    return element(args, scope)


def numbered_field(value: Value, position: exp.Expr, scope: Scope) -> Value:
    """ClickHouse's `t.1`."""
    fields = value.members()
    if position.is_int and fields.rest is None and 0 < int(position.name) <= len(fields.columns):
        return fields.columns[int(position.name) - 1].value
    return computed(value.mixed() | gather([position], scope))
