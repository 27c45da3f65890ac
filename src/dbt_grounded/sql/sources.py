"""The FROM clause: puts each table, subquery and function in scope, and joins them."""

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.sql.calls import arguments, dotted_name, function_name
from dbt_grounded.sql.columns import find, resolve, sources_named
from dbt_grounded.sql.expressions import evaluate
from dbt_grounded.sql.facts import Join
from dbt_grounded.sql.pipes import PIPE_INPUT, PIPE_STEP
from dbt_grounded.sql.pivots import pivoted
from dbt_grounded.sql.scope import Scope, Source
from dbt_grounded.sql.stars import spelled_out
from dbt_grounded.sql.table_functions import as_subquery, function_rows, renamed, unknown_rows, unnested
from dbt_grounded.sql.tables import name_parts, table_source
from dbt_grounded.sql.values import NOTHING, Col, Rows, Value, computed, either, side_by_side

Conditions = list[tuple[exp.Expr, Scope]]
"""Each ON with what it can see. They are read after the select list, whose aliases some dialects allow."""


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
        source = _aliased(Source("", as_subquery(inner.star(), scope.script)), alias, scope)
    else:
        source = _source(node, scope)
    for pivot in node.args.get("pivots") or ():
        source = _pivoted(pivot, scope.over(source), source.name)
    scope.add(source)


def add_join(join: exp.Expr, scope: Scope, conditions: Conditions) -> None:
    args, script = join.args, scope.script
    kind, side = args.get("kind"), args.get("side")
    if kind == "ARRAY":
        return _array_join([join.this, *join.expressions], scope)
    if type(join.this) is exp.Subquery and join.this.alias.startswith(PIPE_STEP):
        return _pipe_step(join.this, scope)
    first_right = len(scope.sources)
    if not (kind or side or args.get("on") or args.get("using") or args.get("method")):
        scope.comma = first_right
    comma, left_names = scope.comma, dict(scope.named) if kind in ("SEMI", "ANTI") else None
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
            conditions.append((condition, seen))
    left, right = scope.sources[comma:first_right], scope.sources[first_right:]
    names = [(dotted_name(name) or [name])[-1] for name in args.get("using") or ()]
    if args.get("method") == "NATURAL":
        names = _common_names(left, right)
    if names:
        before = scope.sources[:comma]
        if not all(any(s.rows.named(name.name.lower()) for s in left) for name in names):
            before, left = [], before + left
        joined = _using(names, left, right, side, scope)
        if left_names is None or script.dialect.aliases_anywhere:
            scope.sources = before + joined
    if left_names is not None and not script.dialect.aliases_anywhere:
        if side == "RIGHT":
            scope.sources = right
        else:
            scope.sources, scope.named = scope.sources[:first_right], left_names
    for pivot in args.get("pivots") or ():
        _replace_all(_pivoted(pivot, scope, ""), scope)
    return None


def values_rows(node: exp.Expr, scope: Scope) -> Rows:
    table = [_cells(row, scope) for row in node.expressions]
    stacks = [[row[at] for row in table if at < len(row)] for at in range(max(map(len, table), default=0))]
    name = scope.script.dialect.values_column
    return Rows([Col(name.format(at, at + 1), either(stack)) for at, stack in enumerate(stacks)])


def _cells(row: exp.Expr, scope: Scope) -> list[Value]:
    cells = row.expressions if type(row) is exp.Tuple else [row]
    if (
        len(cells) == 1
        and function_name(cells[0]) == "row"
        and scope.script.dialect.grammar in ("mysql", "trino")
    ):
        cells = arguments(cells[0])
    return [NOTHING if type(cell) is exp.Literal else evaluate(cell, scope) for cell in cells]


def _is_parenthesised_join(node: exp.Expr) -> bool:
    inner = node.this
    if type(inner) is exp.Subquery:
        return bool(inner.args.get("joins") or inner.args.get("alias")) or _is_parenthesised_join(inner)
    return isinstance(inner, exp.Table | exp.Unnest | exp.Lateral) or bool(
        type(inner) is exp.Values and inner.args.get("alias")
    )


