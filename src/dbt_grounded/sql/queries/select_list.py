"""The select list. Most items give one column, but a star or a generator gives several."""

import re

from sqlglot import exp

from dbt_grounded.sql.expressions import stars
from dbt_grounded.sql.expressions.evaluate import evaluate, gather
from dbt_grounded.sql.names.aliases import renamed
from dbt_grounded.sql.names.columns import plain_column
from dbt_grounded.sql.names.default_names import text_of, unaliased
from dbt_grounded.sql.parsing.calls import arguments, function_name
from dbt_grounded.sql.queries.table_functions import GENERATORS, function_rows
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.values import NamedValue, Rows, Value, computed, side_by_side

_CALLS = frozenset({exp.Anonymous, exp.Explode, exp.Unnest})
_STARS = frozenset({exp.Star, exp.Column, exp.Dot, exp.Columns, exp.Apply, *stars.NAME_TESTS})
_MAY_BE_SEVERAL = _CALLS | _STARS | {exp.PositionalColumn, exp.Aliases, exp.QueryTransform}


def select_list(
    items: list[exp.Expr], scope: Scope, aliases: dict[str, NamedValue], named: bool = True
) -> Rows:
    """Adds each alias to `aliases`. With `named=False`, columns that have no alias get no name."""
    script = scope.script
    keep_steps, folds = script.context.keep_steps, script.dialect.folds
    keeps_case = script.dialect.unnamed == "duckdb"  # Case matters to COLUMNS('pattern').
    columns: list[NamedValue] = []
    open_parts: list[Rows] = []
    scope.expansion = None
    for item in items:
        is_aliased = type(item) is exp.Alias
        if type(item) is exp.Paren and item.unnest().is_star:  # SELECT DISTINCT(t.*)
            item = item.unnest()
        node = item.args["this"] if is_aliased else item
        found = plain_column(node, scope) if type(node) is exp.Column else None
        if found and not is_aliased:
            name = node.args["this"]
            text = found.name if keeps_case else name.args["this"]
            columns.append(NamedValue(text, found.value, folds and script.spelling(name), script.offset))
            continue
        if not found and type(node) in _MAY_BE_SEVERAL and (rows := _several(item, node, scope)):
            aliases |= _given_names(item, rows.columns)
            if len(items) == 1:
                return rows
            columns += rows.columns
            if rows.rest is not None:
                open_parts.append(rows.with_columns([]))
            continue
        value = found.value if found else evaluate(node, scope)
        if keep_steps:
            value = _stepped(value, item, scope)
        if scope.expansion is not None:
            columns += (expanded := _expanded(item, node, scope))
            aliases |= _given_names(item, expanded)
        elif is_aliased:
            column = script.column(item.args["alias"], value)
            columns.append(column)
            aliases[column.name.lower()] = column
        else:
            is_seen = named or type(node) in (exp.Column, exp.Dot)  # Its own GROUP BY may name it.
            columns.append(unaliased(node, value, columns, script) if is_seen else NamedValue("", value))
    return side_by_side([Rows(columns), *open_parts]) if open_parts else Rows(columns)


def _given_names(item: exp.Expr, columns: list[NamedValue]) -> dict[str, NamedValue]:
    """The columns that an item with several columns names explicitly, with AS or RENAME."""
    if type(item) in (exp.Alias, exp.Aliases):
        return {column.name.lower(): column for column in columns}
    star = item.this if type(item) is exp.Column else item
    given = {alias.alias.lower() for alias in star.args.get("rename") or ()}
    return {c.name.lower(): c for c in columns if c.name.lower() in given} if given else {}


