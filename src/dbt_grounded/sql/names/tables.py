"""Resolves a table's name: to a CTE, a table of the script's own, a system table or an input."""

import re

from sqlglot import exp

from dbt_grounded.common.names import Relation
from dbt_grounded.sql.dialects.keywords import METADATA_COUNTS, PLAIN_METADATA, VALUE_METADATA
from dbt_grounded.sql.facts import Bucket, Flow, Mistake, Reference
from dbt_grounded.sql.names.aliases import as_subquery
from dbt_grounded.sql.parsing.calls import arguments, dotted_name, function_name
from dbt_grounded.sql.parsing.pipes import PIPE_INPUT
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NOTHING, Flows, NamedValue, Rows

_SESSION = "#"
"""The schema that we give to temporary tables that have none."""

_STATISTICS = ("pg_stats", "pg_statistic", "pg_stats_ext", "pg_stats_ext_exprs", "pg_statistic_ext_data")

_FILE = re.compile(r"[/*]|\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx|avro)(\.gz|\.zst)?$", re.IGNORECASE)
_FILE_FORMATS = ("csv", "json", "parquet", "orc", "avro", "text", "delta", "binaryfile")


def name_parts(table: exp.Expr, script: ScriptState) -> list[exp.Expr] | None:
    """Returns None for a function, a stage, or a name that is only known when the query runs."""
    name = table.this
    if type(name) is exp.Identifier and type(table) is exp.Table:
        parts = [*filter(None, (table.args.get("catalog"), table.args.get("db"))), name]
        return parts if type(parts[0]) is exp.Identifier else None
    if type(name) is exp.Parameter and script.dialect.has("select assigns"):  # A table variable.
        return [exp.Identifier(this=f"@{name.name}").update_positions(name.this)]
    if name and function_name(name) in ("identifier", "query_table") and len(arguments(name)) == 1:
        (text,) = arguments(name)
        return parts_of_string(text, script) if text.is_string else None
    if type(name) is exp.DynamicIdentifier:
        return parts_of_string(name.this, script) if name.this.is_string else None
    if not isinstance(table, exp.Table) or not name:
        return None
    parts = table.parts
    return list(parts) if all(type(part) is exp.Identifier for part in parts) else None


def parts_of_string(text: exp.Expr, script: ScriptState) -> list[exp.Expr]:
    """The parts of a dotted name that is given as a string."""
    start, end = script.span(text, text)
    parts: list[exp.Expr] = []
    for quoted, plain in re.findall(r'["`]([^"`]*)["`]|([^."`]+)', text.name) or [("", "")]:
        parts.append(exp.Identifier(this=quoted or plain, quoted=bool(quoted)))
        parts[-1].meta.update(start=start, end=end - 1)
    return parts


def relation_of(parts: list[exp.Expr], script: ScriptState) -> Relation:
    names = [part.name for part in parts]
    if len(names) == 2 and parts[0].arg_key == "catalog":  # `db..orders`
        return Relation(names[0], "public" if script.dialect.grammar == "snowflake" else "dbo", names[1])
    if len(names) < 3:
        names = [script.database, script.schema][: 3 - len(names)] + names
    database, schema, name = names[-3:]
    return Relation(database if script.dialect.has_databases else "", schema, name)


def created_key(parts: list[exp.Expr], script: ScriptState, new_temporary: bool = False) -> Relation:
    """The key of this table in `ScriptState.created`."""
    name = parts[-1].name.lower()
    marked = name.startswith(("#", "@")) or parts[-1].args.get("temporary") or parts[-1].args.get("global_")
    schema = parts[-2].name.lower() if len(parts) > 1 else ""
    key = Relation("", _SESSION, f"#{name}" if marked else name)
    if marked or schema in ("pg_temp", "_session"):
        return key
    apart = schema in ("", "temp", "global_temp") and not script.dialect.has("temporary in schema")
    return key if apart and (new_temporary or key in script.created) else relation_of(parts, script).folded()


def is_temporary(key: Relation, script: ScriptState) -> bool:
    return key.schema == _SESSION or key in script.temporary


def stays_private(key: Relation, script: ScriptState) -> bool:
    """Whether the table ends with the session, and we see every read of what is written to it."""
    return is_temporary(key, script) and (script.returned is not None or key not in script.read_later)


def table_source(parts: list[exp.Expr], scope: Scope) -> TableSource:
    script, last = scope.script, parts[-1]
    name, (offset, end) = last.name, script.span(parts[0], last)
    may_be_cte = len(parts) == 1 or (len(parts) == 2 and parts[0].name.lower() == "recurring")
    if may_be_cte and (rows := scope.ctes.get(script.key(last))):
        if name != PIPE_INPUT:
            script.references[offset] = Reference("table", "local", name, offset, end)
        return TableSource(name, rows, script.spelling(last))
    if _is_file(parts, script):
        script.gap(f"The columns of the file `{name}` cannot be known")
        return TableSource(name.rpartition("/")[2].partition(".")[0], Rows([], {}))
    relation = relation_of(parts, script)
    bucket, index, rows = _stored(parts, relation, script)
    script.reads_open_table |= rows.rest is not None
    reference = script.references[offset] = Reference("table", bucket, name, offset, end, index)
    if bucket == "hallucinated":
        script.mistakes.setdefault(index, Mistake("unknown-table", reference, (), tuple(scope.ctes)))
    if script.added and (added := script.added.get(relation.folded())):
        rows = rows.with_columns(
            rows.columns + [column for column in added.columns if not rows.named(column.name.lower())]
        )
    relation = script.tables[index] if index >= 0 else relation
    if script.dialect.has("quoted paths") and (
        dots := script.sql.count(".", last.meta.get("start") or 0, end)
    ):
        name = ".".join(part.name for part in parts[-1 - dots :])
    return TableSource(name, as_subquery(rows, script), script.spelling(last), index, relation, stored=True)


