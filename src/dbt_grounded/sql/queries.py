"""The rows of a query: WITH, SELECT and its clauses, and set operations."""

from collections.abc import Callable, Iterator

from sqlglot import exp

from dbt_grounded.sql import stars
from dbt_grounded.sql.calls import dotted_name
from dbt_grounded.sql.expressions import evaluate, use
from dbt_grounded.sql.facts import Flow, Join
from dbt_grounded.sql.items import select_list
from dbt_grounded.sql.pivots import pivot_statement, recognised
from dbt_grounded.sql.scope import Scope, Source
from dbt_grounded.sql.script import UseKind
from dbt_grounded.sql.sources import Conditions, add_from, add_join, add_source, values_rows
from dbt_grounded.sql.table_functions import as_subquery, renamed
from dbt_grounded.sql.values import Col, Flows, Rows, Value, computed, either, rest_of

_LATE_CLAUSES = frozenset(
    {"prewhere", "where", "connect", "group", "having", "windows", "qualify", "distinct"}
    | {"order", "sort", "cluster", "distribute", "limit"}
)


def rows_of(node: exp.Expr, scope: Scope, named: bool = True) -> Rows:
    scope = with_ctes(node, scope)
    if type(node) is exp.Select:
        return _select(node, scope, named)
    if isinstance(node, exp.SetOperation):
        return _set_operation(node, scope, named, None)
    if type(node) is exp.Values:
        return values_rows(node, scope)
    if type(node) is exp.Pivot:
        inner = scope.child()
        add_from(node.this, inner, [])
        return _ordered(node, pivot_statement(node, inner), scope)
    if type(node) in (exp.Subquery, exp.Paren) and not (node.args.get("pivots") or node.args.get("joins")):
        return _ordered(node, scope.script.rows_of(node.this, scope, named), scope)
    inner = scope.child()
    conditions: Conditions = []
    add_from(node, inner, conditions)
    join_conditions(conditions, None)
    return inner.star()


def with_ctes(node: exp.Expr, scope: Scope) -> Scope:
    with_ = node.args.get("with_")
    if not with_:
        return scope
    scope = scope.child()
    scope.ctes = dict(scope.ctes)
    script = scope.script
    scalars = {cte.alias: cte.this for cte in with_.expressions if cte.args.get("scalar")}
    if scalars:
        scope.definitions = _definitions(scalars)
    for cte in with_.expressions:
        if not cte.args.get("scalar"):
            key = script.key(cte.args["alias"].this)
            scope.ctes[key] = _cte(cte, key, scope, with_)
    return scope


def join_conditions(conditions: Conditions, aliases: dict[str, Col] | None) -> None:
    for condition, seen in conditions:
        seen.aliases = aliases
        decide("join", condition, seen)


def decide(kind: UseKind, condition: exp.Expr, scope: Scope) -> None:
    """Reads a WHERE or an ON, and notes the columns that it joins."""
    pairs: dict[frozenset[int], list[tuple[Flow, Flow]]] = {}
    joining = kind == "join" or len(scope.sources) > 1
    for term in _conjuncts(condition):
        if not (joining and type(term) in (exp.EQ, exp.NullSafeEQ)):
            use(kind, term, scope)
            continue
        left, right = (_only_copy(use(kind, side, scope)) for side in (term.this, term.expression))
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


def _cte(cte: exp.Expr, key: str, scope: Scope, with_: exp.Expr) -> Rows:
    script, names = scope.script, cte.args["alias"].columns
    body = cte.this.unnest() if type(cte.this) is exp.Subquery else cte.this
    may_recur = with_.args.get("recursive") or script.dialect.implicit_recursion
    if not (may_recur and isinstance(body, exp.SetOperation) and _reads(body, key, scope)):
        return renamed(as_subquery(script.rows_of(cte.this, scope, True), script), names, script)
    inner = with_ctes(body, scope).child()
    inner.ctes = dict(inner.ctes)

    def define(rows: Rows) -> None:
        inner.ctes[key] = renamed(as_subquery(rows, script), names, script)

    define(_set_operation(body, inner, True, define))
    rows = inner.ctes[key]
    return rows.having(rows.columns + _traversal_columns(with_, scope.over(Source("", rows))))


