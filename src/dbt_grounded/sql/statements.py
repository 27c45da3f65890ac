"""What each kind of statement returns or writes."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from dbt_grounded.sql import queries
from dbt_grounded.sql.calls import dotted_name
from dbt_grounded.sql.columns import resolve, sources_named
from dbt_grounded.sql.expressions import assign, evaluate, use
from dbt_grounded.sql.items import select_list
from dbt_grounded.sql.scope import Scope, Source
from dbt_grounded.sql.sources import Conditions, add_from, add_join, values_rows
from dbt_grounded.sql.table_functions import as_subquery, renamed
from dbt_grounded.sql.tables import is_temporary, name_parts, relation_of, table_source, temporary_key
from dbt_grounded.sql.values import NOTHING, Col, Rows, Value, computed, either, rest_of

QUERIES = (exp.Query, exp.Values, exp.Pivot, exp.Table)


def run(statement: exp.Expr, scope: Scope) -> bool:
    """False for a statement that has no rule here."""
    if isinstance(statement, QUERIES):
        _query(statement, scope)
    elif type(statement) in _CHANGES:
        if returned := rows_of(statement, scope, True):
            if statement.args.get("returning") and not statement.args["returning"].args.get("into"):
                scope.script.result(returned)
    elif rule := _OTHERS.get(type(statement)):
        rule(statement, scope)
    else:
        return False
    return True


def rows_of(node: exp.Expr, scope: Scope, named: bool) -> Rows:
    """A query's rows, or those that a change returns: Postgres lets one stand in a CTE."""
    change = _CHANGES.get(type(node))
    if not change:
        return queries.rows_of(node, scope, named)
    scope = queries.with_ctes(node, scope).child()
    target, written = change(node, scope)
    returning = node.args.get("returning")
    if not returning:
        return Rows([])
    after = _overlaid(target.rows, written)
    inner = scope.over(Source(target.name, after, table=target.table))
    inner.sources += [
        source for source in scope.sources if source is not target and type(node) is not exp.Insert
    ]
    for name in ("inserted", "new", "deleted", "old"):
        inner.add(Source(name, after, table=target.table), qualified_only=True)
    rows = select_list(returning.expressions, inner, {})
    if into := returning.args.get("into"):
        _write(exp.Table(this=into.copy()) if type(into) is not exp.Table else into, rows, scope)
    return rows


def _query(query: exp.Expr, scope: Scope) -> None:
    rows = rows_of(query, scope, True)
    first = query
    while isinstance(first, exp.SetOperation):
        first = first.this
    into = first.args.get("into")
    if not into:
        for item in query.expressions if scope.script.dialect.grammar == "tsql" else ():
            if type(item) is exp.EQ and type(item.this) is exp.Parameter:
                scope.script.variables[item.this.name.lower()] = evaluate(item.expression, scope)
        scope.script.result(rows)
    elif into.this and name_parts(into.this, scope.script):
        if into.this.name != "__condition__":
            _define(into.this, rows, bool(into.args.get("temporary")), scope)
    else:
        for variable in into.find_all(exp.Parameter, exp.Placeholder):
            assign(variable.name, computed(rows.mixed()), scope)


def _define(table: exp.Expr, rows: Rows, temporary: bool, scope: Scope) -> None:
    """Creates a table."""
    script = scope.script
    parts, rows = name_parts(table, script), as_subquery(rows, script)
    if not parts:
        script.result(rows, table.name or "a table that is named when the statement runs")
        return
    relation = relation_of(parts, script)
    if temporary or is_temporary(parts):
        script.temporary[temporary_key(parts)] = script.created[relation.folded()] = rows
        script.fleeting.add(relation.folded())
        return
    script.created[relation.folded()] = rows
    script.result(rows, relation)


def _write(table: exp.Expr, rows: Rows, scope: Scope) -> None:
    """Adds values to the columns of a table that exists."""
    script = scope.script
    parts = name_parts(table, script)
    if not parts:
        variable = f"@{table.name.lower()}"
        if variable in script.temporary:
            script.temporary[variable] = _overlaid(script.temporary[variable], rows)
        else:
            script.result(rows, table.name or "a table that is named when the statement runs")
        return
    relation = relation_of(parts, script)
    key = relation.folded()
    if key in script.created:
        script.created[key] = _overlaid(script.created[key], rows)
    if key in script.fleeting:
        script.temporary[temporary_key(parts)] = script.created[key]
    else:
        script.result(rows, relation)