def _source(node: exp.Expr, scope: Scope) -> Source:
    script, kind, alias = scope.script, type(node), node.args.get("alias")
    if kind is exp.Table and (parts := name_parts(node, script)):
        if script.dialect.paths_in_from and _is_path(parts, scope):
            return _element_source(resolve(parts, scope), alias.this if alias else parts[-1], scope)
        return _aliased(table_source(parts, scope), alias, scope)
    if kind is exp.TableAlias:
        return table_source([node.this], scope)
    if kind is exp.AtIndex or (
        kind is exp.Pivot
        and type(node.this) in (exp.AtIndex, exp.Table)
        and not node.expressions
        and node.args.get("unpivot")
    ):
        return _indexed_source(node, scope)
    if kind is exp.Values:
        return _aliased(Source("", values_rows(node, scope)), alias, scope)
    if kind is exp.Subquery or (kind is exp.Lateral and isinstance(node.this, exp.Query | exp.Values)):
        lateral = kind is exp.Lateral or script.dialect.implicit_lateral
        seen = scope if lateral else replace(scope, sources=[], named={}, definitions=None)
        rows = script.rows_of(node.this, seen, True)
        source = Source("", as_subquery(rows, script))
        return _aliased(source, alias or node.this.args.get("alias"), scope)
    if isinstance(node, exp.Query | exp.Pivot):
        return Source("", script.rows_of(node, scope, True))
    if kind is exp.Stream:
        return _source(node.this, scope)
    return _function_source(node, scope)


def _function_source(node: exp.Expr, scope: Scope) -> Source:
    script, alias = scope.script, node.args.get("alias")
    call = node if type(node) is exp.Unnest else node.this
    if call is not None and call.is_string and type(node) is exp.TableFromRows:
        return _aliased(table_source(spelled_out(call, script), scope), alias, scope)
    if type(call) is exp.Parameter and (rows := script.temporary.get(f"@{call.name.lower()}")):
        return _aliased(Source(call.name, rows), alias, scope)
    names = alias.columns if alias else []
    if type(call) is exp.Unnest and script.dialect.unnest == "value":
        return _unnested_value(call, names[0] if names else alias and alias.this, scope)
    if calls := node.args.get("rows_from"):
        rows = side_by_side([_source(inner, scope).rows for inner in calls])
    elif type(call) is exp.Unnest:
        rows = unnested(call, scope, len(names))
    else:
        qualified = node.args.get("db") and node.text("db").lower() not in ("pg_catalog", "main", "system")
        rows = (not qualified and function_rows(call, scope, len(names))) or unknown_rows(call, scope, names)
    name = function_name(call) if call else ""
    value = None
    if script.dialect.unnamed == "function" and len(rows.columns) == 1 and rows.rest is None:
        # In Postgres a function of one column is that column, and the alias names it.
        value = rows.columns[0].value
        if alias and alias.this and rows.columns[0].name == name:
            rows = Rows([script.col(alias.this, value)])
    if node.args.get("ordinality"):
        rows = rows.having([*rows.columns, Col("ordinality", NOTHING)])
    offset = call.args.get("offset") if type(call) is exp.Unnest else None
    source = _aliased(Source(name, rows, value=value), alias, scope)
    if offset:
        counter = script.col(offset, NOTHING) if isinstance(offset, exp.Expr) else Col("ordinality", NOTHING)
        source.rows = source.rows.having([*source.rows.columns, counter])
    return source


def _unnested_value(call: exp.Expr, name: exp.Expr | None, scope: Scope) -> Source:
    array = call.expressions[0]
    source = _element_source(evaluate(array, scope), name, scope)
    unsure = any(s.rows.rest is not None for s in scope.sources) or type(array) is exp.Dot
    if source.value and not source.value.fields and unsure and source.value.flows:
        source.rows = Rows(source.rows.columns, source.value.mixed())
    if isinstance(offset := call.args.get("offset"), exp.Expr):
        source.rows = source.rows.having([*source.rows.columns, scope.script.col(offset, NOTHING)])
    return source


def _element_source(array: Value, name: exp.Expr | None, scope: Scope) -> Source:
    """Each row is an element. In BigQuery a struct's fields are then columns."""
    element = array.picked()
    spread = element.fields and scope.script.dialect.unnest == "value"
    rows = element.members() if spread or not name else Rows([scope.script.col(name, element)])
    return Source(name.name if name else "", rows, value=element)


def _indexed_source(node: exp.Expr, scope: Scope) -> Source:
    """Redshift's `t.items AS item AT position` and `UNPIVOT t.doc AS value AT key`."""
    by_key = type(node) is exp.Pivot
    node = node.this if by_key else node
    index = node.expression if type(node) is exp.AtIndex else None
    path = node.this if index else node.to_column()  # type: ignore[attr-defined]
    array = evaluate(path, scope)
    name = path.args.get("alias") or path.this
    source = _element_source(computed(array.mixed()) if by_key else array, name, scope)
    if index:
        position = scope.script.col(index, computed(array.mixed()) if by_key else NOTHING)
        source.rows = source.rows.having([*source.rows.columns, position])
    return source