def _traversal_columns(with_: exp.Expr, scope: Scope) -> list[Col]:
    """What SEARCH and CYCLE add to a recursive CTE: the keys seen so far, and a flag."""
    columns = []
    for clause in filter(None, (with_.args.get("search"), with_.args.get("cycle"))):
        seen = computed(scope.star().mixed())
        keys = [
            c
            for name in clause.this.find_all(exp.Identifier)
            for c in scope.star().named(name.name.lower()) or ()
        ]
        path = computed(Rows(keys).mixed()) if keys else seen
        columns += [
            scope.script.col(name, path) for name in (clause.expression, clause.args.get("using")) if name
        ]
    return columns


def _reads(query: exp.Expr, key: str, scope: Scope) -> bool:
    return any(
        type(table.this) is exp.Identifier
        and table.db.lower() in ("", "recurring")
        and scope.script.key(table.this) == key
        for table in query.find_all(exp.Table)
    )


def _set_operation(node: exp.Expr, scope: Scope, named: bool, define: Callable[[Rows], None] | None) -> Rows:
    """With `define` it is a recursive CTE, and is read again until no column gains a flow."""
    chain = [node]
    while isinstance(chain[-1].this, exp.SetOperation) and not chain[-1].this.args.get("with_"):
        chain.append(chain[-1].this)
    chain.reverse()
    rows = rows_of(chain[0].this, scope, named or bool(node.args.get("order")) or any(map(_by_name, chain)))
    for _ in range(len(rows.columns) + 100):
        if define:
            define(rows)
        before, rows = rows, _combined(rows, chain, scope)
        if not define or _weight(rows) == _weight(before):
            return _ordered(node, rows, scope)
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
        right = rows_of(operation.expression, scope, _by_name(operation))
        if type(operation) is exp.Except:
            scope.script.use("filter", computed(right.mixed()))
        elif _by_name(operation):
            branches = [_union_by_name(_union(branches), right, operation)]
        else:
            branches.append(right)
    return _union(branches)


def _union(branches: list[Rows]) -> Rows:
    first = branches[0]
    if len(branches) == 1:
        return first
    if all(rows.rest is None and len(rows.columns) == len(first.columns) for rows in branches):
        stacks = zip(*(rows.columns for rows in branches), strict=True)
        columns = [stack[0].holding(either([column.value for column in stack])) for stack in stacks]
        return Rows(columns, is_value=first.is_value)
    # The positions in an open branch are unknown, so any of its columns may land anywhere.
    lined_up = [
        r for r in branches if first.rest is None and r.rest is None and len(r.columns) == len(first.columns)
    ]
    anywhere: Flows = {}
    for rows in branches[1:]:
        if not any(rows is other for other in lined_up):
            anywhere |= rows.mixed()
    base = _union(lined_up) if lined_up else first
    columns = [column.holding(column.value.plus(anywhere)) for column in base.columns]
    return Rows(columns, None if first.rest is None else first.rest | anywhere, first.orphaned)


def _union_by_name(left: Rows, right: Rows, operation: exp.Expr) -> Rows:
    def both(column: Col) -> Col:
        lower = column.name.lower()
        values = [
            value
            for rows in (left, right)
            for value in [c.value for c in rows.named(lower) or ()] or [rows.unnamed(lower)]
        ]
        return column.holding(either(values))

    columns = left.columns + [column for column in right.columns if not left.named(column.name.lower())]
    if on := operation.args.get("on"):
        columns = [Col(name.name, Value({})) for name in on]
    elif operation.args.get("side") == "LEFT":
        columns = left.columns
    elif operation.args.get("kind") == "INNER" and right.rest is None:
        columns = [column for column in left.columns if right.named(column.name.lower())]
    return Rows([both(column) for column in columns], rest_of((left, right)), left.orphaned or right.orphaned)


def _ordered(node: exp.Expr, rows: Rows, scope: Scope) -> Rows:
    """An ORDER BY outside a SELECT sees the result's columns. DuckDB also takes any branch's expressions."""
    order = node.args.get("order")
    if not order:
        return rows
    inner = scope.over(Source("", rows))
    inner.outputs = rows
    for term in order.expressions:
        if not _is_select_item(term.this, node):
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
    return False


