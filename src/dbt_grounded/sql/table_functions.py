"""The rows of a function in FROM, and the names that an alias gives to any rows."""

from collections.abc import Sequence

from sqlglot import exp

from dbt_grounded.sql.calls import arguments, function_name
from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.expressions import evaluate, gather
from dbt_grounded.sql.scope import Scope
from dbt_grounded.sql.script import Script
from dbt_grounded.sql.values import NOTHING, Col, Rows, Value, computed, either, side_by_side

GENERATORS = words("explode explode_outer posexplode posexplode_outer inline inline_outer stack json_tuple")
"""Spark's, which may also stand in the select list."""

# A column that ends in `#` only counts or describes. `@` is named after the function.
_COLUMNS = {
    name: columns.split()
    for names, columns in {
        "flatten": "SEQ# KEY PATH INDEX# VALUE THIS",
        "split_to_table strtok_split_to_table": "SEQ# INDEX# VALUE",
        "generator": "",
        "json_each json_each_text jsonb_each jsonb_each_text each": "key value",
        "json_array_elements json_array_elements_text jsonb_array_elements jsonb_array_elements_text": "value",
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
    ("tsql", "generate_series"): ["value"],
    ("spark", "range"): ["id"],
    ("databricks", "range"): ["id"],
    ("trino", "sequence"): ["sequential_number"],
}

_RECORD_READERS = words(
    "json_to_record json_to_recordset jsonb_to_record jsonb_to_recordset json_populate_record"
    " json_populate_recordset jsonb_populate_record jsonb_populate_recordset nodes"
)
"""Their columns are made of their arguments alone."""

_DEFINITIONS = (exp.ColumnDef, exp.JSONColumnDef, exp.OpenJSONColumnDef)


def function_rows(call: exp.Expr, scope: Scope, wanted: int) -> Rows | None:
    """None for a function that we do not know. `wanted` is the number of names in its alias."""
    name = function_name(call)
    if name.startswith(scope.script.dialect.system_prefixes) and name.startswith(
        ("pg_", "duckdb_", "pragma_")
    ):
        return Rows([], gather(arguments(call), scope))
    if isinstance(call, exp.JSONTable | exp.XMLTable | exp.OpenJSON):
        if defined := [node for node in call.find_all(*_DEFINITIONS, bfs=False) if node.name]:
            value = computed(gather([call], scope))
            return Rows([Col(d.name, NOTHING if d.args.get("ordinality") else value) for d in defined])
    if name == "explode" and scope.script.dialect.grammar == "snowflake":
        name = "flatten"
    if name in GENERATORS:
        return _generated(name.removesuffix("_outer"), arguments(call), scope, wanted)
    if name == "view" and arguments(call):
        return scope.script.rows_of(arguments(call)[0], scope, True)
    if name in _RECORD_READERS:
        flows = gather([call], scope)
        return Rows([Col("", computed(flows))] * wanted, None if "_to_" in name else flows)
    columns = _DIALECT_COLUMNS.get((scope.script.dialect.grammar, name), _COLUMNS.get(name))
    if columns is None:
        return None
    element = either([NOTHING, *(evaluate(argument, scope) for argument in arguments(call))]).picked()
    mixed = computed(element.mixed())
    if element.fields:  # It may be an object, whose members are then the values.
        element = Value(element.flows, Rows(element.fields.columns, element.fields.rest or {}))
    return Rows(
        [
            Col(column[:-1], NOTHING)
            if column.endswith("#")
            else Col(column.replace("@", name), element if column == "VALUE" else mixed)
            for column in columns
        ]
    )


def unknown_rows(call: exp.Expr | None, scope: Scope, names: Sequence[exp.Expr]) -> Rows:
    """A file reader, a stage or a user's function. It passes on all that it is given."""
    script = scope.script
    flows = gather([call], scope) if call else {}
    name = (function_name(call) or call.name) if call else ""
    if call:
        script.span(call, call)
    script.gap(f"What `{name}` reads, and the columns that it returns, cannot be known")
    return Rows([Col("", computed(flows))] * len(names), flows)


def unnested(call: exp.Expr, scope: Scope, wanted: int) -> Rows:
    spread = scope.script.dialect.unnest == "fields"
    arrays = [a for a in call.expressions if not isinstance(a, exp.PropertyEQ | exp.Kwarg)]
    deep = len(arrays) < len(call.expressions)
    elements = [evaluate(array, scope).picked() for array in arrays]
    parts = [e.members() if e.fields and (spread or deep) else Rows([Col("unnest", e)]) for e in elements]
    rows = side_by_side(parts or [Rows([])])
    if wanted and wanted == len(elements) < len(rows.columns) and scope.script.dialect.grammar == "trino":
        return Rows([Col("unnest", element) for element in elements])
    if wanted > len(rows.columns):  # A map, or structs whose fields are not known.
        return Rows([Col("unnest", computed(rows.mixed()))] * wanted)
    return rows


def renamed(rows: Rows, names: Sequence[exp.Expr], script: Script) -> Rows:
    """`t(a, b)` names the first columns and leaves the others."""
    if not names:
        return rows
    unplaced = computed(rows.mixed()) if rows.rest is not None or len(names) > len(rows.columns) else NOTHING
    # Once some of an open table's columns are unknown, so are the positions of the others.
    placed = [column.value for column in rows.columns if rows.rest is None or not column.name]
    columns = [
        script.col(
            name.this if type(name) is exp.ColumnDef else name, placed[at] if at < len(placed) else unplaced
        )
        for at, name in enumerate(names)
    ]
    return rows.having(columns + rows.columns[len(names) :])


def as_subquery(rows: Rows, script: Script) -> Rows:
    """DuckDB numbers the columns that share a name."""
    if not script.dialect.renames_duplicates or not rows.has_duplicates():
        return rows
    counts: dict[str, int] = {}
    columns = []
    for column in rows.columns:
        name = column.name
        while (lower := name.lower()) in counts:
            counts[lower] += 1
            name = f"{column.name}_{counts[lower]}"
        counts[name.lower()] = 0
        columns.append(Col(name, column.value, None, column.offset, column.guessed))
    return rows.having(columns)


def _generated(name: str, args: list[exp.Expr], scope: Scope, wanted: int) -> Rows:
    values = [evaluate(argument, scope) for argument in args] or [NOTHING]
    if name == "stack":
        count, cells = int(args[0].name) if args and args[0].is_int else 1, values[1:]
        width = max(1, -(-len(cells) // max(count, 1)))
        return Rows([Col(f"col{at}", either(cells[at::width]).picked()) for at in range(width)])
    if name == "json_tuple":
        return Rows([Col(f"c{at}", computed(either(values).mixed())) for at in range(len(args) - 1)])
    element = values[0].picked()
    if name == "inline":
        return element.members()
    position = [Col("pos", NOTHING)] if name == "posexplode" else []
    entries = [Col("key", computed(element.mixed())), Col("value", element)]
    if wanted - len(position) == 2:
        return Rows(position + entries)
    # Without names for its columns, nothing says whether this is an array or a map.
    return Rows([*position, Col("col", element)], hidden=[] if wanted else entries)
