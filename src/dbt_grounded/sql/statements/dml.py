"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate, use
from dbt_grounded.sql.names.columns import resolve, sources_named
from dbt_grounded.sql.parsing.calls import dotted_name, function_name
from dbt_grounded.sql.queries.clauses import decide, join_conditions
from dbt_grounded.sql.queries.ctes import with_ctes
from dbt_grounded.sql.queries.from_clause import Conditions, add_from, add_join, values_rows
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import NamedValue, Rows, computed
from dbt_grounded.sql.statements.targets import (
    matched_to_target,
    overlaid,
    target_source,
    without_column_list,
    write,
)


def _insert(node: exp.Expr, scope: Scope) -> tuple[TableSource, Rows]:
    script, table = scope.script, node.this
    names = table.expressions if type(table) is exp.Schema else []
    table = without_column_list(table)
    query = node.expression or node.args.get("source")
    rows = scope.rows_of(query) if query else Rows([])
    if type(table) is exp.Directory or node.args.get("is_function"):
        script.result(rows, table.name)
        return TableSource("", Rows([])), rows
    target = target_source(table, scope)
    if alias := table.args.get("alias"):
        names = names or alias.columns
    partition = table.args.get("partition") or node.args.get("partition")
    fixed = {e.this.name.lower() for e in partition.expressions if type(e) is exp.EQ} if partition else set()
    if not node.args.get("by_name"):
        free = target.rows.with_columns([c for c in target.rows.columns if c.name.lower() not in fixed])
        rows = matched_to_target(rows, names, TableSource(target.name, free, table=target.table), scope)
    conflict = node.args.get("conflict")
    if conflict and conflict.expressions:
        inner = scope.over(target)
        proposed = overlaid(target.rows.mapped(lambda flows: {}), rows)
        for name in dict.fromkeys(("excluded", query.alias if query else "")):
            inner.add(TableSource(name, proposed), qualified_only=True)
        if script.dialect.grammar == "mysql" and type(query) is exp.Select and query.args.get("from_"):
            inner.parent = sources = scope.child()
            _from(query.args["from_"].this, query.args.get("joins") or [], sources)
        rows = overlaid(rows, _assignments(conflict.expressions, target, inner))
        if where := conflict.args.get("where"):
            use("filter", where, inner)
    write(table, rows, scope)
    return target, rows


def _from(first: exp.Expr, joins: list[exp.Expr], scope: Scope) -> None:
    conditions: Conditions = []
    add_from(first, scope, conditions)
    for join in joins:
        add_join(join, scope, conditions)
    join_conditions(conditions, None)


def _changed_table(table: exp.Expr, others: list[exp.Expr], scope: Scope) -> tuple[exp.Expr, TableSource]:
    """Puts the tables of an UPDATE or a DELETE in scope. The target may be one of those in FROM."""
    listed = [t for other in others for t in (other, *(join.this for join in other.args.get("joins") or ()))]
    same = next((other for other in listed if _is_target(other, table, scope)), None)
    for source in others if same else [table, *others]:
        _from(source, [], scope)
    table = same or table
    named = scope.named.get(table.alias_or_name.lower())
    return table, named[0] if named else scope.sources[0]


def _is_target(listed: exp.Expr, target: exp.Expr, scope: Scope) -> bool:
    if (
        type(listed) is not exp.Table
        or target.alias
        or target.text("db").lower() not in ("", listed.db.lower())
    ):
        return False
    names = (
        [listed.alias_or_name, listed.name]
        if scope.script.dialect.grammar == "tsql"
        else [listed.alias_or_name]
    )
    return target.name.lower() in map(str.lower, names)


def _assignments(assignments: list[exp.Expr], target: TableSource, scope: Scope) -> Rows:
    columns = []
    own = scope.isolated([target], scope.named)
    for assignment in assignments:
        left, right = assignment.this, assignment.expression
        # T-SQL's `@v = a = b` sets both. Releases of sqlglot differ in how they nest it.
        if type(left) is exp.EQ:
            scope.script.assign(left.this.name, evaluate(right, scope))
            left = left.expression
        elif type(left) is exp.Parameter and type(right) is exp.EQ:
            scope.script.assign(left.name, evaluate(right.expression, scope))
            left, right = right.this, right.expression
        value = evaluate(right, scope)
        places = left.expressions if type(left) is exp.Tuple else [left.unnest()]
        members = value.members().columns
        for at, place in enumerate(places):
            while type(place) is exp.Bracket:
                place = place.this
            part = members[at].value if len(members) == len(places) > 1 else value
            if not (parts := dotted_name(place)):
                scope.script.assign(place.name, part)
                continue
            qualified = len(parts) > 1 and sources_named(parts[:1], scope)
            resolve(parts if qualified or target.rows.named(parts[0].name.lower()) else parts[:1], own)
            whole = len(parts) == 1 + bool(qualified)
            columns.append(
                scope.script.column(parts[bool(qualified)], part if whole else computed(part.mixed()))
            )
    return Rows(columns)