def _overlaid(table: Rows, written: Rows) -> Rows:
    def after(column: Col) -> Col:
        lower = column.name.lower()
        new = [other.value for other in written.named(lower) or ()] or [written.unnamed(lower)]
        return column.holding(either([column.value, *new]))

    added = [column for column in written.columns if not table.named(column.name.lower())]
    return Rows([*map(after, table.columns), *added], rest_of((table, written)), table.orphaned)


def _target(table: exp.Expr, scope: Scope) -> Source:
    script = scope.script
    if parts := name_parts(table, script):
        source = table_source(parts, scope)
    else:
        source = Source(table.name, script.temporary.get(f"@{table.name.lower()}") or Rows([], {}))
    if table.alias:
        source.name, source.spelling = table.alias, None
    return source


def _placed(rows: Rows, names: list[exp.Expr], target: Source, scope: Scope) -> Rows:
    """Gives written values the names of the columns that they land in."""
    if names:
        for name in names:
            resolve(
                dotted_name(name) or [name],
                Scope(scope.script, sources=[target], named={target.name.lower(): [target]}),
            )
        names = [(dotted_name(name) or [name])[-1] for name in names]
        return Rows(renamed(rows, names, scope.script).columns[: len(names)])
    columns = target.rows.columns
    if target.rows.rest is not None or len(rows.columns) > len(columns):
        return rows
    if rows.rest is not None:
        return Rows([Col(column.name, computed(rows.mixed())) for column in columns])
    return Rows(
        [
            Col(into.name, new.value, None, new.offset)
            for into, new in zip(columns, rows.columns, strict=False)
        ]
    )


def _insert(node: exp.Expr, scope: Scope) -> tuple[Source, Rows]:
    script, table = scope.script, node.this
    names = table.expressions if type(table) is exp.Schema else []
    table = table.this if type(table) is exp.Schema else table
    query = node.expression or node.args.get("source")
    rows = rows_of(query, scope, True) if query else Rows([])
    if type(table) is exp.Directory or node.args.get("is_function"):
        script.result(rows, table.name)
        return Source("", Rows([])), rows
    target = _target(table, scope)
    if alias := table.args.get("alias"):
        names = names or alias.columns
    partition = table.args.get("partition") or node.args.get("partition")
    fixed = {e.this.name.lower() for e in partition.expressions if type(e) is exp.EQ} if partition else set()
    if not node.args.get("by_name"):
        free = target.rows.having([c for c in target.rows.columns if c.name.lower() not in fixed])
        rows = _placed(rows, names, Source(target.name, free, table=target.table), scope)
    conflict = node.args.get("conflict")
    if conflict and conflict.expressions:
        inner = scope.over(target)
        proposed = _overlaid(target.rows.mapped(lambda flows: {}), rows)
        for name in dict.fromkeys(("excluded", query.alias if query else "")):
            inner.add(Source(name, proposed), qualified_only=True)
        if script.dialect.grammar == "mysql" and type(query) is exp.Select and query.args.get("from_"):
            inner.parent = sources = scope.child()
            _from(query.args["from_"].this, query.args.get("joins") or [], sources)
        rows = _overlaid(rows, _assignments(conflict.expressions, target, inner))
        if where := conflict.args.get("where"):
            use("filter", where, inner)
    _write(table, rows, scope)
    return target, rows


def _from(first: exp.Expr, joins: list[exp.Expr], scope: Scope) -> None:
    conditions: Conditions = []
    add_from(first, scope, conditions)
    for join in joins:
        add_join(join, scope, conditions)
    queries.join_conditions(conditions, None)


