"""Arrays in FROM, in each of the ways that dialects write them."""

from sqlglot import exp

from dbt_grounded.sql.expressions.evaluate import evaluate
from dbt_grounded.sql.expressions.objects import entries
from dbt_grounded.sql.names.columns import find, resolve, sources_named
from dbt_grounded.sql.names.tables import name_parts
from dbt_grounded.sql.parsing.calls import dotted_name
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value, computed, side_by_side


def unnested(call: exp.Expr, scope: Scope, wanted: int) -> Rows:
    spread = scope.script.dialect.unnest == "fields"
    arrays = [a for a in call.expressions if not isinstance(a, exp.PropertyEQ | exp.Kwarg)]
    deep = len(arrays) < len(call.expressions)
    values = [evaluate(array, scope) for array in arrays]
    if spread and len(values) == 1 and values[0].is_object and wanted == 2:  # Trino's map
        return Rows([NamedValue("unnest", half) for half in entries(values[0])])
    elements = [value.picked() for value in values]
    parts = [
        e.members() if e.fields and (spread or deep) else Rows([NamedValue("unnest", e)]) for e in elements
    ]
    rows = side_by_side(parts or [Rows([])]).counted(wanted)
    if (
        wanted
        and wanted == len(elements) < len(rows.columns)
        and scope.script.dialect.has("array spreads by alias")
    ):
        return Rows([NamedValue("unnest", element) for element in elements])
    if wanted > len(rows.columns):  # A map, or structs whose fields are not known.
        return Rows([NamedValue("unnest", computed(rows.mixed()))] * wanted)
    return rows


def unnested_value(call: exp.Expr, name: exp.Expr | None, scope: Scope) -> TableSource:
    array = call.expressions[0]
    value = evaluate(array, scope)
    # The elements of an array from an open table may be structs.
    if scope.script.reads_open_table and not (value.fields or value.source or type(array) is exp.Array):
        value = Value({}, Rows([], value.mixed()))
    source = element_source(value, name, scope)
    if not name and type(array) is exp.Array and source.value and not source.value.fields:
        source.rows = Rows([NamedValue("f0_", computed(source.rows.mixed()), guessed=True)])
    if isinstance(offset := call.args.get("offset"), exp.Expr):
        source.rows = source.rows.with_columns([*source.rows.columns, scope.script.column(offset, NOTHING)])
    return source


def element_source(array: Value, name: exp.Expr | None, scope: Scope) -> TableSource:
    """Each row is an element. In BigQuery a struct's fields are then columns."""
    element = array.picked()
    spread = element.fields and scope.script.dialect.unnest == "value"
    rows = element.members() if spread or not name else Rows([scope.script.column(name, element)])
    return TableSource(name.name if name else "", rows, value=element)


def indexed_source(node: exp.Expr, scope: Scope) -> TableSource:
    """Redshift's `t.items AS item AT position` and `UNPIVOT t.doc AS value AT key`."""
    by_key = type(node) is exp.Pivot
    node = node.this if by_key else node
    index = node.expression if type(node) is exp.AtIndex else None
    path = node.to_column() if isinstance(node, exp.Table) else node.this
    whole = evaluate(path, scope)
    key, value = entries(whole) if by_key else (NOTHING, whole)
    name = path.args.get("alias") or path.this
    source = element_source(computed(value.mixed()) if by_key else value, name, scope)
    if index:
        source.rows = source.rows.with_columns([*source.rows.columns, scope.script.column(index, key)])
    return source


def is_path(parts: list[exp.Expr], scope: Scope) -> bool:
    """Whether `a.b` is a column of a table in scope, rather than a schema's table."""
    if len(parts) < 2:
        return False
    if sources := sources_named(parts[:1], scope):
        # `FROM shop.orders AS shop JOIN shop.items` is rare but valid.
        source = sources[0]
        is_schema = source.relation and source.relation.schema.lower() == source.name.lower()
        return not is_schema or bool(source.rows.named(parts[1].name.lower()))
    level: Scope | None = scope
    while level:
        if any(c.value.fields for s in level.sources for c in s.rows.named(parts[0].name.lower()) or ()):
            return True
        level = level.parent
    return False


def array_join(arrays: list[exp.Expr], scope: Scope) -> None:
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
            members = Rows([NamedValue(c.name.removeprefix(prefix), c.value) for c in nested])
            value = members.as_struct() if nested else resolve(parts, scope)
        if (
            parts
            and value
            and not name
            and not any(s.rows.named(parts[-1].name.lower()) for s in scope.sources)
        ):
            name = parts[-1]
        if name and value:
            column = scope.script.column(name, value.picked())
            scope.bound = (scope.bound or {}) | {column.name.lower(): column.value}
