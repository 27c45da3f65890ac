"""Columns that are chosen without being named: stars, COLUMNS(...) and positions."""

from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate
from dbt_grounded.sql.expressions.patterns import name_test
from dbt_grounded.sql.facts import Mistake, Reference
from dbt_grounded.sql.names.columns import Parts, find, matching, resolve, sources_named, unknown_qualifier
from dbt_grounded.sql.parsing.calls import dotted_name, qualifier
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed, side_by_side

NAME_TESTS = (exp.Like, exp.ILike, exp.Glob, exp.SimilarTo, exp.RegexpFullMatch, exp.Not, exp.Escape)


def expand(node: exp.Expr, scope: Scope) -> Rows | None:
    """The columns of `*`, `t.*` or `(expression).*`. Returns None if the node is not a star."""
    kind = type(node)
    if kind is exp.Star:
        return _modified(scope.sources, node, scope)
    if kind is exp.Column and type(node.this) is exp.Star:
        return _modified(_owners(qualifier(node), node.this, scope), node.this, scope)
    if kind is exp.Dot and type(node.expression) is exp.Star:
        parts = dotted_name(node.this.unnest())
        if parts and type(node.this) is not exp.Paren:
            sources = _owners(parts, node.expression, scope)
        else:
            sources = [TableSource("", evaluate(node.this, scope).members())]
        return _modified(sources, node.expression, scope)
    if kind is exp.Columns and node.args.get("unpack"):
        return chosen(node, scope)
    if kind is exp.Anonymous and node.name.lower() == "unpack" and len(node.expressions) == 1:
        return chosen(node.expressions[0], scope) if type(node.expressions[0]) is exp.Columns else None
    subject = node
    while type(subject) in NAME_TESTS:
        subject = subject.this
    rows = subject is not node and subject.is_star and expand(subject, scope)
    return _filtered(rows, node, scope.script) if rows else None


def chosen(node: exp.Expr, scope: Scope) -> Rows:
    """The columns of COLUMNS(...), which takes a star, a pattern, a list of names or a lambda."""
    choice = node.this
    if rows := expand(choice, scope):
        return rows
    if type(choice) is exp.Array and all(name.is_string for name in choice.expressions):
        for name in choice.expressions:
            resolve([name], scope)
        names = {name.name.lower() for name in choice.expressions}
        rows = scope.star()
        unnamed = [name for name in choice.expressions if not rows.named(name.name.lower())]
        return Rows(
            [column for column in rows.columns if column.name.lower() in names]
            + [NamedValue(name.name, rows.unnamed(name.name.lower())) for name in unnamed]
        )
    if parts := dotted_name(choice):
        return Rows([scope.script.column(parts[-1], resolve(parts, scope))])
    if type(choice) is exp.Tuple:
        return Rows([NamedValue(name.name, evaluate(name, scope)) for name in choice.expressions])
    rows = _filtered(scope.star(), choice, scope.script)
    if not rows.columns and rows.rest is None:
        _no_such_column(choice.name or "COLUMNS(...)", scope.script.span(choice, choice), scope)
        return Rows([], {})
    return rows


def at_position(position: int, table: Parts, scope: Scope) -> NamedValue:
    """`$2` or `#2`, counted from one."""
    rows = scope.expand(*sources_named(table, scope)) if table else scope.star()
    if rows.rest is not None:
        return NamedValue(f"#{position}", computed(rows.mixed()))
    if 0 < position <= len(rows.columns):
        return rows.columns[position - 1]
    _no_such_column(str(position), (scope.script.offset, scope.script.offset), scope)
    return NamedValue(f"#{position}", NOTHING)


def without(rows: Rows, names: list[exp.Expr], scope: Scope) -> Rows:
    return _without([TableSource("", rows)], names, scope)


def _owners(parts: Parts, star: exp.Expr, scope: Scope) -> list[TableSource]:
    if sources := sources_named(parts, scope):
        value = sources[0].value
        return [TableSource(sources[0].name, value.members())] if value and value.fields else sources
    if value := find(parts, scope):
        return [TableSource("", value.members())]
    unknown_qualifier(parts, star, scope)
    return [TableSource("", Rows([], {}, orphaned=True))]