def _is_path(parts: list[exp.Expr], scope: Scope) -> bool:
    """Whether `a.b` is a column of a table in scope, rather than a schema's table."""
    if len(parts) < 2:
        return False
    if sources := sources_named(parts[:1], scope):
        # `FROM shop.orders AS shop JOIN shop.items` is rare, but it is no mistake.
        source = sources[0]
        is_schema = source.relation and source.relation.schema == source.name.lower()
        return not is_schema or bool(source.rows.named(parts[1].name.lower()))
    level: Scope | None = scope
    while level:
        if any(c.value.fields for s in level.sources for c in s.rows.named(parts[0].name.lower()) or ()):
            return True
        level = level.parent
    return False


def _aliased(source: Source, alias: exp.Expr | None, scope: Scope) -> Source:
    if not alias:
        return source
    if names := alias.args.get("columns"):
        source.rows, source.table = renamed(source.rows, names, scope.script), -1
    if name := alias.this:
        source.name, source.spelling, source.relation = name.name, scope.script.spelling(name), None
    return source


def _pivoted(pivot: exp.Expr, scope: Scope, name: str) -> Source:
    return _aliased(Source(name, pivoted(pivot, scope)), pivot.args.get("alias"), scope)


def _replace_all(source: Source, scope: Scope) -> None:
    scope.sources, scope.named, scope.comma = [], {}, 0
    scope.add(source)


def _pipe_step(step: exp.Expr, scope: Scope) -> None:
    """One operator of pipe syntax, which `pipes` has made a subquery over the rows so far."""
    inner = scope.child()
    inner.ctes = scope.ctes | {PIPE_INPUT: scope.star()}
    rows = scope.script.rows_of(step.this, inner, True)
    name, named = step.alias.removeprefix(PIPE_STEP), scope.named
    _replace_all(Source("" if name == "*" else name, rows), scope)
    if name == "*":
        scope.named = named


def _array_join(arrays: list[exp.Expr], scope: Scope) -> None:
    """ClickHouse's ARRAY JOIN. Without an alias the elements take the array's own name."""
    for array in arrays:
        alias = array.args.get("alias")
        inner = array.this if type(array) in (exp.Table, exp.Alias) else array
        parts = name_parts(array, scope.script) or dotted_name(inner)
        name = alias.this if type(alias) is exp.TableAlias else alias
        value = find(parts, scope) if parts else evaluate(inner, scope)
        if parts and value is None:
            prefix = f"{parts[-1].name}."
            nested = [c for c in scope.star().columns if c.name.startswith(prefix)]
            members = Rows([Col(c.name.removeprefix(prefix), c.value) for c in nested])
            value = members.as_struct() if nested else resolve(parts, scope)
        if name and value:
            column = scope.script.col(name, value.picked())
            scope.bound = (scope.bound or {}) | {column.name.lower(): column.value}


def _common_names(left: list[Source], right: list[Source]) -> list[exp.Expr]:
    names = {c.name.lower(): c.name for source in left for c in source.rows.columns}
    return [
        exp.Identifier(this=name) for lower, name in names.items() if any(s.rows.named(lower) for s in right)
    ]


def _using(
    names: list[exp.Expr], left: list[Source], right: list[Source], side: str | None, scope: Scope
) -> list[Source]:
    """The sources after USING has made one column of each pair."""
    script = scope.script
    merged: dict[str, Col] = {}
    pairs = []
    for name in names:
        lower = name.name.lower()
        a, b = (_joined_column(name, sources, scope) for sources in (left, right))
        script.use("join", a.value)
        script.use("join", b.value)
        values = {"RIGHT": [b.value], "FULL": [a.value, b.value]}.get(side or "", [a.value])
        merged[lower] = a.holding(either(values))
        if a.value.source and b.value.source:
            pairs.append((a.value.source, b.value.source))
    if pairs:
        script.joins[Join(tuple(pairs), script.offset)] = None
    sources, placed = [], set()
    for source in (*left, *right):
        if not any(source.rows.named(lower) for lower in merged):
            sources.append(source)
            continue
        columns = []
        for column in source.rows.columns:
            lower = column.name.lower()
            if lower not in merged:
                columns.append(column)
            elif lower not in placed and not script.dialect.using_columns_first:
                placed.add(lower)
                columns.append(merged[lower])
        sources.append(replace(source, rows=source.rows.having(columns)))
    front = [column for lower, column in merged.items() if lower not in placed]
    table = next((s.table for s in left if s.rows.named(names[0].name.lower())), -1)
    return [Source("", Rows(front), table=table), *sources] if front else sources


def _joined_column(name: exp.Expr, sources: list[Source], scope: Scope) -> Col:
    script = scope.script
    found = [column for source in sources for column in source.rows.named(name.name.lower()) or ()]
    if "start" not in name.meta:  # A natural join names nothing.
        return found[0].holding(either([column.value for column in found]))
    known = script.references.get(name.meta["start"])
    value = resolve([name], Scope(script, sources=sources))
    if known and known.bucket == "hallucinated":
        script.references[known.offset] = known
    return found[0].holding(value) if found else script.col(name, value)