def _several(item: exp.Expr, node: exp.Expr, scope: Scope) -> Rows | None:
    script = scope.script
    if type(item) is exp.Aliases:
        rows = stars.expand(item.this, scope) or function_rows(item.this, scope, len(item.expressions))
        return renamed(rows or Rows([], evaluate(item.this, scope).mixed()), item.expressions, script)
    if type(item) is exp.PositionalColumn:
        return Rows([stars.at_position(int(item.name), [], scope)])
    if type(node) is exp.Dot and node.is_star and (rows := function_rows(node.this.unnest(), scope, 0)):
        return rows
    if rows := stars.expand(node, scope):
        return (
            rows
            if item is node
            else rows.with_columns([_aliased(item, c, c.value, scope) for c in rows.columns])
        )
    if type(node) is exp.Apply:
        rows = _several(node.this, node.this, scope) or Rows([], evaluate(node.this, scope).mixed())
        function = node.expression.name
        return rows.with_columns(
            [NamedValue(f"{function}({c.name})", computed(c.value.mixed())) for c in rows.columns]
        )
    if type(node) is exp.Columns and (item is node or not script.dialect.methods):
        return stars.chosen(node, scope)
    if type(node) is exp.QueryTransform:
        flows = gather(node.expressions, scope)
        names = (
            [c.name for c in node.args["schema"].expressions] if node.args.get("schema") else ["key", "value"]
        )
        return Rows([NamedValue(name, computed(flows)) for name in names])
    if type(node) not in _CALLS:
        return None
    name = function_name(node)
    if script.dialect.has("unnest in select") and name in ("unnest", "explode"):
        return _unnested_struct(item, node, scope)
    if name == "untuple" and arguments(node):
        return evaluate(arguments(node)[0], scope).members()
    if item is node and name in GENERATORS and script.dialect.has("generators in select"):
        return function_rows(node, scope, 0)
    return None


def _unnested_struct(item: exp.Expr, call: exp.Expr, scope: Scope) -> Rows | None:
    """DuckDB spreads a struct into columns. Shapes do not tell structs from lists, so an alias decides."""
    argument, *options = arguments(call)
    value = evaluate(argument, scope)
    deep = any(
        option.name.lower() in ("recursive", "max_depth") and option.expression != exp.false()
        for option in options
    )
    if item is call and not value.fields and _may_be_a_struct(argument.unnest()):
        return Rows([unaliased(call, value.picked(), [], scope.script)], value.mixed())
    if not value.fields or not (deep or (item is call and not value.is_list)):
        return None
    return _leaves(value.picked()) if deep else value.picked().members()


def _may_be_a_struct(node: exp.Expr) -> bool:
    makes_one = function_name(node) in ("from_json", "json_transform", "regexp_extract", "list_zip")
    return makes_one or node.find(exp.ToMap, exp.Struct, exp.ColumnDef) is not None


def _leaves(value: Value) -> Rows:
    members = value.members()
    parts = [
        _leaves(c.value) if c.value.fields and not c.value.is_list else Rows([c]) for c in members.columns
    ]
    return side_by_side([*parts, members.with_columns([])])


def _expanded(item: exp.Expr, node: exp.Expr, scope: Scope) -> list[NamedValue]:
    """An expression that holds COLUMNS(...) is repeated for each column."""
    matched, columns = scope.expansion or [], []
    for column in matched:
        scope.expanding = column.value
        value = _stepped(evaluate(node, scope), item, scope)
        columns.append(column.with_value(value) if item is node else _aliased(item, column, value, scope))
    scope.expansion = scope.expanding = None
    return columns


def _aliased(item: exp.Expr, column: NamedValue, value: Value, scope: Scope) -> NamedValue:
    """The alias of several columns may hold their names: `\\0`, or a group of the pattern."""
    chooser = item.find(exp.Columns)
    match = re.search(chooser.name, column.name) if chooser and chooser.this.is_string else None
    groups = [column.name, *(match.groups("") if match else ())]
    name = re.sub(r"\\(\d)", lambda found: "".join(groups[int(found[1]) :][:1]), item.alias)
    return NamedValue(name, value, None, scope.script.offset)


def _stepped(value: Value, item: exp.Expr, scope: Scope) -> Value:
    if not scope.script.context.keep_steps or not value.mixed():
        return value
    node = item.unalias()
    if type(node) is exp.Column and node.name.lower() == item.alias_or_name.lower():
        return value
    step = text_of(item, scope.script)
    return value.mapped(lambda flows: {flow: (*steps, step) for flow, steps in flows.items()})
