"""Resolves a table's name: to a CTE, a table of the script's own, a system table or an input."""

import re

from sqlglot import exp

from dbt_grounded.names import Relation
from dbt_grounded.sql.facts import Bucket, Mistake, Reference
from dbt_grounded.sql.pipes import PIPE_INPUT
from dbt_grounded.sql.scope import Scope, Source
from dbt_grounded.sql.script import Script
from dbt_grounded.sql.stars import spelled_out
from dbt_grounded.sql.table_functions import as_subquery
from dbt_grounded.sql.values import Rows

_FILE = re.compile(r"[/*]|\.(csv|tsv|parquet|json|jsonl|ndjson|xlsx|avro)(\.gz|\.zst)?$", re.IGNORECASE)
_FILE_FORMATS = ("csv", "json", "parquet", "orc", "avro", "text", "delta", "binaryfile")


def name_parts(table: exp.Expr, script: Script) -> list[exp.Expr] | None:
    """None where the table is a function, a stage or a name that is only known when the query runs."""
    name = table.this
    if type(name) is exp.DynamicIdentifier:
        return spelled_out(name.this, script) if name.this.is_string else None
    if not isinstance(table, exp.Table) or not name:
        return None
    parts = table.parts
    return list(parts) if all(type(part) is exp.Identifier for part in parts) else None


def relation_of(parts: list[exp.Expr], script: Script) -> Relation:
    names = [part.name for part in parts]
    if len(names) == 2 and parts[0].arg_key == "catalog":  # T-SQL's `db..orders`
        return Relation(names[0], "dbo", names[1])
    database, schema, name = [script.database, script.schema][: max(0, 3 - len(names))] + names[-3:]
    return Relation(database if script.dialect.has_databases else "", schema, name)


def is_temporary(parts: list[exp.Expr]) -> bool:
    """By its name alone."""
    last = parts[-1]
    marked = last.args.get("temporary") or last.args.get("global_") or last.name.startswith("#")
    return bool(marked) or (len(parts) > 1 and parts[-2].name.lower() in ("pg_temp", "_session"))


def temporary_key(parts: list[exp.Expr]) -> str:
    last = parts[-1]
    return "#" * bool(last.args.get("temporary") or last.args.get("global_")) + last.name.lower()


def table_source(parts: list[exp.Expr], scope: Scope) -> Source:
    script, last = scope.script, parts[-1]
    span = script.span(parts[0], last)
    relation = relation_of(parts, script)
    bucket: Bucket = "local"
    index = -1
    rows = _own_rows(parts, relation, scope)
    if rows is None and _is_file(parts, script):
        script.gap(f"The columns of the file `{last.name}` cannot be known")
        return Source(last.name.rpartition("/")[2].partition(".")[0], Rows([], {}))
    if rows is None and is_system(parts, script):
        bucket, rows = "unchecked", Rows([], None if last.name.lower() == "dual" else {})
    if rows is None:
        index, rows = _input(parts, relation, script)
        bucket = "hallucinated" if rows.orphaned else "verified"
        if rows.orphaned and len(parts) == 1 and last.name.lower().startswith(script.dialect.system_prefixes):
            bucket, rows, index = "unchecked", Rows([], {}), -1
    reference = Reference("table", bucket, last.name, *span, index)
    if last.name != PIPE_INPUT and "start" in last.meta:
        script.references[span[0]] = reference
    if bucket == "hallucinated":
        script.mistakes.setdefault(index, Mistake("unknown-table", reference, (), tuple(scope.ctes)))
    named_as = script.tables[index] if index >= 0 else relation
    if added := script.added.get(relation.folded()):
        rows = rows.having(rows.columns + [column for column in added if not rows.named(column.name.lower())])
    return Source(last.name, as_subquery(rows, script), script.spelling(last), index, named_as.folded())


def _own_rows(parts: list[exp.Expr], relation: Relation, scope: Scope) -> Rows | None:
    script = scope.script
    if len(parts) == 1 or (len(parts) == 2 and parts[0].name.lower() == "recurring"):
        if rows := scope.ctes.get(script.key(parts[-1])):
            return rows
    if not (script.temporary or script.created):
        return None
    if len(parts) == 1 or is_temporary(parts) or parts[0].name.lower() in ("temp", "global_temp"):
        if rows := script.temporary.get(temporary_key(parts)):
            return rows
    return script.created.get(relation.folded())


def _input(parts: list[exp.Expr], relation: Relation, script: Script) -> tuple[int, Rows]:
    if not (script.dialect.catalog_dot_table and len(parts) == 2):
        return script.input(relation)
    found = script.input(relation)
    if found[1].orphaned:
        same = relation.schema.lower() == script.database.lower()
        for schema in dict.fromkeys([script.schema, "main"] if same else ["main"]):
            other = script.input(Relation(relation.schema, schema, relation.name))
            if not other[1].orphaned:
                return other
    return found


def _is_file(parts: list[exp.Expr], script: Script) -> bool:
    if not script.dialect.reads_files:
        return False
    if len(parts) == 2 and parts[0].name.lower() in _FILE_FORMATS and "/" in parts[1].name:
        return True
    return len(parts) == 1 and bool(_FILE.search(parts[0].name))


def is_system(parts: list[exp.Expr], script: Script) -> bool:
    dialect = script.dialect
    *qualifiers, name = (part.name.lower() for part in parts)
    if "information_schema" in qualifiers or name.startswith(("information_schema.", "__tables")):
        return True
    if not qualifiers:
        return name == "dual" and dialect.grammar in ("mysql", "snowflake")
    return qualifiers[-1] in dialect.system_schemas or (
        len(qualifiers) == 2 and qualifiers[0] in dialect.system_databases
    )
