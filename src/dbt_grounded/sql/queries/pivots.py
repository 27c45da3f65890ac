"""Operators that reshape a table: PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

import re
from itertools import product

from sqlglot import exp

from dbt_grounded.sql.expressions import stars
from dbt_grounded.sql.expressions.evaluate import evaluate, gather, use
from dbt_grounded.sql.names.aliases import renamed
from dbt_grounded.sql.names.default_names import text_of, unaliased
from dbt_grounded.sql.parsing.calls import dotted_name
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, Flows, NamedValue, Rows, computed, either, mix

MAX_PIVOT_COLUMNS = 100_000


def pivoted(pivot: exp.Expr, scope: Scope) -> Rows:
    """`t PIVOT (...)` or `t UNPIVOT (...)`, where the scope holds `t`."""
    fields = pivot.args.get("fields") or []
    if not pivot.args.get("unpivot"):
        return _pivot(pivot, pivot.expressions, fields, scope)
    values = [name for value in pivot.expressions for name in _members(value)]
    return _unpivot([e for f in fields for e in f.expressions], _members(fields[0].this), values, scope)


def pivot_statement(pivot: exp.Expr, scope: Scope) -> Rows:
    """DuckDB's `PIVOT t ON ... USING ...` and `UNPIVOT t ON ... INTO ...`."""
    if not pivot.args.get("unpivot"):
        return _pivot(pivot, pivot.args.get("using") or [], pivot.expressions, scope)
    into = pivot.args.get("into")
    names = [into.this] if into else [exp.to_identifier("name")]
    values = (
        [name for e in into.expressions for name in _members(e)] if into else [exp.to_identifier("value")]
    )
    return _unpivot(pivot.expressions, names, values, scope)


def recognised(match: exp.Expr, outer: Scope) -> TableSource:
    """The result of MATCH_RECOGNIZE. Each of the pattern's symbols is another name for the input."""
    args, rows, script = match.args, outer.star(), outer.script
    scope = outer.child()
    scope.sources = outer.sources
    symbols = re.findall(r"\w+", match.text("pattern")) + [d.alias for d in args.get("define") or ()]
    symbols += [subset.this.name for subset in args.get("subset") or ()]
    for symbol in dict.fromkeys(symbol.lower() for symbol in symbols):
        scope.add(TableSource(symbol, rows, table=outer.sources[0].table), qualified_only=True)
    keys: list[NamedValue] = []
    for key in args.get("partition_by") or ():
        keys.append(unaliased(key, use("group", key, scope), keys, script))
    if order := args.get("order"):
        use("order", order, scope)
    measures = [
        script.column(m.this.args["alias"], evaluate(m.this, scope))
        if type(m.this) is exp.Alias
        else NamedValue("", evaluate(m.this, scope))
        for m in args.get("measures") or ()
    ]
    for definition in args.get("define") or ():
        use("filter", definition.this, scope)
    all_rows = match.text("rows").upper().startswith("ALL")
    result = _all_rows(rows, keys, order, measures, script) if all_rows else Rows(keys + measures)
    alias = args.get("alias")
    return (
        TableSource(alias.name, renamed(result, alias.columns, script)) if alias else TableSource("", result)
    )


def _all_rows(
    rows: Rows,
    keys: list[NamedValue],
    order: exp.Expr | None,
    measures: list[NamedValue],
    script: ScriptState,
) -> Rows:
    if script.dialect.grammar != "trino":
        return rows.with_columns(rows.columns + measures)
    names = [key.name for key in keys] + [term.this.name for term in (order.expressions if order else ())]
    first = [column for name in dict.fromkeys(names) for column in rows.named(name.lower()) or ()]
    return rows.with_columns(first + measures + [column for column in rows.columns if column not in first])


