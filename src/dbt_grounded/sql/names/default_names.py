"""The name that an engine gives a select item with no alias."""

from sqlglot import exp

from dbt_grounded.sql.parsing.calls import NAMED_CALLS, dotted_name, function_name
from dbt_grounded.sql.parsing.tokens import grammar_named
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NamedValue, Value

_OPERATORS: dict[type[exp.Expr], str] = {
    exp.Add: "+",
    exp.Sub: "-",
    exp.Mul: "*",
    exp.Div: "/",
    exp.Mod: "%",
    exp.DPipe: "||",
    exp.EQ: "=",
    exp.NEQ: "!=",
    exp.GT: ">",
    exp.GTE: ">=",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.And: "AND",
    exp.Or: "OR",
}

_POSTGRES_NAMES: dict[type[exp.Expr], str] = {
    exp.Case: "case",
    exp.Tuple: "row",
    exp.GroupConcat: "string_agg",
    exp.JSONArrayAgg: "json_agg",
    exp.StrPosition: "position",
    exp.Trim: "btrim",
    exp.AtTimeZone: "timezone",
    exp.Interval: "interval",
}

_POSTGRES_TYPES = {
    "int": "int4",
    "bigint": "int8",
    "smallint": "int2",
    "boolean": "bool",
    "decimal": "numeric",
}

_LOOKED_THROUGH = (exp.Cast, exp.Paren, exp.Window, exp.Filter, exp.WithinGroup, exp.Bracket, exp.Collate)


def unaliased(node: exp.Expr, value: Value, before: list[NamedValue], script: ScriptState) -> NamedValue:
    while type(node) is exp.Paren:
        node = node.this
    if parts := dotted_name(node):
        return script.column(parts[-1], value)
    dialect = script.dialect
    if type(node) is exp.Subquery and node.alias:  # T-SQL's `name = (SELECT ...)`
        return script.column(node.args["alias"], value)
    if dialect.grammar == "tsql" and type(node) is exp.EQ and node.this.is_string:  # 'name' = value
        return script.column(node.this, value)
    if dialect.unnamed == "function":
        name = _last_name(node)
        return NamedValue(name or "?column?", value, None, script.offset, guessed=not name)
    if dialect.unnamed != "duckdb" and type(node) is exp.Dot and type(node.expression) is exp.Identifier:
        return script.column(node.expression, value)
    if dialect.grammar == "databricks" and (name := _spark_name(node)):
        return NamedValue(name, value, None, script.offset)
    if dialect.unnamed == "position":
        position = sum(c.guessed for c in before) if dialect.grammar == "bigquery" else len(before)
        name = dialect.numbered.format(position)
    elif dialect.unnamed == "duckdb":
        name = _duckdb_text(node, 20)
    else:
        name = text_of(node, script).upper() if dialect.folds == "upper" else text_of(node, script)
    return NamedValue(name, value, None, script.offset, guessed=True)


def text_of(node: exp.Expr, script: ScriptState) -> str:
    return _text(node, script.dialect.grammar)


def _text(node: exp.Expr, grammar: str) -> str:
    if type(node) is exp.Literal:  # sqlglot's generator is slow to start.
        return "'{}'".format(node.name.replace("'", "''")) if node.is_string else node.name
    try:
        return node.sql(grammar_named(grammar), comments=False, normalize_functions=False)
    except (
        Exception
    ):  # The generator can fail on calls that we kept as written. A default name must not stop us.
        return function_name(node) or node.key


def _spark_name(node: exp.Expr) -> str:
    while isinstance(node, exp.Cast):
        node = node.this
    if isinstance(node, exp.JSONExtract) and node.args.get("variant_extract"):
        return str(node.expression.expressions[-1].name) if node.expression.expressions else ""
    parts = [node] if node.is_string else dotted_name(node)
    return parts[-1].name if parts else ""


def _last_name(node: exp.Expr) -> str:
    """Postgres names a column after its last name, or its function, or the type that it is cast to."""
    cast = ""
    while isinstance(node, _LOOKED_THROUGH):
        if isinstance(node, exp.Cast) and not cast:
            cast = node.to.this.name.lower() if isinstance(node.to.this, exp.DType) else node.to.name
        node = node.this
    if isinstance(node, exp.Subquery):
        return _last_name(node.selects[0]) if node.selects else ""
    if isinstance(node, exp.Case) and (default := node.args.get("default")):
        inner = default
        while isinstance(inner, exp.Cast | exp.Paren):
            inner = inner.this
        if (name := _last_name(inner)) not in ("", "case"):
            return name
    if isinstance(node, exp.Alias | exp.Column) or (type(node) is exp.Dot and node.output_name):
        return node.output_name
    if cast and (
        isinstance(node, exp.Case) or not isinstance(node, exp.Func) or isinstance(node, exp.Binary)
    ):
        return _POSTGRES_TYPES.get(cast, cast)
    if isinstance(node, exp.Binary) and not isinstance(node, exp.Dot):
        return ""
    return _POSTGRES_NAMES.get(type(node)) or function_name(node)


def _duckdb_text(node: exp.Expr, depth: int) -> str:
    if not depth:
        return "..."
    if type(node) is exp.Paren:
        return _duckdb_text(node.this, depth - 1)
    if operator := _OPERATORS.get(type(node)):
        return f"({_duckdb_text(node.this, depth - 1)} {operator} {_duckdb_text(node.expression, depth - 1)})"
    if isinstance(node, (*NAMED_CALLS, exp.Max, exp.Min)):
        name = function_name(node)
        args = node.expressions if isinstance(node, NAMED_CALLS) else node.iter_expressions()
        texts = [_duckdb_text(arg, depth - 1) for arg in args]
        return "count_star()" if name == "count" and texts in ([], ["*"]) else f"{name}({', '.join(texts)})"
    if (parts := dotted_name(node)) and not any(part.args.get("quoted") for part in parts):
        return ".".join(part.name for part in parts)
    return _text(node, "duckdb")
