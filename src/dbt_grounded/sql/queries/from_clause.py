"""The FROM clause: puts each table, subquery and function in scope, and joins them."""

import re

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate, gather, use
from dbt_grounded.sql.names.aliases import aliased, as_subquery
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.names.tables import name_parts, table_source
from dbt_grounded.sql.parsing.calls import arguments, dotted_name, function_name
from dbt_grounded.sql.parsing.pipes import PIPE_INPUT, PIPE_STEP
from dbt_grounded.sql.queries.pivots import pivoted, recognised
from dbt_grounded.sql.queries.select_list import select_list
from dbt_grounded.sql.queries.table_functions import function_source
from dbt_grounded.sql.queries.unnesting import array_join, element_source, indexed_source, is_path
from dbt_grounded.sql.queries.using import common_names, joined_using
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed, either

Conditions = list[tuple[exp.Expr, Scope]]
"""Each ON with its scope. They are analysed after the select list, since some can use its aliases."""


def add_from(node: exp.Expr, scope: Scope, conditions: Conditions) -> None:
    add_source(node, scope, conditions)
    if type(node) is not exp.Select:
        for lateral in node.args.get("laterals") or ():
            add_source(lateral, scope, conditions)
        for join in node.args.get("joins") or ():
            add_join(join, scope, conditions)


def add_source(node: exp.Expr, scope: Scope, conditions: Conditions) -> None:
    alias = node.args.get("alias")
    if type(node) is exp.Subquery and _is_parenthesised_join(node):
        inner = scope.child()
        add_from(node.this, inner, conditions)
        if not alias and not node.args.get("pivots"):
            scope.sources += inner.sources
            for sources in inner.named.values():
                for source in sources:
                    scope.add(source, qualified_only=True)
            return
        source = aliased(TableSource("", as_subquery(inner.star(), scope.script)), alias, scope)
    else:
        source = _source(node, scope)
    for pivot in node.args.get("pivots") or ():
        source = _pivoted(pivot, scope.over(source), source.name)
    scope.add(source)


def add_join(join: exp.Expr, scope: Scope, conditions: Conditions) -> None:
    args, script = join.args, scope.script
    kind, side = args.get("kind"), args.get("side")
    if kind == "ARRAY":
        return array_join([join.this, *join.expressions], scope)
    if type(join.this) is exp.Subquery and join.this.alias.startswith(PIPE_STEP):
        return _pipe_step(join.this, scope)
    if kind == "CROSS" and script.dialect.has("pivots take the join") and join.this.args.get("pivots"):
        args["pivots"] = join.this.args.pop("pivots")
    first_right = len(scope.sources)
    if not (kind or side or args.get("on") or args.get("using") or args.get("method")) and _after_comma(
        join.this, script
    ):
        scope.comma = first_right
    one_sided = kind in ("SEMI", "ANTI") and not script.dialect.has("semi joins keep both")
    comma, left_names = scope.comma, dict(scope.named) if one_sided else None
    if type(join.this) is exp.Subquery or join.this.args.get("joins"):
        # A nested join has commas and USING columns of its own.
        scope.comma = first_right
    add_from(join.this, scope, conditions)
    scope.comma = comma
    for key in ("on", "match_condition"):
        if condition := args.get(key):
            seen = replace(scope, sources=scope.sources[:], named=dict(scope.named))
            if comma and script.dialect.commas_bind_loosely:
                hidden = {source.name.lower() for source in scope.sources[:comma]}
                seen.sources = scope.sources[comma:]
                seen.named = {name: sources for name, sources in scope.named.items() if name not in hidden}
            elif comma and script.dialect.implicit_lateral:  # The tables before the comma are further away.
                seen = replace(seen, parent=seen, sources=scope.sources[comma:])
            conditions.append((condition, seen))
    left, right = scope.sources[comma:first_right], scope.sources[first_right:]
    names = [(dotted_name(name) or [name])[-1] for name in args.get("using") or ()]
    if args.get("method") == "NATURAL":
        names = common_names(left, right, scope)
    if names:
        before = scope.sources[:comma]
        strict = script.dialect.commas_bind_loosely or script.dialect.implicit_lateral
        if not strict and not all(any(s.rows.named(name.name.lower()) for s in left) for name in names):
            before, left = [], before + left
        joined = joined_using(names, left, right, side, scope)
        if left_names is None:
            scope.sources = before + joined
        else:
            keys = {name.name.lower() for name in names}
            scope.sources[comma:first_right] = [
                replace(s, keys=s.keys | keys) for s in scope.sources[comma:first_right]
            ]
    if left_names is not None:
        if side == "RIGHT":
            scope.sources = right
        else:
            scope.sources, scope.named = scope.sources[:first_right], left_names
    for pivot in args.get("pivots") or ():
        scope.hold_only(_pivoted(pivot, scope, ""))
    return None


def _after_comma(table: exp.Expr, script: ScriptState) -> bool:
    """sqlglot gives APPLY, and a JOIN without a condition, the same node as a comma."""
    parts = name_parts(table, script) if type(table) is exp.Table else None
    if not parts:
        return table.args.get("cross_apply") is None
    start = parts[0].meta.get("start") or 0
    return not script.sql[max(0, start - 80) : start].rstrip().lower().endswith("join")


