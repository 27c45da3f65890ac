"""The rows of a function in FROM."""

from collections.abc import Sequence

from sqlglot import exp

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.expressions.evaluate import Arguments, evaluate, gather
from dbt_grounded.sql.expressions.objects import entries
from dbt_grounded.sql.expressions.stars import without
from dbt_grounded.sql.facts import Flow
from dbt_grounded.sql.names.aliases import aliased
from dbt_grounded.sql.names.tables import parts_of_string, read_by_function, table_source
from dbt_grounded.sql.parsing.calls import arguments, dotted_name, function_name
from dbt_grounded.sql.queries.unnesting import unnested, unnested_value
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import (
    NOTHING,
    Flows,
    NamedValue,
    Rows,
    computed,
    either,
    mix,
    side_by_side,
)

GENERATORS = words("explode explode_outer posexplode posexplode_outer inline inline_outer stack json_tuple")
"""Spark's generator functions, which may also appear in the select list."""

# A column ending in `#` holds no data from the arguments. `@` is named after the function.
_COLUMNS = {
    name: columns.split()
    for names, columns in {
        "flatten": "SEQ# KEY PATH INDEX# VALUE THIS",
        "split_to_table strtok_split_to_table": "SEQ# INDEX# VALUE",
        "generator": "",
        "json_each json_each_text jsonb_each jsonb_each_text each": "key value",
        "json_array_elements json_array_elements_text": "value",
        "jsonb_array_elements jsonb_array_elements_text": "value",
        "string_split": "value ordinal#",
        "openjson": "key value type#",
        "variant_explode variant_explode_outer": "pos# key value",
        "numbers numbers_mt": "number",
        "json_tree": "key value type# atom id# parent# fullkey path",
        "generate_series range generate_subscripts json_object_keys jsonb_object_keys jsonb_path_query"
        " regexp_split_to_table regexp_matches string_to_table skeys svals sequence": "@",
    }.items()
    for name in names.split()
}
_DIALECT_COLUMNS = {
    ("duckdb", "json_each"): _COLUMNS["json_tree"],
    ("sqlite", "json_each"): _COLUMNS["json_tree"],
    ("snowflake", "explode"): _COLUMNS["flatten"],
    ("tsql", "generate_series"): ["value"],
    ("databricks", "range"): ["id"],
    ("trino", "sequence"): ["sequential_number"],
}

_ONE_LEVEL = ("flatten", "explode", "_each", "_each_text", "_keys")
"""Name endings of functions that return an object's top-level entries when given one argument."""

_RECORD_READERS = words(
    "json_to_record json_to_recordset jsonb_to_record jsonb_to_recordset json_populate_record"
    " json_populate_recordset jsonb_populate_record jsonb_populate_recordset nodes"
)
"""The columns of these functions come only from their arguments."""

_SAME_COLUMNS = {
    "table_changes": ("_change_type", "_commit_version", "_commit_timestamp"),
    "appends": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP"),
    "changes": ("_CHANGE_TYPE", "_CHANGE_TIMESTAMP"),
    "gap_fill": (),
    "view": (),
}
"""These functions return the columns of the table that they are given, plus the ones listed."""

_KEY_FUNCTIONS = {
    "changetable": "sys_change_version sys_change_creation_version sys_change_operation sys_change_columns"
    " sys_change_context",
    "containstable": "rank",
    "freetexttable": "rank",
}
"""These functions return their table's primary key, plus the columns listed."""

_MAKE_MAPS = words("map map_from_arrays map_from_entries map_concat map_filter str_to_map")

_SYSTEM_FUNCTIONS = ("pg_", "duckdb_", "pragma_")
_READ_VALUES = words("pragma_storage_info duckdb_table_sample pg_read_file pg_logical_slot_peek_changes")
"""System functions that show a table's values, and not only facts about it."""
_DECLARING = (exp.JSONTable, exp.XMLTable, exp.OpenJSON)
_DEFINITIONS = (exp.ColumnDef, exp.JSONColumnDef, exp.OpenJSONColumnDef)


