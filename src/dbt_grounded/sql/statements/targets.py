"""Records writes to tables. Each is a result, unless the table is temporary."""

from sqlglot import exp

from dbt_grounded.sql.names.aliases import as_subquery, renamed
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.names.tables import created_key, name_parts, relation_of, stays_private, table_source
from dbt_grounded.sql.parsing.calls import dotted_name
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import NamedValue, Rows, computed, either, rest_of

_UNNAMED = "a table that is named when the statement runs"


def define(table: exp.Expr, rows: Rows, temporary: bool, scope: Scope) -> None:
    """Creates a table."""
    script = scope.script
    parts, rows = name_parts(table, script), as_subquery(rows, script)
    if not parts:
        script.result(rows, table.name or _UNNAMED)
        return
    key = created_key(parts, script, temporary)
    if not temporary and key.name == parts[-1].name.lower() and len(parts) == 1:
        key = relation_of(parts, script).folded()  # A temporary table does not hide a name from CREATE.
    script.created[key] = rows
    (script.temporary.add if temporary else script.temporary.discard)(key)
    if not stays_private(key, script):
        script.result(rows, relation_of(parts, script), defines=True)


def write(table: exp.Expr, rows: Rows, scope: Scope, defines: bool = False) -> None:
    """Adds values to the columns of a table that exists. With `defines`, the columns are new."""
    script = scope.script
    parts = name_parts(table, script)
    if not parts:
        script.result(rows, table.name or _UNNAMED)
        return
    key = created_key(parts, script)
    if key in script.created:
        script.created[key] = overlaid(script.created[key], rows)
    elif defines:
        script.added[key] = overlaid(script.added.get(key) or Rows([]), rows)
    if key not in script.created or not stays_private(key, script):
        script.result(rows, relation_of(parts, script), defines)


def overlaid(table: Rows, written: Rows) -> Rows:
    def after(column: NamedValue) -> NamedValue:
        lower = column.name.lower()
        new = [other.value for other in written.named(lower) or ()] or [written.unnamed(lower)]
        return column.with_value(either([column.value, *new]))

    added = [column for column in written.columns if not table.named(column.name.lower())]
    return Rows([*map(after, table.columns), *added], rest_of((table, written)), table.orphaned)


def target_source(table: exp.Expr, scope: Scope) -> TableSource:
    script = scope.script
    if parts := name_parts(table, script):
        source = table_source(parts, scope)
    else:
        source = TableSource(table.name, Rows([], {}))
    if table.alias:
        source.name, source.spelling = table.alias, None
    return source


def matched_to_target(rows: Rows, names: list[exp.Expr], target: TableSource, scope: Scope) -> Rows:
    """Gives written values the names of the columns that they land in."""
    if names:
        own = scope.isolated([]).over(target)
        for name in names:
            resolve(dotted_name(name) or [name], own)
        names = [(dotted_name(name) or [name])[-1] for name in names]
        return Rows(renamed(rows, names, scope.script).columns[: len(names)])
    columns = scope.expand(target).columns
    if target.rows.rest is not None or len(rows.columns) > len(columns):
        return rows
    if rows.rest is not None:
        return Rows([NamedValue(column.name, computed(rows.mixed())) for column in columns])
    return Rows(
        [
            NamedValue(into.name, new.value, None, new.offset)
            for into, new in zip(columns, rows.columns, strict=False)
        ]
    )


def without_column_list(table: exp.Expr) -> exp.Expr:
    """The table of `t (a, b)`."""
    return table.this if type(table) is exp.Schema else table