def _modified(sources: list[TableSource], star: exp.Expr, scope: Scope) -> Rows:
    script, args = scope.script, star.args
    script.span(star, star)
    rows = scope.expand(*sources)
    if not any(args.values()):
        return rows
    rows = _without(sources, args.get("except_") or [], scope)
    if pattern := args.get("ilike"):
        rows = _filtered(rows, exp.ILike(this=exp.Star(), expression=pattern.copy()), script)
    for item in args.get("replace") or ():
        name = item.args.get("alias") or item.this
        if _ignored(name, "replace", sources, script):
            continue
        _look_up([name], sources, scope)
        new = script.column(name, evaluate(item, scope))
        old = matching(rows, name, script)
        if script.dialect.renames_duplicates and old[1:]:  # DuckDB keeps only the first.
            first = rows.columns.index(old[0])
            rows = rows.with_columns([c for at, c in enumerate(rows.columns) if at == first or c not in old])
        rows = _swapped(rows, {id(column): column.with_value(new.value) for column in old}, new)
    renamed: dict[int, NamedValue] = {}
    for item in args.get("rename") or ():
        parts = dotted_name(item.this) or [item.this]
        if _ignored(parts[-1], "rename", sources, script):
            continue
        value = _look_up(parts, sources, scope)
        old = [c for c in matching(rows, parts[-1], script) if len(parts) == 1 or c.value is value]
        renamed |= {id(column): script.column(item.args["alias"], column.value) for column in old}
        if not old:
            rows = _swapped(rows, {}, script.column(item.args["alias"], value))
    return _swapped(rows, renamed, None) if renamed else rows


def _swapped(rows: Rows, swaps: dict[int, NamedValue], otherwise: NamedValue | None) -> Rows:
    if not swaps and otherwise:
        return rows.with_columns([*rows.columns, otherwise])
    return rows.with_columns([swaps.get(id(column), column) for column in rows.columns])


def _without(sources: list[TableSource], names: list[exp.Expr], scope: Scope) -> Rows:
    tables = [source.rows for source in sources]
    for name in names:
        parts = dotted_name(name)
        if parts is None:  # ClickHouse's EXCEPT 'pattern'
            test = name_test(name) or (lambda _: False)
            tables = [rows.with_columns([c for c in rows.columns if not test(c.name)]) for rows in tables]
            continue
        if not _ignored(parts[-1], "except_", sources, scope.script):
            _look_up(parts, sources, scope)
        qualified = len(parts) > 1 and parts[-2].name.lower() in scope.named
        for at, source in enumerate(sources):
            if not qualified:
                tables[at] = _dropped(tables[at], parts, scope.script)
            elif source.name.lower() == parts[-2].name.lower():
                tables[at] = _dropped(tables[at], parts[-1:], scope.script)
    return side_by_side(tables)


def _dropped(rows: Rows, path: Parts, script: ScriptState) -> Rows:
    """Databricks can drop one field of a struct."""
    found = {id(column) for column in matching(rows, path[0], script)}
    if len(path) == 1:
        return rows.with_columns([column for column in rows.columns if id(column) not in found])
    return rows.with_columns(
        [
            column.with_value(_dropped(column.value.members(), path[1:], script).as_struct())
            if id(column) in found
            else column
            for column in rows.columns
        ]
    )


def _ignored(name: exp.Expr, modifier: str, sources: list[TableSource], script: ScriptState) -> bool:
    return modifier in script.dialect.loose_stars and not any(
        source.rows.rest is not None or source.rows.named(name.name.lower()) for source in sources
    )


def _look_up(parts: Parts, sources: list[TableSource], scope: Scope) -> Value:
    """A name in a star's modifier. It stands for every column of that name, so it is never ambiguous."""
    having = [source for source in sources if source.rows.named(parts[0].name.lower())]
    return resolve(parts, scope.isolated(having[:1] or sources, scope.named))


def _filtered(rows: Rows, condition: exp.Expr, script: ScriptState) -> Rows:
    if test := name_test(condition):
        return rows.with_columns([column for column in rows.columns if test(column.name)])
    script.gap("The columns are chosen by a condition that is only known when the query runs")
    return Rows([], (rows.rest or {}) | rows.mixed())


def _no_such_column(name: str, span: tuple[int, int], scope: Scope) -> None:
    reference = scope.script.references[span[0]] = Reference("column", "hallucinated", name, *span)
    searched = tuple(source.name for source in scope.sources if source.name)
    names = tuple(column.name for column in scope.star().columns)
    scope.script.mistakes[span[0], name] = Mistake("unknown-column", reference, searched, names)
