"""Serves fakesnow on a loopback port, with the statements that it lacks made harmless or translated."""

import re
import sys
from importlib import import_module

import uvicorn
from fakesnow.cursor import FakeSnowflakeCursor
from sqlglot import exp, parse_one

_COMMENT = re.compile(r"/\*.*?\*/|^\s*--[^\n]*", re.DOTALL | re.MULTILINE)
_IGNORED = re.compile(r"\s*(begin|commit|grant|revoke|create\s+or\s+replace\s+stream)\b", re.IGNORECASE)
_MAINTAINED = re.compile(
    r"\A\s*create\s+(?:or\s+replace\s+)?(?:transient\s+)?(?:dynamic|interactive)\s+table\s+(\S+).*?\bas\s*\(",
    re.IGNORECASE | re.DOTALL,
)
_KINDS_OF_TABLE = re.compile(r"\b(?:temporary|dynamic|interactive)\s+(table|view)\b", re.IGNORECASE)
server = import_module("fakesnow.server")  # `fakesnow.server` is also a function.
_execute = FakeSnowflakeCursor.execute


def execute(cursor, sql, *arguments, **options):
    sql = _MAINTAINED.sub(r"create or replace table \1 as (", _COMMENT.sub(" ", sql))
    sql = _KINDS_OF_TABLE.sub(r"\1", sql)
    if _IGNORED.match(sql):
        sql = "select 1"
    elif re.match(r"\s*merge\b", sql, re.IGNORECASE):
        sql = _with_qualified_inserts(sql)
    return _execute(cursor, sql, *arguments, **options)


def _with_qualified_inserts(sql):
    merge = parse_one(sql, "snowflake")
    for insert in merge.find_all(exp.Insert):
        for column in insert.expression.find_all(exp.Column):
            column.set("table", exp.to_identifier(merge.args["using"].alias))
    return merge.sql("snowflake")


class Failure(server.ServerError):
    """The connector would retry a status of 500 for ever."""

    def __init__(self, status_code, code, message):
        super().__init__(200, code, message)


FakeSnowflakeCursor.execute = execute
server.ServerError = Failure
uvicorn.run(server.app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