def function_rows(call: exp.Expr, scope: Scope, wanted: int) -> Rows | None:
    """Returns None for an unknown function. `wanted` is the number of column names in its alias."""
    name, args, dialect = function_name(call), arguments(call), scope.script.dialect
    if name in scope.script.functions or name in _READ_VALUES:
        return None
    if name.startswith(_SYSTEM_FUNCTIONS) and name.startswith(dialect.system_prefixes):
        return Rows([], gather(args, scope))
    if isinstance(call, _DECLARING) and (defined := list(call.find_all(*_DEFINITIONS, bfs=False))):
        value = computed(gather([call], scope))
        return Rows(
            [NamedValue(d.name, NOTHING if d.args.get("ordinality") else value) for d in defined if d.name]
        )
    if name in GENERATORS and (dialect.grammar, name) not in _DIALECT_COLUMNS:
        return _generated(name.removesuffix("_outer"), args, scope, wanted)
    if name in _RECORD_READERS:
        flows = gather([call], scope)
        return Rows([NamedValue("", computed(flows))] * wanted, None if "_to_" in name else flows)
    if args and name == "table":
        return function_rows(args[0], scope, wanted)
    if name == "exclude_columns" and len(args) == 2:
        table, dropped = (arguments(arg.expression if type(arg) is exp.Kwarg else arg) for arg in args)
        parts = dotted_name(table[0])
        rows = scope.expand(table_source(parts, scope)) if parts else scope.rows_of(table[0])
        return without(rows, dropped, scope)
    if name == "range_sessionize" and len(args) > 2:
        rows = _table_argument(args[0], scope)
        sessions = rows.as_struct().member(args[1].name) or computed(rows.mixed())
        return rows.with_columns([*rows.columns, NamedValue("session_range", computed(sessions.mixed()))])
    if name == "vector_search" and len(args) > 2:
        return _nearest_neighbours(args, scope)
    if name in _KEY_FUNCTIONS and args and (parts := dotted_name(args[0])):
        return _keys_of(table_source(parts, scope), name, scope)
    if args and name in _SAME_COLUMNS:
        return _same_columns(args, _SAME_COLUMNS[name], scope)
    columns = _DIALECT_COLUMNS.get((dialect.grammar, name), _COLUMNS.get(name))
    if columns is not None:
        return _listed_columns(name, columns, args, scope)
    is_scalar = name.upper() in exp.FUNCTION_BY_NAME and type(call.parent) is not exp.Paren
    return (
        Rows([NamedValue(name, evaluate(call, scope))])
        if is_scalar and dialect.has("scalars in from")
        else None
    )


def _same_columns(args: Arguments, added: tuple[str, ...], scope: Scope) -> Rows:
    table, *options = args
    gather(options, scope)
    rows = _table_argument(table, scope)
    return rows.with_columns(rows.columns + [NamedValue(name, NOTHING) for name in added])


def _table_argument(table: exp.Expr, scope: Scope) -> Rows:
    if table.is_string:
        return scope.expand(table_source(parts_of_string(table, scope.script), scope))
    return scope.rows_of(table.find(exp.Query, exp.Table) or table)


def _nearest_neighbours(args: Arguments, scope: Scope) -> Rows:
    """BigQuery's VECTOR_SEARCH returns a row of each table, and the distance between two of their columns."""
    base, query = (_table_argument(table, scope).as_struct() for table in (args[0], args[2]))
    values = [arg.expression if type(arg) is exp.Kwarg else arg for arg in args]
    names = [value.name for value in values if value.is_string]
    distance = mix(found for row in (base, query) for name in names if (found := row.member(name)))
    return Rows(
        [NamedValue("query", query), NamedValue("base", base), NamedValue("distance", computed(distance))]
    )


def _keys_of(table: TableSource, function: str, scope: Scope) -> Rows:
    """T-SQL's functions that return a table's primary key. We do not know which columns that is."""
    rows = scope.expand(table)
    described = [NamedValue(name, NOTHING) for name in _KEY_FUNCTIONS[function].split()]
    if function != "changetable":
        return Rows([NamedValue("key", computed(rows.mixed())), *described])
    # The key's columns keep their own names, so one that the query names is followed exactly.
    by_name: Flows = {Flow(table.table, (), copied=True): ()} if table.table >= 0 else rows.mixed()
    return Rows([*described, NamedValue("primary_key", computed(rows.mixed()))], by_name)


def _listed_columns(function: str, names: list[str], args: Arguments, scope: Scope) -> Rows:
    args = [a for a in args if not (type(a) is exp.Kwarg and a.this.name.lower() in ("outer", "mode"))]
    values = [evaluate(argument, scope) for argument in args]
    given = either([NOTHING, *values])
    mixed = computed(given.mixed())
    known = {}
    if len(values) == 1 and values[0].is_object and function.endswith(_ONE_LEVEL):
        key, value = entries(values[0])
        known = {"key": key, "path": key, "@": key, "value": value}
    # Fields that come from an input may be those of an array's elements. Any others are an object's keys.
    elif given.is_list or all(f.value.source and f.value.source.path[1:] for f in given.members().columns):
        known = {"value": given.picked().with_open_fields()} if "THIS" in names else {}
    return Rows(
        [
            NamedValue(name[:-1], NOTHING)
            if name.endswith("#")
            else NamedValue(name.replace("@", function), known.get(name.lower(), mixed))
            for name in names
        ]
    )


