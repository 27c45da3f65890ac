"""UNION, INTERSECT and EXCEPT."""

from collections.abc import Callable

from sqlglot import exp

from dbt_grounded.sql.queries.clauses import ordered
from dbt_grounded.sql.state.scope import Scope
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import Flows, NamedValue, Rows, Value, computed, either, rest_of


def set_operation(node: exp.Expr, scope: Scope, named: bool, define: Callable[[Rows], None] | None) -> Rows:
    """With `define` this is a recursive CTE, which is analysed again until no column gains a flow."""
    chain = [node]
    while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
        chain.append(chain[-1].this)
    chain.reverse()
    rows = scope.rows_of(chain[0].this, named or bool(node.args.get("order")) or any(map(_by_name, chain)))
    for _ in range(len(rows.columns) + 100):
        if define:
            define(rows)
        before, rows = rows, _combined(rows, chain, scope)
        if not define or _weight(rows) == _weight(before):
            return ordered(node, rows, scope)
    return rows.mapped(lambda flows: flows | rows.mixed())


def _by_name(operation: exp.Expr) -> bool:
    return bool(operation.args.get("by_name"))


def _weight(rows: Rows) -> int:
    return len(rows.rest or ()) + sum(
        len(c.value.flows) + (_weight(c.value.fields) if c.value.fields else 0) for c in rows.columns
    )


def _combined(first: Rows, chain: list[exp.Expr], scope: Scope) -> Rows:
    branches = [first]
    for operation in chain:
        right = scope.rows_of(operation.expression, _by_name(operation))
        if type(operation) is exp.Except:
            scope.script.use("filter", computed(right.mixed()))
        elif _by_name(operation):
            branches = [_union_by_name(_union(branches, scope.script), right, operation)]
        else:
            branches.append(right)
    return _union(branches, scope.script)


def _union(branches: list[Rows], script: ScriptState) -> Rows:
    first = branches[0]
    if len(branches) == 1:
        return first
    if all(rows.rest is None for rows in branches):
        is_even = all(len(rows.columns) == len(first.columns) for rows in branches)
        script.has_uneven_union |= not is_even
        if is_even or script.context.align_unions:
            columns = [
                column.with_value(either([r.columns[at].value for r in branches if at < len(r.columns)]))
                for at, column in enumerate(first.columns)
            ]
            return Rows(columns, is_value=first.is_value)
    # The positions in an open branch are unknown, so any of its columns may land anywhere.
    lined_up = [
        r for r in branches if first.rest is None and r.rest is None and len(r.columns) == len(first.columns)
    ]
    anywhere: Flows = {}
    for rows in branches[1:]:
        if not any(rows is other for other in lined_up):
            anywhere |= rows.mixed()
    base = _union(lined_up, script) if lined_up else first
    columns = [column.with_value(column.value.plus(anywhere)) for column in base.columns]
    return Rows(columns, None if first.rest is None else first.rest | anywhere, first.orphaned)


def _union_by_name(left: Rows, right: Rows, operation: exp.Expr) -> Rows:
    def both(column: NamedValue) -> NamedValue:
        lower = column.name.lower()
        values = [
            value
            for rows in (left, right)
            for value in [c.value for c in rows.named(lower) or ()] or [rows.unnamed(lower)]
        ]
        return column.with_value(either(values))

    columns = left.columns + [column for column in right.columns if not left.named(column.name.lower())]
    if on := operation.args.get("on"):
        columns = [NamedValue(name.name, Value({})) for name in on]
    elif operation.text("side").upper() == "LEFT":
        columns = left.columns
    elif operation.text("kind").upper() == "INNER" and right.rest is None:
        columns = [column for column in left.columns if right.named(column.name.lower())]
    return Rows([both(column) for column in columns], rest_of((left, right)), left.orphaned or right.orphaned)