def _update(node: exp.Expr, scope: Scope) -> tuple[TableSource, Rows]:
    from_ = node.args.get("from_")
    table, target = _changed_table(node.this, [from_.this] if from_ else [], scope)
    if where := node.args.get("where"):
        decide("filter", where.this, scope)
    # MySQL can set the columns of any joined table.
    joined = [join.this for join in node.this.args.get("joins") or () if type(join.this) is exp.Table]
    assignments = node.expressions
    for other in joined:
        source = scope.named[other.alias_or_name.lower()][0]
        if its := [assignment for assignment in assignments if _sets(assignment.this, source, target)]:
            write(other, _assignments(its, source, scope), scope)
            assignments = [assignment for assignment in assignments if assignment not in its]
    rows = _assignments(assignments, target, scope)
    if assignments:
        write(table, rows, scope)
    return target, rows


def _sets(column: exp.Expr, source: TableSource, target: TableSource) -> bool:
    if table := column.text("table"):
        return table.lower() == source.name.lower()
    return bool(source.rows.named(column.name.lower())) and not target.rows.named(column.name.lower())


def _delete(node: exp.Expr, scope: Scope) -> tuple[TableSource, Rows]:
    table = node.this or node.args["tables"][0]
    _, target = _changed_table(table, node.args.get("using") or [], scope)
    if where := node.args.get("where"):
        decide("filter", where.this, scope)
    return target, Rows([])


def _merge(node: exp.Expr, scope: Scope) -> tuple[TableSource, Rows]:
    target = target_source(node.this, scope)
    incoming = scope.child()
    _from(node.args["using"], [], incoming)
    scope.add(target)
    for source in incoming.sources:
        scope.add(source)
    if condition := node.args.get("on"):
        decide("join", condition, scope)
    written = Rows([])
    for when in node.args["whens"].expressions:
        unmatched = Scope(
            scope.script, scope.visitor, scope.parent, scope.ctes, incoming.sources, named=scope.named
        )
        alone = Scope(scope.script, scope.visitor, scope.parent, scope.ctes, [target], named=scope.named)
        seen = scope if when.args.get("matched") else alone if when.args.get("source") else unmatched
        if condition := when.args.get("condition"):
            use("filter", condition, seen)
        written = overlaid(written, _merge_action(when.args["then"], target, incoming, seen))
    write(node.this, written, scope)
    return target, written


def _merge_action(action: exp.Expr, target: TableSource, source: Scope, scope: Scope) -> Rows:
    if type(action) is exp.Update:
        listed = action.args.get("expressions")
        if isinstance(listed, list) and listed and all(type(item) is exp.EQ for item in listed):
            return _assignments(listed, target, scope)
    elif type(action) is not exp.Insert:
        return Rows([])
    elif action.this and [function_name(call) for call in action.this.expressions] == ["values"]:
        cells = action.this.expressions[0].expressions  # BigQuery's INSERT VALUES (...) is parsed as a call.
        return matched_to_target(
            Rows([NamedValue("", evaluate(cell, scope)) for cell in cells]), [], target, scope
        )
    elif type(action.expression) is exp.Tuple:
        names = action.this.expressions if action.this else []
        return matched_to_target(
            values_rows(exp.Values(expressions=[action.expression.copy()]), scope), names, target, scope
        )
    # `*`, ROW and the bare forms take the whole incoming row, by name if all the names match.
    incoming = source.star()
    fits = all(incoming.named(column.name.lower()) for column in scope.expand(target).columns)
    if fits and target.rows.rest is None and action.find(exp.Star):
        return Rows([c for c in incoming.columns if target.rows.named(c.name.lower())])
    return incoming if action.find(exp.Star) else matched_to_target(incoming, [], target, scope)


def multiple_inserts(node: exp.Expr, scope: Scope) -> None:
    """INSERT ALL, and Hive's FROM ... INSERT ... INSERT."""
    scope = with_ctes(node, scope).child()
    source = node.args["source"]
    _from(source, [], scope)
    for branch in node.expressions:
        insert = branch.this if type(branch) is exp.ConditionalInsert else branch
        if insert is not branch and branch.expression:
            use("filter", branch.expression, scope)
        if not insert.expression:
            insert.set("expression", exp.Select(expressions=[exp.Star()]))
        if type(insert.expression) is exp.Select and not insert.expression.args.get("from_"):
            insert.expression.set("from_", exp.From(this=exp.Table(this=exp.to_identifier("__rows__"))))
        inner = scope.child()
        inner.ctes = scope.ctes | {scope.script.key(exp.to_identifier("__rows__")): scope.star()}
        _insert(insert, inner)


CHANGES: dict[type[exp.Expr], Callable[[Any, Scope], tuple[TableSource, Rows]]] = {
    exp.Insert: _insert,
    exp.Update: _update,
    exp.Delete: _delete,
    exp.Merge: _merge,
}
