"""The real dbt project and warehouse that a history is played on."""

import re
import shutil
from collections import Counter
from contextlib import suppress
from unittest.mock import patch

import duckdb

from tests.dbt_project import DbtProject, PostgresProject
from tests.histories.queries import MASKED

SETTINGS = {
    "masking_functions": ["mask_email"],
    "allow": [
        {"classification": "pii", "paths": ["models/staging", "snapshots/staging"], "reason": "Restricted"}
    ],
}
CHEAP = ("--threads", "1", "--log-level-file", "none", "--no-write-json")
MARKER = re.compile(r"<[\w.]+>")


class Stage:
    """On DuckDB, or on Postgres if a server is given. `reset` empties it for the next history."""

    def __init__(self, directory, server=None):
        self.server, self.connection = server, None
        options = {"grounded": SETTINGS}
        self.project = (
            PostgresProject(server, directory, **options) if server else DbtProject(directory, **options)
        )
        self.platform, self.database = ("postgres", self.project.dbname) if server else ("duckdb", "shop")
        # Parsing dbt's own macros costs more than a build, so every checkout starts with them parsed.
        assert self.dbt("parse").success
        self.saved_parse = self.project.directory / "target" / "partial_parse.msgpack"
        self.parsed_macros = self.saved_parse.read_bytes()

    def reset(self):
        self.loaded, self.row_count = {}, 0
        self.fresh_checkout()
        self.close()
        if self.server:
            self.connection = self.server.connect(self.database)
            self.connection.prepare_threshold = None  # A prepared `select *` fails once its columns change.
            self.connection.execute("drop schema if exists raw, main cascade")
            body = f"returns text language sql as $$ select '{MASKED}' $$"
            self.connection.execute(f"create or replace function mask_email(text) {body}")
        else:
            self.project.database.unlink()
            # While this connection is open, dbt shares its database and need not load the file.
            self.connection = duckdb.connect(str(self.project.database))
            self.connection.execute(f"set threads = 1; create macro mask_email(value) as '{MASKED}'")
        self.connection.execute("create schema raw")

    def close(self):
        if self.connection:
            self.connection.close()

    def fresh_checkout(self):
        shutil.rmtree(self.saved_parse.parent)
        self.saved_parse.parent.mkdir()
        self.saved_parse.write_bytes(self.parsed_macros)

    def write_project(self, state):
        for folder in ("models", "snapshots"):
            shutil.rmtree(self.project.directory / folder, ignore_errors=True)
        self.project.write(state.files())
        state.catalog(self.platform, self.database).write(self.project.directory / "catalog.json")

    def load_sources(self, state):
        """Give each source its present columns, and one more row."""
        self.row_count += 1
        for table, columns in state.sources.items():
            for statement in _schema_changes(table, self.loaded.get(table, []), list(columns), self.server):
                self.connection.execute(statement)
            self.loaded[table] = list(columns)
            rows = "), (".join(
                ", ".join(f"'{marker}{row}'" for marker in columns.values()) for row in range(self.row_count)
            )
            self.connection.execute(f"delete from raw.{table}; insert into raw.{table} values ({rows})")

    def dbt(self, *arguments):
        # dbt spends a third of a small build on stack traces, to note where its flags were defined.
        with patch("dbt_common.behavior_flags.BehaviorFlagRendered._default_source", return_value="dbt"):
            return self.project.dbt(*arguments, *CHEAP)

    def read(self):
        """Each table's and view's columns, and the count of each marker in each. A broken view has none."""
        columns, counts = {}, {}
        listed = "select table_name from information_schema.tables where table_schema = 'main' order by 1"
        for (name,) in self.connection.execute(listed).fetchall():
            counts[name] = Counter()
            with suppress(duckdb.BinderException, duckdb.CatalogException):
                cursor = self.connection.execute(f"select * from main.{name}")
                columns[name] = [each[0] for each in cursor.description]
                for row in cursor.fetchall():
                    for column, value in zip(columns[name], row, strict=True):
                        counts[name].update((column, marker) for marker in MARKER.findall(str(value)))
        return columns, counts


def _schema_changes(table, old, new, on_postgres):
    """Postgres drops the views on a table that is replaced, so a table is altered where that is enough."""
    kept = all(
        before == now or (before not in new and now not in old) for before, now in zip(old, new, strict=False)
    )
    if old and kept:
        for before, now in zip(old, new, strict=False):
            if before != now:
                yield f"alter table raw.{table} rename column {before} to {now}"
        for column in new[len(old) :]:
            yield f"alter table raw.{table} add column {column} text"
    else:
        yield f"drop table if exists raw.{table}" + (" cascade" if on_postgres else "")
        yield f"create table raw.{table} ({', '.join(f'{column} text' for column in new)})"