def _select(node: exp.Select, outer: Scope, named: bool) -> Rows:
    scope = outer.child()
    scope.deciding = False
    dialect, args = scope.script.dialect, node.args
    if dialect.aliases_anywhere:
        scope.definitions = _definitions(_aliases_within(node))
    conditions: Conditions = []
    if from_ := args.get("from_"):
        add_from(from_.this, scope, conditions)
    for part in _in_written_order(args.get("joins") or [], args.get("laterals") or []):
        (add_join if type(part) is exp.Join else add_source)(part, scope, conditions)
    if match := args.get("match"):
        scope = outer.over(recognised(match, scope))
    aliases: dict[str, Col] = {}
    if "select" in dialect.aliases_in:
        scope.aliases = aliases
    rows = select_list(node.expressions, scope, aliases, named or bool(args.get("order")))
    if excluded := args.get("exclude"):
        rows = stars.without(rows, excluded, scope)
    join_conditions(conditions, aliases if "join" in dialect.aliases_in else None)
    for clause, body in args.items():
        if body and clause in _LATE_CLAUSES:
            _clause(clause, body, rows, aliases, scope)
    if args.get("for_"):  # FOR XML and FOR JSON pack the rows into one value.
        return Rows([Col("document", computed(rows.mixed()), guessed=True)])
    if args.get("kind") == "VALUE" and rows.columns and rows.columns[0].value.fields:
        rows = rows.columns[0].value.members()
    elif args.get("kind") != "STRUCT":
        return Rows(rows.columns, rows.rest, rows.orphaned) if rows.is_value else rows
    return Rows(rows.columns, rows.rest, rows.orphaned, is_value=True)


def _in_written_order(joins: list[exp.Expr], laterals: list[exp.Expr]) -> list[exp.Expr]:
    if not (joins and laterals):
        return joins or laterals
    return sorted(
        joins + laterals, key=lambda part: min((n.meta.get("start", 1 << 62) for n in part.walk()), default=0)
    )


def _clause(clause: str, node: exp.Expr, rows: Rows, aliases: dict[str, Col], scope: Scope) -> None:
    dialect = scope.script.dialect
    like = {"prewhere": "where", "connect": "where", "windows": "select"}.get(clause, clause)
    if like not in ("where", "group", "having", "qualify", "select"):
        like = "order"
    scope.aliases = aliases if like in dialect.aliases_in else None
    scope.outputs = rows if like in dialect.outputs_first_in else None
    if clause in ("where", "prewhere", "having", "qualify"):
        decide("filter", node.this, scope)
    elif clause == "windows":
        for window in node:  # type: ignore[attr-defined]
            evaluate(window, scope)
    elif clause == "connect":
        use("join", node, scope)
    elif clause == "distinct":
        on = node.args.get("on")
        for key in (on.expressions if type(on) is exp.Tuple else [on]) if on else ():
            _key("group", key, rows, scope)
    elif clause == "limit":
        for key in node.expressions:
            _key("group", key, rows, scope)
        if isinstance(node.expression, exp.Query):
            use("filter", node.expression, scope)
    else:
        for key in node.iter_expressions():
            _key(
                "group" if clause == "group" else "order",
                key.this if type(key) is exp.Ordered else key,
                rows,
                scope,
            )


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
        aliases, outputs, scope.aliases, scope.outputs = scope.aliases, scope.outputs, None, None
        use(kind, key, scope)
        scope.aliases, scope.outputs = aliases, outputs
    else:
        use(kind, key, scope)


def _aliases_within(select: exp.Select) -> dict[str, exp.Expr]:
    nodes = select.walk(prune=lambda node: node is not select and isinstance(node, exp.Query | exp.Join))
    return {node.alias: node.this for node in nodes if type(node) is exp.Alias}


def _definitions(expressions: dict[str, exp.Expr]) -> Callable[[str, Scope], Value | None]:
    """ClickHouse's aliases, each read where it is first used. In its own definition a name is the column."""
    values: dict[str, Value | None] = {}

    def look_up(name: str, scope: Scope) -> Value | None:
        if name in expressions and name not in values:
            values[name] = None
            values[name] = evaluate(expressions[name], scope)
        return values.get(name)

    return look_up
