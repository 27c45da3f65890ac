"""Serves local-bigquery on a loopback port, in memory, so that DuckDB downloads no extension."""

import sys
from pathlib import Path

import duckdb
import uvicorn
from local_bigquery import app
from local_bigquery.engine import database
from local_bigquery.jobs import query
from local_bigquery.settings import settings

_connect, _execute = duckdb.connect, query._execute


class WithoutDuckLake:
    def __init__(self, config):
        self._connection = _connect(config=config | {"autoinstall_known_extensions": False})

    def execute(self, sql, *arguments):
        return None if sql.startswith("SET ducklake") else self._connection.execute(sql, *arguments)

    def __getattr__(self, name):
        return getattr(self._connection, name)


def attach(connection, project):
    connection.execute(f"ATTACH IF NOT EXISTS ':memory:' AS {database.quote(project)}")
    database._attached.add(project)


def execute(*arguments):
    """BigQuery names the destination of CREATE TABLE AS, and dbt reads it."""
    statistics, children, destination = _execute(*arguments)
    if statistics.statementType == "CREATE_TABLE_AS_SELECT":
        destination = statistics.ddlTargetTable
    return statistics, children, destination


settings.data_dir, settings.default_project_id = Path.cwd(), "shop"
duckdb.connect = lambda config=None: WithoutDuckLake(config or {})
database.FUNCTIONS = [file for file in database.FUNCTIONS if file.stem != "geography"]
database._attach, query._execute = attach, execute
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
