"""JSON and maps. Those that the query builds are followed key by key."""

import re
from collections.abc import Callable

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.errors import SqlglotError

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.expressions.evaluate import Arguments, evaluate, gather
from dbt_grounded.sql.expressions.structs import keyed_struct, retyped, with_keys
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed, either

_CONVERSIONS = words(
    "to_json to_jsonb to_json_string row_to_json to_variant to_object parse_json try_parse_json json_parse"
    " json_strip_nulls jsonb_strip_nulls"
)

_EXTRACTIONS = words(
    "get_path get_json_object json_extract json_extract_string json_extract_scalar json_query json_value"
    " json_extract_path json_extract_path_text jsonb_extract_path jsonb_extract_path_text"
)

_PLAIN_PATH = re.compile(r"(?:\$|\w+)(?:[.]\w+|\[\d+\])*")
_MAX_SCHEMA_NESTING = 20


def _converted(args: Arguments, scope: Scope) -> Value:
    value = evaluate(args[0], scope)
    return replace(value.picked(), is_object=value.is_object).with_open_fields().plus(gather(args[1:], scope))


def built(args: Arguments, scope: Scope) -> Value:
    """An object built from alternating keys and values."""
    keys, values = args[::2], args[1::2]
    if len(keys) != len(values) or all(key.is_string for key in keys):
        return keyed_struct(args, scope).with_open_fields()
    return _of_entries(keys, values, scope)


def _of_entries(keys: Arguments, values: Arguments, scope: Scope) -> Value:
    """An object whose keys are not constants, or are given as an array."""
    held = either([NOTHING, *(evaluate(value, scope) for value in values)]).picked()
    return with_keys(Rows([NamedValue("", held)], {}), gather(keys, scope))


def json_object(node: exp.Expr, scope: Scope) -> Value:
    if not all(type(pair) is exp.JSONKeyValue for pair in node.expressions):
        return computed(gather(node.iter_expressions(), scope))
    return built([part for pair in node.expressions for part in (pair.this, pair.expression)], scope)


def entries(value: Value) -> tuple[Value, Value]:
    """The keys and the values of a map or an object."""
    if not (value.is_object and value.fields):
        return computed(value.mixed()), value.picked()
    unnamed = value.fields.with_columns([]).mixed()
    held = either([computed(unnamed), *(column.value for column in value.fields.columns)])
    return computed(value.flows | unnamed), held.picked().with_open_fields()


def _keys(args: Arguments, scope: Scope) -> Value:
    value = evaluate(args[0], scope)
    return computed(value.mixed() | gather(args[1:], scope)) if args[1:] else entries(value)[0]


def _entries(args: Arguments, scope: Scope) -> Value:
    key, value = entries(evaluate(args[0], scope))
    return Rows([NamedValue("key", key), NamedValue("value", value)]).as_struct().picked(is_list=True)


def _from_entries(args: Arguments, scope: Scope) -> Value:
    pairs = evaluate(args[0], scope).members().counted(2)
    if pairs.rest is not None or len(pairs.columns) != 2:
        return computed(pairs.mixed())
    key, value = (column.value.picked() for column in pairs.columns)
    return with_keys(Rows([NamedValue("", value)], {}), key.mixed())


def _subset(value: Value, args: Arguments, scope: Scope, keep: bool = False) -> Value:
    """An object without these keys, or with only them."""
    keys = [key for arg in args for key in (arg.expressions if type(arg) is exp.Array else [arg])]
    if not value.fields or value.is_list or not all(key.is_string for key in keys):
        return computed(value.mixed() | gather(keys, scope))
    members, names = value.members(), {key.name for key in keys}
    if keep:
        kept = [c for c in members.columns if not c.name or c.name.lower() in map(str.lower, names)]
    else:
        # Keys are case-sensitive, and in Snowflake a column's key is its name in upper case.
        stored = str.upper if scope.script.dialect.folds == "upper" else str
        kept = [c for c in members.columns if (c.spelling or stored(c.name)) not in names]
    return with_keys(members.with_columns(kept), value.flows).with_open_fields()


def minus(node: exp.Expr, scope: Scope) -> Value:
    """Postgres's `document - 'key'`, or arithmetic. Uses a loop, because `a - b + ...` is a deep tree."""
    chain = []
    while type(node) in (exp.Sub, exp.Add):
        chain.append(node)
        node = node.this
    value = evaluate(node, scope)
    while chain and value.is_object and type(chain[-1]) is exp.Sub:
        value = _subset(value, [chain.pop().expression], scope)
    terms = [link.expression for link in reversed(chain)]
    return computed(value.mixed() | gather(terms, scope)) if terms else value


def _inserted(args: Arguments, scope: Scope) -> Value:
    old = evaluate(args[0], scope)
    if not old.fields or len(args) < 3 or not args[1].is_string:
        return computed(old.mixed() | gather(args[1:], scope))
    members, new = old.members(), NamedValue(args[1].name, evaluate(args[2], scope), args[1].name)
    return with_keys(
        members.with_columns([*members.columns, new]), old.flows | gather(args[3:], scope)
    ).with_open_fields()


def _extracted(args: Arguments, scope: Scope) -> Value:
    value, paths = evaluate(args[0], scope), args[1:]
    if not all(path.is_string and _PLAIN_PATH.fullmatch(path.name) for path in paths):
        return computed(value.mixed() | gather(paths, scope))
    # MySQL takes several paths from the root, and Postgres the steps of one.
    if len(paths) > 1 and paths[0].name.startswith("$"):
        return computed(value.mixed())
    for path in paths:
        is_one_key = value.fields and value.fields.named(path.name.lower())
        for key in [path.name] if is_one_key else re.findall(r"(?<![\[\w])\w+", path.name):
            value = value.member(key) or computed(value.mixed())
    return value.picked().with_open_fields()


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


def _from_json(args: Arguments, scope: Scope) -> Value:
    """Spark's `from_json` takes the fields as text: `a INT, b STRING`, or a type."""
    value = computed(gather(args, scope))
    schema = args[1].name.strip() if args[1:] and args[1].is_string else ""
    if not schema[:1].isalpha() or sum(map(schema.count, "<(")) > _MAX_SCHEMA_NESTING:
        return value
    is_type = re.match(r"\w+\s*<", schema)
    try:
        return retyped(value, exp.DataType.build(schema if is_type else f"struct<{schema}>", "spark"), scope)
    except SqlglotError:
        return value


FUNCTIONS: dict[str, Callable[[Arguments, Scope], Value]] = {
    **dict.fromkeys(_CONVERSIONS, _converted),
    **dict.fromkeys(_EXTRACTIONS, _extracted),
    **dict.fromkeys(words("json_build_object jsonb_build_object object map map_from_arrays map_agg"), built),
    **dict.fromkeys(
        words("map_keys mapkeys object_keys json_keys json_object_keys jsonb_object_keys"), _keys
    ),
    **dict.fromkeys(
        words("map_values mapvalues"), lambda args, scope: entries(evaluate(args[0], scope))[1].picked(True)
    ),
    "map_entries": _entries,
    "map_from_entries": _from_entries,
    "object_delete": lambda args, scope: _subset(evaluate(args[0], scope), args[1:], scope),
    "object_pick": lambda args, scope: _subset(evaluate(args[0], scope), args[1:], scope, keep=True),
    "object_insert": _inserted,
    "from_json": _from_json,
}