def _changed_table(table: exp.Expr, others: list[exp.Expr], scope: Scope) -> tuple[exp.Expr, Source]:
    """Puts a change's tables in scope. In T-SQL and Redshift the target may be one of those in FROM."""
    listed = [t for other in others for t in (other, *(join.this for join in other.args.get("joins") or ()))]
    same = [
        t
        for t in listed
        if type(t) is exp.Table
        and not table.alias
        and table.name.lower()
        in (t.alias_or_name.lower(), t.name.lower() if scope.script.dialect.grammar == "tsql" else "")
        and table.db.lower() in ("", t.db.lower())
    ]
    for source in others if same else [table, *others]:
        _from(source, [], scope)
    table = same[0] if same else table
    named = scope.named.get(table.alias_or_name.lower())
    return table, named[0] if named else scope.sources[0]


def _assignments(assignments: list[exp.Expr], target: Source, scope: Scope) -> Rows:
    columns = []
    own = Scope(scope.script, sources=[target], named=scope.named)
    for assignment in assignments:
        left, value = assignment.this, evaluate(assignment.expression, scope)
        places = left.expressions if type(left) is exp.Tuple else [left.unnest()]
        members = value.members().columns
        for at, place in enumerate(places):
            while type(place) is exp.Bracket:
                place = place.this
            part = members[at].value if len(members) == len(places) > 1 else value
            if not (parts := dotted_name(place)):
                assign(place.name, part, scope)
                continue
            qualified = len(parts) > 1 and sources_named(parts[:1], scope)
            elsewhere = (
                not qualified
                and scope.script.dialect.grammar == "mysql"
                and not target.rows.named(parts[0].name.lower())
            )
            resolve(
                parts if qualified or target.rows.named(parts[0].name.lower()) else parts[:1],
                scope if elsewhere else own,
            )
            whole = len(parts) == 1 + bool(qualified)
            columns.append(
                scope.script.col(parts[bool(qualified)], part if whole else computed(part.mixed()))
            )
    return Rows(columns)


def _update(node: exp.Expr, scope: Scope) -> tuple[Source, Rows]:
    from_ = node.args.get("from_")
    table, target = _changed_table(node.this, [from_.this] if from_ else [], scope)
    rows = _assignments(node.expressions, target, scope)
    if where := node.args.get("where"):
        queries.decide("filter", where.this, scope)
    _write(table, rows, scope)
    return target, rows


def _delete(node: exp.Expr, scope: Scope) -> tuple[Source, Rows]:
    table = node.this or node.args["tables"][0]
    _, target = _changed_table(table, node.args.get("using") or [], scope)
    if where := node.args.get("where"):
        queries.decide("filter", where.this, scope)
    return target, Rows([])


def _merge(node: exp.Expr, scope: Scope) -> tuple[Source, Rows]:
    target = _target(node.this, scope)
    incoming = scope.child()
    _from(node.args["using"], [], incoming)
    scope.add(target)
    for source in incoming.sources:
        scope.add(source)
    if condition := node.args.get("on"):
        queries.decide("join", condition, scope)
    written = Rows([])
    for when in node.args["whens"].expressions:
        unmatched = Scope(scope.script, scope.parent, scope.ctes, incoming.sources, named=scope.named)
        alone = Scope(scope.script, scope.parent, scope.ctes, [target], named=scope.named)
        seen = scope if when.args.get("matched") else alone if when.args.get("source") else unmatched
        if condition := when.args.get("condition"):
            use("filter", condition, seen)
        written = _overlaid(written, _merge_action(when.args["then"], target, incoming.star(), seen))
    _write(node.this, written, scope)
    return target, written


def _merge_action(action: exp.Expr, target: Source, incoming: Rows, scope: Scope) -> Rows:
    if type(action) is exp.Update:
        listed = action.args.get("expressions")
        if isinstance(listed, list) and listed and all(type(item) is exp.EQ for item in listed):
            return _assignments(listed, target, scope)
    elif type(action) is not exp.Insert:
        return Rows([])
    elif type(action.expression) is exp.Tuple:
        names = action.this.expressions if action.this else []
        return _placed(
            values_rows(exp.Values(expressions=[action.expression.copy()]), scope), names, target, scope
        )
    # `*`, ROW and the bare forms take the whole incoming row: by name where the names fit.
    fits = all(incoming.named(column.name.lower()) for column in target.rows.columns)
    if fits and target.rows.rest is None and action.find(exp.Star):
        return Rows([c for c in incoming.columns if target.rows.named(c.name.lower())])
    return incoming if action.find(exp.Star) else _placed(incoming, [], target, scope)


