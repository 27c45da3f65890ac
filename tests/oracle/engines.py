"""The engines that every test run asks."""

import math
import re
import threading
import time
from typing import NamedTuple

import duckdb
import psycopg

from tests.oracle import schema
from tests.oracle.grammar import grammar_of

SECONDS = 3
ROWS = 200


class Answer(NamedTuple):
    names: list[str]
    rows: list[tuple]


class Refusal(NamedTuple):
    message: str
    about_a_name: bool
    """Errors of syntax, type or grouping are none of the analysis's business."""


class Engine:
    """Holds the schema's tables. A subclass says how to run a query, and how its errors about names read."""

    dialect: str
    database = ""
    version: str
    error: type[Exception]
    name_errors: str
    create_table = "create table {} as {}"

    def execute(self, sql):
        raise NotImplementedError

    def load(self):
        for table in schema.TABLES:
            self.execute(
                self.create_table.format(table, schema.rows(table, grammar_of(self.dialect).literals))
            )

    def ask(self, sql):
        try:
            return self.execute(sql)
        except self.error as error:
            message = str(error).strip().partition("\n")[0]
            return Refusal(message, bool(re.search(self.name_errors, message)))


def fetched(cursor):
    """A DB-API cursor's answer."""
    names = [column[0] for column in cursor.description or ()]
    return Answer(names, cursor.fetchmany(ROWS) if names else [])


class DuckDB(Engine):
    dialect = "duckdb"
    database = "memory"
    version = duckdb.__version__
    error = duckdb.Error
    name_errors = (
        r"Referenced (column|table) .* not found|does not have a column named|Ambiguous reference"
        r"|Table with name .* does not exist|list not found in|does not exist on (left|right) side"
        r"|Could not find key|cannot be referenced before it is defined|Column name .* is ambiguous"
    )

    def __init__(self):
        self.deadline = math.inf
        self.connect()
        threading.Thread(target=self.watch, daemon=True).start()

    def watch(self):
        """DuckDB has no time limit of its own."""
        while True:
            time.sleep(1)
            if time.monotonic() > self.deadline:
                self.connection.interrupt()

    def connect(self):
        settings = {"threads": 1, "memory_limit": "1GB", "enable_external_access": False}
        self.connection = duckdb.connect(config=settings)
        self.execute(f"create schema {schema.SCHEMA}; use {schema.SCHEMA}")
        self.load()

    def execute(self, sql):
        self.deadline = time.monotonic() + SECONDS
        try:
            return fetched(self.connection.execute(sql))
        except (duckdb.InternalException, duckdb.FatalException):
            self.connect()  # These leave the database unusable.
            raise
        finally:
            self.deadline = math.inf


class Postgres(Engine):
    dialect = "postgres"
    error = psycopg.Error
    name_errors = (
        r"^(column|relation) .* does not exist|FROM-clause entry|(reference|BY|ON) .* is ambiguous"
        r"|not found in data type|common column name .* appears more than once"
    )

    def __init__(self, server):
        self.database = server.create_database()
        self.connection = server.connect(self.database)
        self.version = self.connection.info.parameter_status("server_version")
        self.execute(
            f"create schema {schema.SCHEMA}; set search_path = {schema.SCHEMA}; set jit = off;"
            f"set statement_timeout = '{SECONDS}s'; create type place as (street text, city text)"
        )
        self.load()

    def execute(self, sql):
        return fetched(self.connection.execute(sql, prepare=False))
