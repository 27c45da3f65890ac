"""The rows of a query."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.sql.expressions import stars
from dbt_grounded.sql.expressions.evaluate import evaluate
from dbt_grounded.sql.parsing.calls import function_name
from dbt_grounded.sql.queries.clauses import CLAUSES, join_conditions, ordered, read_clause
from dbt_grounded.sql.queries.ctes import definitions, with_ctes
from dbt_grounded.sql.queries.from_clause import Conditions, add_from, add_join, add_source, values_rows
from dbt_grounded.sql.queries.pivots import pivot_statement, recognised
from dbt_grounded.sql.queries.select_list import select_list
from dbt_grounded.sql.queries.set_operations import set_operation
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed


def query_rows(node: exp.Expr, scope: Scope, named: bool = True) -> Rows:
    scope.script.count_query()
    if node.args.get("with_"):
        scope = with_ctes(node, scope)
    if type(node) is exp.Select:
        return _select(node, scope, named)
    if isinstance(node, exp.SetOperation):
        return set_operation(node, scope, named, None)
    if type(node) in (exp.Summarize, exp.Describe):
        return _described(node, scope)
    if type(node) is exp.Values:
        return values_rows(node, scope)
    if type(node) is exp.Pivot:
        inner = scope.child()
        add_from(node.this, inner, [])
        return ordered(node, pivot_statement(node, inner), scope)
    if type(node) in (exp.Subquery, exp.Paren) and not (node.args.get("pivots") or node.args.get("joins")):
        return ordered(node, scope.rows_of(node.this, named), scope)
    inner = scope.child()
    conditions: Conditions = []
    add_from(node, inner, conditions)
    join_conditions(conditions, None)
    return inner.star()


def _described(node: exp.Expr, scope: Scope) -> Rows:
    """DESCRIBE shows no values. SUMMARIZE shows each column's minimum, maximum and quartiles."""
    flows = scope.rows_of(node.this).mixed() if isinstance(node.this, exp.Query | exp.Table) else {}
    if type(node) is exp.Describe:
        return Rows(
            [
                NamedValue(name, NOTHING)
                for name in ("column_name", "column_type", "null", "key", "default", "extra")
            ]
        )
    names = "column_name column_type min max approx_unique avg std q25 q50 q75 count null_percentage"
    showing = ("min", "max", "avg", "std", "q25", "q50", "q75")
    return Rows([NamedValue(name, computed(flows) if name in showing else NOTHING) for name in names.split()])


def _select(node: exp.Select, outer: Scope, named: bool) -> Rows:
    scope = outer.child()
    dialect, args = scope.script.dialect, node.args
    if dialect.aliases_anywhere:
        scope.definitions = _own_definitions(node, scope)
    conditions: Conditions = []
    if from_ := args.get("from_"):
        add_from(from_.this, scope, conditions)
    if dialect.has("aliases in from"):
        scope.later_aliases = partial(_later_alias, node.expressions)
    parts = _in_written_order(args)
    for at, part in enumerate(parts):
        if type(part) is exp.MatchRecognize:
            _recognise(part, parts[at - 1] if at else None, scope)
        else:
            (add_join if type(part) is exp.Join else add_source)(part, scope, conditions)
    scope.later_aliases = None
    aliases: dict[str, NamedValue] = {}
    if "select" in dialect.aliases_in:
        scope.aliases = aliases
    elif "subquery" in dialect.aliases_in:
        scope.subquery_aliases = aliases
    if (group := args.get("group")) and dialect.has("time windows"):
        scope = _with_time_windows(group, scope)
    items = node.expressions
    if type(node.parent) is exp.Exists and items == [exp.Star()]:
        items = []  # EXISTS (SELECT * ...) reads no column.
    rows = select_list(items, scope, aliases, named or bool(args.get("order") or args.get("kind")))
    scope.subquery_aliases = None
    if excluded := args.get("exclude"):
        rows = stars.without(rows, excluded, scope)
    if conditions:
        join_conditions(conditions, aliases if "join" in dialect.aliases_in else None)
    for clause, body in args.items():
        if body and clause in CLAUSES:
            read_clause(clause, body, rows, aliases, scope)
    if args.get("for_"):  # FOR XML and FOR JSON pack the rows into one value.
        return Rows([NamedValue("document", computed(rows.mixed()), guessed=True)])
    if args.get("kind") == "VALUE" and rows.columns and rows.columns[0].value.fields:
        rows = rows.columns[0].value.members()
    elif args.get("kind") != "STRUCT":
        return Rows(rows.columns, rows.rest, rows.orphaned) if rows.is_value else rows
    return Rows(rows.columns, rows.rest, rows.orphaned, is_value=True)


def _recognise(match: exp.Expr, before: exp.Expr | None, scope: Scope) -> None:
    """After a comma or a CROSS JOIN, MATCH_RECOGNIZE takes only the last table. Otherwise it takes all."""
    if type(before) is not exp.Join or before.args.get("on") or before.args.get("using") or not scope.sources:
        scope.hold_only(recognised(match, scope))
        return
    last = scope.sources.pop()
    scope.named = {name: sources for name, sources in scope.named.items() if last not in sources}
    scope.add(recognised(match, scope.over(last)))


def _later_alias(items: list[exp.Expr], key: str, scope: Scope) -> Value | None:
    """Resolves a select alias from within FROM. Its mistakes are reported later, with the select list."""
    script = scope.script
    for at, item in enumerate(items):
        if type(item) is exp.Alias and script.key(item.args["alias"]) == key:
            script.count_query()
            earlier = partial(_later_alias, items[:at])
            mistakes = len(script.mistakes)
            value = evaluate(item, replace(scope, later_aliases=earlier))
            is_sound = len(script.mistakes) == mistakes
            script.retract_mistakes(mistakes, tables_too=True)
            return value if is_sound else None
    return None


def _with_time_windows(group: exp.Expr, scope: Scope) -> Scope:
    windows = [key for key in group.expressions if function_name(key) in ("window", "session_window")]
    return scope.binding({function_name(key): evaluate(key, scope) for key in windows})


def _in_written_order(select: dict[str, Any]) -> list[exp.Expr]:
    """Joins, laterals and MATCH_RECOGNIZE in the order written. sqlglot stores each kind separately."""
    joins, laterals, match = select.get("joins") or [], select.get("laterals"), select.get("match")
    if not (laterals or match):
        return joins
    parts = [*joins, *(laterals or ()), *([match] if match else ())]
    return sorted(parts, key=lambda part: min(node.meta.get("start") or math.inf for node in part.walk()))


def _own_definitions(select: exp.Select, whole: Scope) -> Callable[[str, Scope], Value | None]:
    """An alias that an ON uses may read tables that are joined later, so it is evaluated with all of them."""
    look_up = definitions(_aliases_within(select))
    return lambda name, scope: look_up(name, whole if scope.parent is whole.parent else scope)


def _aliases_within(select: exp.Select) -> dict[str, exp.Expr]:
    nodes = select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query | exp.Join))
    return {node.alias: node.this for node in nodes if type(node) is exp.Alias}