def _inserts(node: exp.Expr, scope: Scope) -> None:
    """INSERT ALL, and Hive's FROM ... INSERT ... INSERT."""
    scope = queries.with_ctes(node, scope).child()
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


def _create(node: exp.Expr, scope: Scope) -> None:
    script, table = scope.script, node.this
    kind = node.text("kind").upper()
    clone = node.args.get("clone")
    if kind not in ("TABLE", "VIEW"):
        if clone:
            script.gap(f"A clone of a {kind.lower()} copies tables that the statement does not name")
        return
    scope = queries.with_ctes(node, scope)
    defined = table.expressions if type(table) is exp.Schema else []
    names = [d for d in defined if type(d) in (exp.Identifier, exp.ColumnDef)]
    like = node.find(exp.LikeProperty)
    if query := (clone.this if clone else node.expression):
        rows = rows_of(query, scope, True)
        by_name = script.dialect.grammar == "mysql" and all(type(d) is exp.ColumnDef for d in names)
        rows = rows if by_name else renamed(rows, names, script)
    else:
        rows = rows_of(like.this, scope, True).mapped(lambda flows: {}) if like else Rows([])
        rows = rows.having(
            rows.columns + [script.col(d.this if type(d) is exp.ColumnDef else d, NOTHING) for d in names]
        )
        rows = rows if rows.columns else Rows([], {})
    properties = node.args.get("properties")
    temporary = bool(properties and properties.find(exp.TemporaryProperty, exp.VolatileProperty))
    _define(table.this if type(table) is exp.Schema else table, rows, temporary, scope)


def _cache(node: exp.Expr, scope: Scope) -> None:
    if node.expression:
        _define(node.this, rows_of(node.expression, scope, True), True, scope)


def _copy(node: exp.Expr, scope: Scope) -> None:
    script, files = scope.script, node.args.get("files") or []
    table = node.this.this if type(node.this) is exp.Schema else node.this
    names = node.this.expressions if type(node.this) is exp.Schema else []
    if not node.args.get("kind"):  # COPY ... TO
        rows = rows_of(table, scope, True)
        inner = scope.over(Source("", rows))
        rows = Rows([script.col(name, resolve([name], inner)) for name in names]) if names else rows
        script.result(rows, files[0].name if files else "a file")
    elif not name_parts(table, script):  # COPY INTO a stage or a location
        for source in files:
            script.result(rows_of(source, scope, True), table.name)
    else:
        target = _target(table, scope)
        _placed(Rows([], {}), names, target, scope)
        for source in files:
            if any(name_parts(read, script) for read in source.find_all(exp.Table)):
                _write(table, _placed(rows_of(source, scope, True), names, target, scope), scope)


def _export(node: exp.Expr, scope: Scope) -> None:
    options = node.args["options"].expressions
    place = next((option.text("value") for option in options if option.name.lower() == "uri"), "a file")
    scope.script.result(rows_of(node.this, scope, True), place)


def _alter(node: exp.Expr, scope: Scope) -> None:
    """Most alterations move no data. Those that rename or compute a column do."""
    script, table = scope.script, node.this
    for action in node.args.get("actions") or ():
        if isinstance(action, exp.Query):
            _define(table, rows_of(action, scope, True), False, scope)
        elif type(action) is exp.AlterRename and node.text("kind").upper() in ("TABLE", "VIEW"):
            old, new = name_parts(table, script), action.this
            if old and len(old) > 1 and not new.args.get("db"):
                new = exp.Table(
                    this=new.this.copy(), db=old[-2].copy(), catalog=old[-3].copy() if old[2:] else None
                )
            fleeting = bool(old and relation_of(old, script).folded() in script.fleeting)
            _define(new, _target(table, scope).rows, fleeting, scope)
        elif type(action) is exp.SwapTable:
            one, other = _target(table, scope).rows, _target(action.this, scope).rows
            _define(table, other, False, scope)
            _define(action.this, one, False, scope)
        elif type(action) is exp.RenameColumn:
            value = evaluate(action.this, scope.over(_target(table, scope)))
            _write(table, Rows([script.col(action.args["to"].this, value)]), scope)
        elif type(action) in (exp.ColumnDef, exp.AlterColumn):
            _altered_column(table, action, scope)
        elif type(action) is exp.Schema:
            for column in action.expressions:
                _altered_column(table, column, scope)
        elif action.find(exp.Table) and type(action) is exp.ReplacePartition:
            _write(table, rows_of(action.args["source"], scope, True), scope)


