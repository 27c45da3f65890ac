"""USING and NATURAL joins, which merge each pair of columns into one."""

from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.sql.facts import Join
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import NamedValue, Rows, either


def common_names(left: list[TableSource], right: list[TableSource], scope: Scope) -> list[exp.Expr]:
    names = {column.name.lower(): column.name for column in scope.expand(*left).columns}
    others = scope.expand(*right)
    return [exp.Identifier(this=name) for lower, name in names.items() if others.named(lower)]


def joined_using(
    names: list[exp.Expr], left: list[TableSource], right: list[TableSource], side: str | None, scope: Scope
) -> list[TableSource]:
    """The sources after USING has made one column of each pair."""
    script = scope.script
    merged: dict[str, NamedValue] = {}
    pairs = []
    for name in names:
        lower = name.name.lower()
        a, b = (_joined_column(name, sources, scope) for sources in (left, right))
        script.use("join", a.value)
        script.use("join", b.value)
        values = {"RIGHT": [b.value], "FULL": [a.value, b.value]}.get(side or "", [a.value])
        merged[lower] = a.with_value(either(values))
        if a.value.source and b.value.source:
            pairs.append((a.value.source, b.value.source))
    if pairs:
        script.joins[Join(tuple(pairs), script.offset)] = None
    sources, placed = [], set()
    if script.dialect.has("right joins swap"):
        left, right = (right, left) if side == "RIGHT" else (left, right)
        order = [column.name.lower() for source in left for column in source.rows.columns]
        merged = {lower: merged[lower] for lower in (*order, *merged) if lower in merged}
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
        sources.append(
            replace(source, rows=source.rows.with_columns(columns), keys=source.keys.union(merged))
        )
        if script.dialect.using_hides_keys and source.name:
            keys = [*source.rows.hidden, *(c for c in source.rows.columns if c.name.lower() in merged)]
            rows = replace(source.rows, columns=columns, hidden=keys, index=None)
            scope.named = scope.named | {source.name.lower(): [replace(source, rows=rows)]}
    front = [column for lower, column in merged.items() if lower not in placed]
    table = next((s.table for s in left if s.rows.named(names[0].name.lower())), -1)
    return [TableSource("", Rows(front), table=table), *sources] if front else sources


def _joined_column(name: exp.Expr, sources: list[TableSource], scope: Scope) -> NamedValue:
    script = scope.script
    found = [column for source in sources for column in source.rows.named(name.name.lower()) or ()]
    if "start" not in name.meta:  # A natural join names nothing.
        if len(found) > 1:
            before = dict(script.references)
            resolve([name], scope.isolated(sources))
            script.references = before
        return found[0].with_value(either([column.value for column in found]))
    known = script.references.get(name.meta["start"])
    value = resolve([name], scope.isolated(sources))
    if known and known.bucket == "hallucinated":
        script.references[known.offset] = known
    return found[0].with_value(value) if found else script.column(name, value)