def values_rows(node: exp.Expr, scope: Scope) -> Rows:
    first = node.expressions[0].expressions if node.expressions else []
    if (
        scope.script.dialect.has("typed values")
        and len(first) > 1
        and first[0].is_string
        and type(first[1]) is exp.Tuple
    ):
        value = computed(gather(first, scope))  # VALUES('a Int, b Int', (1, 2))
        return Rows([NamedValue(name, value) for name in re.findall(r"(?:^|,)\s*(\w+)\s+\w", first[0].name)])
    table = [_cells(row, scope) for row in node.expressions]
    stacks = [[row[at] for row in table if at < len(row)] for at in range(max(map(len, table), default=0))]
    name = scope.script.dialect.values_column
    return Rows([NamedValue(name.format(at, at + 1), either(stack)) for at, stack in enumerate(stacks)])


def _cells(row: exp.Expr, scope: Scope) -> list[Value]:
    cells = row.expressions if type(row) is exp.Tuple else [row]
    if len(cells) == 1 and function_name(cells[0]) == "row" and scope.script.dialect.has("row values"):
        cells = arguments(cells[0])
    return [NOTHING if type(cell) is exp.Literal else evaluate(cell, scope) for cell in cells]


def _is_parenthesised_join(node: exp.Expr) -> bool:
    inner = node.this
    if type(inner) is exp.Subquery:
        return bool(inner.args.get("joins") or inner.args.get("alias")) or _is_parenthesised_join(inner)
    return isinstance(inner, exp.Table | exp.Unnest | exp.Lateral | exp.Final) or bool(
        type(inner) is exp.Values and inner.args.get("alias")
    )


def _source(node: exp.Expr, scope: Scope) -> TableSource:
    script, kind, alias = scope.script, type(node), node.args.get("alias")
    if kind is exp.Table and (parts := name_parts(node, script)):
        if script.dialect.paths_in_from and is_path(parts, scope):
            return element_source(resolve(parts, scope), alias.this if alias else parts[-1], scope)
        if script.dialect.has("aliases hide tables") and len(parts) == 1 and (other := _alias_owner(node)):
            return aliased(TableSource(node.name, scope.expand(_source(other, scope.child()))), alias, scope)
        source = table_source(parts, scope)
        if (
            alias
            and script.dialect.has("names survive aliases")
            and alias.name.lower() != source.name.lower()
        ):
            scope.add(replace(source, behind_alias=True), qualified_only=True)
        return aliased(source, alias, scope)
    if kind is exp.AtIndex or (
        kind is exp.Pivot
        and type(node.this) in (exp.AtIndex, exp.Table)
        and not node.expressions
        and node.args.get("unpivot")
    ):
        return indexed_source(node, scope)
    if kind is exp.Values or (kind is exp.Table and type(node.this) is exp.Values):
        return aliased(
            TableSource("", values_rows(node if kind is exp.Values else node.this, scope)), alias, scope
        )
    if type(node.this) is exp.SemanticView:
        return aliased(TableSource("", _semantic_rows(node.this, scope)), alias, scope)
    if kind is exp.MatchRecognize:
        return recognised(node, scope.over(_source(node.this, scope)))
    if kind is exp.Subquery or (kind is exp.Lateral and isinstance(node.this, exp.Query | exp.Values)):
        lateral = kind is exp.Lateral or script.dialect.implicit_lateral
        seen = (
            scope if lateral else replace(scope, sources=[], named={}, definitions=None, later_aliases=None)
        )
        rows = seen.rows_of(node.this)
        listed = alias and alias.args.get("columns")  # The alias list applies before duplicates are numbered.
        source = TableSource(
            "" if alias else _default_name(scope), rows if listed else as_subquery(rows, script)
        )
        return aliased(source, alias or node.this.args.get("alias"), scope)
    if isinstance(node, exp.Query | exp.Pivot):
        return TableSource("", scope.rows_of(node))
    if kind in (exp.Stream, exp.Final):
        return _source(node.this, scope)
    return function_source(node, scope)


def _alias_owner(table: exp.Expr) -> exp.Expr | None:
    """Another item of the same FROM clause, whose alias is this table's name."""
    select = table.parent.parent if table.parent else None
    if not isinstance(select, exp.Select) or not (joins := select.args.get("joins")):
        return None
    items = [clause.this for clause in (select.args["from_"], *joins)]
    aliases = {item.alias for item in items}
    owners = (item for item in items if item is not table and item.alias == table.name)
    return next((item for item in owners if item.name not in aliases or item.text("db")), None)


def _semantic_rows(query: exp.Expr, scope: Scope) -> Rows:
    """Snowflake's `SEMANTIC_VIEW(v METRICS t.a DIMENSIONS t.b)`. We know members by their last names only."""
    view = _source(query.this, scope)
    inner = scope.isolated([view])
    for column in query.find_all(exp.Column):
        column.set("table", None)
    items = [item for clause in ("metrics", "facts", "dimensions") for item in query.args.get(clause) or ()]
    if condition := query.args.get("where"):
        use("filter", condition, inner)
    return select_list(items, inner, {})


def _default_name(scope: Scope) -> str:
    if not scope.script.dialect.has("unnamed subqueries"):
        return ""
    earlier = sum(name.startswith("unnamed_subquery") for name in scope.named)
    return f"unnamed_subquery{earlier + 1 if earlier else ''}"


def _pivoted(pivot: exp.Expr, scope: Scope, name: str) -> TableSource:
    return aliased(TableSource(name, pivoted(pivot, scope)), pivot.args.get("alias"), scope)


def _pipe_step(step: exp.Expr, scope: Scope) -> None:
    """One operator of pipe syntax, which `pipes` has made a subquery over the rows so far."""
    inner = scope.child()
    inner.ctes = scope.ctes | {PIPE_INPUT: scope.star()}
    rows = inner.rows_of(step.this)
    name, named = step.alias.removeprefix(PIPE_STEP), scope.named
    scope.hold_only(TableSource("" if name == "*" else name, rows))
    if name == "*":
        scope.named = named
