"""Runs one untrusted query on DuckDB. It is a script, run in a process of its own that can be killed."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import duckdb

_CONFIG: dict[str, Any] = {
    "allow_community_extensions": False,
    "allow_persistent_secrets": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}
# DuckDB lets a query read the database's own file as bytes, unless the file system is off too.
_LOCK = """set temp_directory = ''; set enable_external_access = false;
set disabled_filesystems = 'LocalFileSystem'; set lock_configuration = true"""
_ABOUT_THE_TEXT = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


def execute(
    database: str,
    schema: str,
    sql: str,
    most_rows: int,
    memory: int,
    databases: Sequence[str] = (),
    setup: Sequence[str] = (),
) -> dict[str, Any]:
    """Returns `columns` and `rows`, an `error` of the query, or why the database is `unavailable`.

    With no `database` file, `databases` are made in memory and each `setup` statement is tried.
    """
    try:
        config = _CONFIG | {"memory_limit": f"{memory}B"}
        connection = duckdb.connect(database or ":memory:", read_only=bool(database), config=config)
    except duckdb.Error as error:
        return {"unavailable": str(error)}
    with connection:
        if connection.execute("from information_schema.schemata where schema_name = ?", [schema]).fetchone():
            connection.execute("set schema = ?", [schema])
        for name in databases:
            connection.execute("""attach if not exists ':memory:' as "{}" """.format(name.replace('"', '""')))
        connection.execute(_LOCK)
        for statement in setup:
            with suppress(duckdb.Error):
                connection.execute(connection.extract_statements(statement)[0])
        try:
            if [each.type for each in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                return {"error": "it is not one read-only statement"}
            # dbt puts a model in brackets too. Not every type has a form in Python and JSON, but text does.
            cursor = connection.execute(f"select columns(*)::varchar from (\n{sql}\n)")
            return {"columns": [each[0] for each in cursor.description], "rows": cursor.fetchmany(most_rows)}
        except _ABOUT_THE_TEXT as error:
            return {"error": str(error).partition("\n\nLINE")[0]}
        except duckdb.PermissionException:
            return {"error": "it reaches for a file, the network or an extension"}
        except duckdb.Error as error:  # The rest of such a message may quote a row.
            return {"error": f"{str(error).partition(':')[0]} while reading the rows"}


if __name__ == "__main__":
    reply = execute(**json.loads(Path(sys.argv[1]).read_bytes()))
    sys.stdout.write(json.dumps(reply))