def _altered_column(table: exp.Expr, column: exp.Expr, scope: Scope) -> None:
    script = scope.script
    computing = (
        exp.ComputedColumnConstraint,
        exp.GeneratedAsIdentityColumnConstraint,
        exp.DefaultColumnConstraint,
    )
    formulas = [
        f for f in (column.args.get("using"), *column.find_all(*computing)) if f and f.find(exp.Column)
    ]
    if formulas:
        inner = scope.over(_target(table, scope))
        value = computed(either([evaluate(formula, inner) for formula in formulas]).mixed())
        _write(table, Rows([Col(column.name, value)]), scope)
    elif type(column) is exp.ColumnDef and (parts := name_parts(table, script)):
        # Later statements may name the new column.
        key = relation_of(parts, script).folded()
        if key in script.fleeting:
            _write(table, Rows([Col(column.name, NOTHING)]), scope)
        else:
            script.added.setdefault(key, []).append(Col(column.name, NOTHING))


def _set(node: exp.Expr, scope: Scope) -> None:
    for item in node.expressions:
        if type(item.this) is exp.EQ:
            left = item.this.this
            _assign_all(left.expressions if type(left) is exp.Tuple else [left], item.this.expression, scope)


def _declare(node: exp.Expr, scope: Scope) -> None:
    for item in node.expressions:
        names = item.this if isinstance(item.this, list) else [item.this]
        if type(columns := item.args.get("kind")) is exp.Schema:
            rows = Rows(
                [Col(column.name, NOTHING) for column in columns.expressions if type(column) is exp.ColumnDef]
            )
            scope.script.temporary[f"@{names[0].name.lower()}"] = rows
        else:
            _assign_all(names, item.args.get("default") or exp.Null(), scope)


def _assign_all(names: list[exp.Expr], expression: exp.Expr, scope: Scope) -> None:
    # Outside a query a bare word is a setting's value or another variable, not a column.
    values: list[Value] = []
    for node in expression.walk(prune=lambda node: isinstance(node, exp.Query)):
        if isinstance(node, exp.Query):
            values.append(evaluate(node, scope))
        elif isinstance(node, exp.Parameter | exp.Column | exp.Var | exp.Literal):
            values.append(scope.script.variables.get(node.name.lower(), NOTHING))
    for name in names:
        assign(name.name, computed(either([NOTHING, *values]).mixed()), scope)


def _use(node: exp.Expr, scope: Scope) -> None:
    script, kind = scope.script, node.text("kind").lower()
    parts = [part.name for part in name_parts(node.this, script) or ()] if node.this else []
    database_first = script.dialect.grammar in ("snowflake", "tsql")
    if kind not in ("", "database", "schema", "catalog") or not parts:
        return
    if len(parts) > 1:
        script.database, script.schema = parts[-2:]
    elif (
        kind == "catalog"
        or (database_first and kind != "schema")
        or parts[0].lower() == script.database.lower()
    ):
        script.database = parts[0]
    else:
        script.schema = parts[0]


def _summarize(node: exp.Expr, scope: Scope) -> None:
    """It shows each column's least and greatest value."""
    scope.script.result(Rows([], rows_of(node.this, scope, False).mixed()))


_CHANGES: dict[type[exp.Expr], Callable[[Any, Scope], tuple[Source, Rows]]] = {
    exp.Insert: _insert,
    exp.Update: _update,
    exp.Delete: _delete,
    exp.Merge: _merge,
}

_OTHERS: dict[type[exp.Expr], Callable[[Any, Scope], None]] = {
    exp.Create: _create,
    exp.Cache: _cache,
    exp.MultitableInserts: _inserts,
    exp.Copy: _copy,
    exp.Export: _export,
    exp.Alter: _alter,
    exp.Set: _set,
    exp.Declare: _declare,
    exp.Use: _use,
    exp.Summarize: _summarize,
}