def _pivot(pivot: exp.Expr, aggregates: list[exp.Expr], fields: list[exp.Expr], scope: Scope) -> Rows:
    script = scope.script
    keys = [field.this if type(field) is exp.In else field for field in fields]
    key_values = [use("group", key, scope) for key in keys]
    default = gather(filter(None, [pivot.args.get("default_on_null")]), scope)
    cells = [(aggregate, evaluate(aggregate, scope).picked().plus(default)) for aggregate in aggregates]
    if group := pivot.args.get("group"):
        kept: list[NamedValue] = []
        for key in group.expressions:
            kept.append(unaliased(key, use("group", key, scope), kept, script))
        rows = Rows(kept)
    else:
        rows = _remaining([*aggregates, *keys], scope)
    if not fields:
        return rows.with_columns(
            rows.columns + [NamedValue(a.alias or text_of(a, script), v) for a, v in cells]
        )
    listed = [
        [label.unnest() for label in field.expressions] if type(field) is exp.In else [] for field in fields
    ]
    count = 1
    for labels in listed:
        count *= 0 if any(isinstance(label, exp.PivotAny | exp.Query) for label in labels) else len(labels)
    if not 0 < count <= MAX_PIVOT_COLUMNS:
        # The keys' values become the columns' names, so they come out too.
        queries = [query for field in fields for query in field.find_all(exp.Select)]
        named_by = mix([*key_values, *(evaluate(query, scope) for query in queries)])
        script.gap("The columns of a PIVOT without a list of values are only known when it runs")
        return Rows(
            rows.columns, (rows.rest or {}) | mix(value for _, value in cells) | named_by, rows.orphaned
        )
    columns = [
        NamedValue(_pivot_name(labels, aggregate, len(cells), scope), value, None, script.offset, guessed)
        for labels in product(*listed)
        for guessed in [not all(label.alias for label in labels)]
        for aggregate, value in cells or [(exp.Null(), NOTHING)]
    ]
    return rows.with_columns(rows.columns + columns)


def _pivot_name(labels: tuple[exp.Expr, ...], aggregate: exp.Expr, aggregates: int, scope: Scope) -> str:
    grammar = scope.script.dialect.grammar
    parts = [label.alias or "_".join(_label(part, scope) for part in _members(label)) for label in labels]
    suffix = aggregate.alias or (text_of(aggregate, scope.script).lower() if aggregates > 1 else "")
    if grammar == "databricks" and aggregates == 1:
        suffix = ""
    name = "_".join(filter(None, [suffix, *parts] if grammar == "bigquery" else [*parts, suffix]))
    return f"_{name}" if grammar == "bigquery" and name[:1].isdigit() else name


def _label(node: exp.Expr, scope: Scope) -> str:
    if node.is_string and scope.script.dialect.grammar == "snowflake":
        return f"'{node.name}'"
    return node.name if isinstance(node, exp.Literal | exp.Column) else text_of(node, scope.script)


def _unpivot(entries: list[exp.Expr], names: list[exp.Expr], values: list[exp.Expr], scope: Scope) -> Rows:
    script = scope.script
    groups: list[list[NamedValue]] = []
    rest: Flows = {}
    chosen = [entry.this if isinstance(entry, exp.Alias) else entry for entry in entries]
    for entry in chosen:
        rows = stars.chosen(entry, scope) if type(entry) is exp.Columns else stars.expand(entry, scope)
        if rows:
            groups += [[column] for column in rows.columns]
            rest |= rows.with_columns([]).mixed()
        else:
            groups.append([NamedValue("", evaluate(member, scope)) for member in _members(entry)])
    kept = _remaining([e for e in chosen if not e.find(exp.Star, exp.Columns)], scope)
    taken = {column.name.lower() for group in groups for column in group}
    labels = [script.column(_identifier(name), NOTHING) for name in names]
    stacked = []
    for at, name in enumerate(values):
        cells = [
            c.value for group in groups for c in (group[at : at + 1] if len(group) == len(values) else group)
        ]
        stacked.append(script.column(_identifier(name), either([*cells, computed(rest)]).picked()))
    new = stacked + labels if script.dialect.unpivot_values_first else labels + stacked
    return kept.with_columns([column for column in kept.columns if column.name.lower() not in taken] + new)


def _remaining(expressions: list[exp.Expr], scope: Scope) -> Rows:
    """The input's columns that these expressions do not name."""
    rows = scope.star()
    named = {
        next(
            (part.name.lower() for part in parts[len(parts) > 1 and parts[0].name.lower() in scope.named :]),
            "",
        )
        for expression in expressions
        for node in expression.find_all(exp.Column)
        if (parts := dotted_name(node))
    }
    return rows.with_columns([column for column in rows.columns if column.name.lower() not in named])


def _members(node: exp.Expr) -> list[exp.Expr]:
    return node.expressions if type(node) is exp.Tuple else [node.unnest()]


def _identifier(node: exp.Expr) -> exp.Expr:
    return node.this if type(node) is exp.Column else node
