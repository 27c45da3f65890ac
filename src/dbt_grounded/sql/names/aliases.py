"""Applies table aliases and column alias lists."""

from collections.abc import Sequence

from sqlglot import exp

from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, computed


def renamed(rows: Rows, names: Sequence[exp.Expr], script: ScriptState) -> Rows:
    """`t(a, b)` names the first columns and leaves the others."""
    if not names:
        return rows
    unplaced = computed(rows.mixed()) if rows.rest is not None or len(names) > len(rows.columns) else NOTHING
    # Once some of an open table's columns are unknown, so are the positions of the others.
    placed = [column.value for column in rows.columns if rows.rest is None or not column.name]
    columns = [
        script.column(
            name.this if type(name) is exp.ColumnDef else name, placed[at] if at < len(placed) else unplaced
        )
        for at, name in enumerate(names)
    ]
    return as_subquery(rows.with_columns(columns + rows.columns[len(names) :]), script)


def as_subquery(rows: Rows, script: ScriptState) -> Rows:
    """DuckDB numbers the columns that share a name."""
    if not script.dialect.renames_duplicates or not rows.has_duplicates():
        return rows
    next_number: dict[str, int] = {}
    columns = []
    for column in rows.columns:
        name, lower = column.name, column.name.lower()
        while name.lower() in next_number:
            name = f"{column.name}_{next_number[lower]}"
            next_number[lower] += name.lower() in next_number
        next_number[name.lower()] = 1
        columns.append(NamedValue(name, column.value, None, column.offset, column.guessed))
    return rows.with_columns(columns)


def aliased(source: TableSource, alias: exp.Expr | None, scope: Scope) -> TableSource:
    if not alias:
        return source
    if names := alias.args.get("columns"):
        source.rows, source.table = renamed(scope.expand(source), names, scope.script), -1
    if name := alias.this:
        source.name, source.spelling, source.relation = name.name, scope.script.spelling(name), None
    return source