def unknown_rows(call: exp.Expr | None, scope: Scope, names: Sequence[exp.Expr]) -> Rows:
    """The rows of a file reader, a stage or a user-defined function, which may hold any argument."""
    script = scope.script
    mistakes = len(script.mistakes)
    flows = gather([call], scope) if call else {}
    script.retract_mistakes(mistakes, tables_too=False)  # A bare word may be a format, a server or anything.
    name = ""
    if call:
        call = _unwrapped(call)
        name = function_name(call) or call.name or call.key
        script.span(call, call)
    script.gap(f"What `{name}` reads, and the columns that it returns, cannot be known")
    return Rows([NamedValue("", computed(flows))] * len(names), flows)


def _defined_rows(call: exp.Expr, scope: Scope) -> Rows | None:
    """The rows of a table function that the script defines. Any column may hold its arguments."""
    function = scope.script.functions.get(function_name(call).rpartition(".")[2])
    if not (function and function.rows):
        return None
    given = gather(arguments(call), scope)
    rows = function.rows.mapped(lambda flows: flows | given)
    return rows if rows.rest is None else Rows(rows.columns, rows.rest | given, rows.orphaned)


def _unwrapped(call: exp.Expr) -> exp.Expr:
    """The `f()` of `TABLE(f())`."""
    return (arguments(call) or [call])[0] if function_name(call) == "table" else call


def _generated(name: str, args: list[exp.Expr], scope: Scope, wanted: int) -> Rows:
    values = [evaluate(argument, scope) for argument in args] or [NOTHING]
    if name == "stack":
        count, cells = int(args[0].name) if args and args[0].is_int else 1, values[1:]
        width = max(1, -(-len(cells) // max(count, 1)))
        return Rows([NamedValue(f"col{at}", either(cells[at::width]).picked()) for at in range(width)])
    if name == "json_tuple":
        return Rows([NamedValue(f"c{at}", computed(either(values).mixed())) for at in range(len(args) - 1)])
    element = values[0].picked()
    if name == "inline":
        return element.members().counted(wanted)
    position = [NamedValue("pos", NOTHING)] if name == "posexplode" else []
    key, value = entries(values[0])
    pair = [NamedValue("key", key), NamedValue("value", value)]
    is_map = values[0].is_object or (args and function_name(args[0]) in _MAKE_MAPS)
    if wanted - len(position) == 2 or (is_map and not wanted):
        return Rows(position + pair)
    # Without names for its columns, nothing says whether this is an array or a map.
    return Rows([*position, NamedValue("col", element)], hidden=[] if wanted else pair)


def function_source(node: exp.Expr, scope: Scope) -> TableSource:
    script, alias = scope.script, node.args.get("alias")
    call = node if type(node) is exp.Unnest else node.this
    if call is not None and call.is_string and type(node) is exp.TableFromRows:
        return aliased(table_source(parts_of_string(call, script), scope), alias, scope)
    names = alias.columns if alias else []
    if type(call) is exp.Unnest and script.dialect.unnest == "value":
        return unnested_value(call, names[0] if names else alias and alias.this, scope)
    if calls := node.args.get("rows_from"):
        rows = side_by_side([function_source(inner, scope).rows for inner in calls])
    elif type(call) is exp.Unnest:
        rows = unnested(call, scope, len(names))
    elif (
        type(call) is exp.Dot and (dotted_name(call.this) or [call])[-1].name.lower() == "information_schema"
    ):
        rows = Rows([], {})
    elif call and (returned := _defined_rows(_unwrapped(call), scope)):
        rows = returned
    elif call and (read := read_by_function(_unwrapped(call), script)):
        flows = gather([call], scope) | read
        rows = Rows([NamedValue("", computed(flows))] * len(names), flows)
    else:
        qualified = node.args.get("db") and node.text("db").lower() not in ("pg_catalog", "main", "system")
        rows = (not qualified and function_rows(call, scope, len(names))) or unknown_rows(call, scope, names)
    name = function_name(call) if call else ""
    value = None
    if script.dialect.has("scalars in from") and len(rows.columns) == 1 and rows.rest is None:
        value = rows.columns[0].value
        if alias and alias.this and rows.columns[0].name == name:
            rows = Rows([script.column(alias.this, value)])
    if node.args.get("ordinality"):
        rows = rows.with_columns([*rows.columns, NamedValue("ordinality", NOTHING)])
    offset = call.args.get("offset") if type(call) is exp.Unnest else None
    source = aliased(TableSource(name, rows, value=value), alias, scope)
    if offset:
        counter = (
            script.column(offset, NOTHING)
            if isinstance(offset, exp.Expr)
            else NamedValue("ordinality", NOTHING)
        )
        source.rows = source.rows.with_columns([*source.rows.columns, counter])
    return source
