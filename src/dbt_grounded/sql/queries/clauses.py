"""Clauses that filter, group and order rows. Their columns are used but do not reach an output."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate, use
from dbt_grounded.sql.facts import Flow, Join
from dbt_grounded.sql.parsing.calls import dotted_name
from dbt_grounded.sql.queries.from_clause import Conditions
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import UseKind
from dbt_grounded.sql.state.values import NamedValue, Rows, Value

CLAUSES = frozenset(
    {"prewhere", "where", "connect", "group", "having", "windows", "qualify", "distinct"}
    | {"order", "sort", "cluster", "distribute", "limit", "offset"}
)


def join_conditions(conditions: Conditions, aliases: dict[str, NamedValue] | None) -> None:
    for condition, seen in conditions:
        seen.aliases, seen.later_aliases = aliases, None
        decide("join", condition, seen)


def decide(kind: UseKind, condition: exp.Expr, scope: Scope) -> None:
    """Reads a WHERE or an ON, and notes the columns that it joins."""
    pairs: dict[frozenset[int], list[tuple[Flow, Flow]]] = {}
    joining = kind == "join" or len(scope.sources) > 1
    for term in _conjuncts(condition):
        if not (joining and type(term) in (exp.EQ, exp.NullSafeEQ)):
            use(kind, term, scope)
            continue
        left = _only_copy(use(kind, term.this, scope))
        right = _only_copy(use(kind, term.expression, scope))
        if left and right and (kind == "join" or left.table != right.table):
            known = pairs.setdefault(frozenset((left.table, right.table)), [])
            known.append((right, left) if known and known[0][0].table != left.table else (left, right))
    for key in pairs.values():
        scope.script.joins[Join(tuple(key), scope.script.offset)] = None


def _conjuncts(condition: exp.Expr) -> Iterator[exp.Expr]:
    stack = [condition]
    while stack:
        node = stack.pop()
        if type(node) is exp.And:
            stack += (node.expression, node.this)
        elif type(node) is exp.Paren:
            stack.append(node.this)
        else:
            yield node


def _only_copy(value: Value) -> Flow | None:
    if len(value.flows) != 1:
        return None
    (flow,) = value.flows
    return flow if flow.copied else None


def ordered(node: exp.Expr, rows: Rows, scope: Scope) -> Rows:
    """An ORDER BY outside a SELECT sees the result's columns. DuckDB also takes any branch's expressions."""
    order = node.args.get("order")
    if not order:
        return rows
    inner = scope.over(TableSource("", rows))
    inner.outputs = rows
    lenient = scope.script.dialect.orders_by_any_branch or not isinstance(node, exp.SetOperation)
    for term in order.expressions:
        if not (lenient and _is_select_item(term.this, node)):
            _key("order", term.this, rows, inner)
    return rows


def _is_select_item(term: exp.Expr, query: exp.Expr) -> bool:
    parts = dotted_name(term)
    for select in query.find_all(exp.Select):
        if parts and type(query) is exp.Subquery:
            return True
        for item in select.expressions:
            if item.unalias() == term or (parts and item.output_name.lower() == parts[-1].name.lower()):
                return True
            if item.is_star and parts and len(parts) > 1:
                return True
    return False


def read_clause(clause: str, node: Any, rows: Rows, aliases: dict[str, NamedValue], scope: Scope) -> None:
    dialect = scope.script.dialect
    like = {"prewhere": "where", "connect": "where", "windows": "select"}.get(clause, clause)
    if like not in ("where", "group", "having", "qualify", "select"):
        like = "order"
    scope.aliases = aliases if like in dialect.aliases_in else None
    scope.outputs = rows if like in dialect.outputs_first_in else None
    if clause in ("where", "prewhere", "having", "qualify"):
        decide("filter", node.this, scope)
    elif clause == "windows":
        for window in node:
            evaluate(window, scope)
    elif clause == "connect":
        use("join", node, scope)
    elif clause == "distinct":
        on = node.args.get("on")
        for key in (on.expressions if type(on) is exp.Tuple else [on]) if on else ():
            _key("group", key, rows, scope)
    elif clause in ("limit", "offset"):
        for key in node.expressions:
            _key("group", key, rows, scope)
        if isinstance(node.expression, exp.Query):
            use("filter", node.expression, scope)
    else:
        kind: UseKind = "group" if clause == "group" else "order"
        for key in node.iter_expressions():
            _key(kind, key.this if type(key) is exp.Ordered else key, rows, scope)


def _key(kind: UseKind, key: exp.Expr, rows: Rows, scope: Scope) -> None:
    """One term of a GROUP BY or an ORDER BY."""
    if type(key) is exp.Literal:
        if key.is_int and 0 < int(key.name) <= len(rows.columns):
            scope.script.use(kind, rows.columns[int(key.name) - 1].value)
    elif type(key) in (exp.Rollup, exp.Cube, exp.GroupingSets, exp.Tuple, exp.Paren):
        for inner in key.iter_expressions():
            _key(kind, inner, rows, scope)
    elif type(key) is exp.PositionalColumn:
        _key(kind, key.this, rows, scope)
    elif type(key) is exp.Column and key.name.lower() == "all" and not key.this.args.get("quoted"):
        return
    elif scope.script.dialect.bare_aliases_only and type(key) is not exp.Column:
        use(kind, key, replace(scope, aliases=None, outputs=None))
    elif scope.outputs and scope.script.dialect.has("sorts by one output") and not _is_one_output(key, scope):
        use(kind, key, replace(scope, outputs=None))
    else:
        use(kind, key, scope)


def _is_one_output(key: exp.Expr, scope: Scope) -> bool:
    key = key.this if type(key) is exp.Collate else key
    if type(key) is not exp.Column or not scope.outputs:
        return False
    lower = key.name.lower()
    return scope.aliases is None or lower in scope.aliases or len(scope.outputs.named(lower) or ()) == 1