def _stored(parts: list[exp.Expr], relation: Relation, script: ScriptState) -> tuple[Bucket, int, Rows]:
    if script.created and (rows := script.created.get(key := created_key(parts, script))):
        if script.in_view or script.returned is not None:
            script.read_later.add(key)
        return "local", -1, rows
    if relation.name.lower() in _STATISTICS:
        script.gap(f"`{relation.name}` holds values from tables that the query does not name")
    if is_system(parts, script):
        return "unchecked", -1, Rows([], None if relation.name.lower() == "dual" else {})
    if script.dialect.metadata_separator and (metadata := _metadata_table(parts, script)):
        return metadata
    index, rows = _input(parts, relation, script)
    if not rows.orphaned:
        return "verified", index, rows
    if len(parts) == 1 and relation.name.lower().startswith(script.dialect.system_prefixes):
        return "unchecked", -1, Rows([], {})
    return "hallucinated", index, rows


def _metadata_table(parts: list[exp.Expr], script: ScriptState) -> tuple[Bucket, int, Rows] | None:
    """Trino's `orders$files` and Spark's `shop.orders.files`, which describe the table `orders`."""
    name = parts[-1].name.lower()
    if script.dialect.metadata_separator == "$" and "$" in name:
        relation = relation_of(parts, script)
        table, _, kind = relation.name.rpartition("$")
        index, rows = script.input(relation._replace(name=table))
        if rows.orphaned:
            return "hallucinated", index, rows
    elif script.dialect.metadata_separator == "." and parts[2:] and name in PLAIN_METADATA | VALUE_METADATA:
        if not parts[3:] and not script.input(relation_of(parts, script))[1].orphaned:
            return None
        kind, (index, rows) = name, script.input(relation_of(parts[:-1], script))
        if rows.orphaned:
            return None
    else:
        return None
    if kind.lower() in PLAIN_METADATA:
        return "unchecked", -1, Rows([], {})
    script.expanded.add(index)
    return "unchecked", -1, Rows([], rows.mixed(), hidden=[NamedValue(n, NOTHING) for n in METADATA_COUNTS])


def _input(parts: list[exp.Expr], relation: Relation, script: ScriptState) -> tuple[int, Rows]:
    found = script.input(relation)
    if found[1].orphaned and script.dialect.catalog_dot_table and len(parts) == 2:
        same = relation.schema.lower() == script.database.lower()
        for schema in dict.fromkeys([script.schema, "main"] if same else ["main"]):
            other = script.input(Relation(relation.schema, schema, relation.name))
            if not other[1].orphaned:
                return other
    return found


def read_by_function(call: exp.Expr, script: ScriptState) -> Flows:
    """The table data that a call returns, if it calls one of `Context.reading_functions`."""
    if not script.context.reading_functions:
        return {}
    if type(call) is exp.Dot:
        qualifier = dotted_name(call.this) or []
    elif type(call.parent) is exp.Table:
        qualifier = [part for key in ("catalog", "db") if (part := call.parent.args.get(key))]
    else:
        qualifier = []
    name = call.name if type(call) is exp.DynamicIdentifier else function_name(call)
    # BigQuery may have the whole path in one pair of backticks.
    names = ".".join([*(part.name for part in qualifier), name]).replace('"', "").split(".")
    candidates = [relation_of([exp.Identifier(this=each) for each in names], script)]
    if script.dialect.catalog_dot_table and len(names) == 2:
        candidates += [Relation(names[0], schema, names[1]) for schema in (script.schema, "main")]
    if script.dialect.methods and qualifier:  # `column.f()`
        candidates.append(relation_of([exp.Identifier(this=names[-1])], script))
    found = next((each for each in candidates if each.folded() in script.context.reading_functions), None)
    return {Flow(script.input(found)[0], ()): ()} if found else {}


def _is_file(parts: list[exp.Expr], script: ScriptState) -> bool:
    if not script.dialect.reads_files or len(parts) > 2:
        return False
    if len(parts) == 2 and parts[0].name.lower() in _FILE_FORMATS and "/" in parts[1].name:
        return True
    return len(parts) == 1 and bool(_FILE.search(parts[0].name))


def is_system(parts: list[exp.Expr], script: ScriptState) -> bool:
    dialect = script.dialect
    *qualifiers, name = [part.name.lower() for part in parts]
    if "information_schema" in qualifiers or name.startswith(("information_schema.", "__tables")):
        return True
    if not qualifiers:
        return name == "dual" and dialect.has("dual")
    return qualifiers[-1] in dialect.system_schemas or (
        len(qualifiers) == 2 and qualifiers[0] in dialect.system_databases
    )
