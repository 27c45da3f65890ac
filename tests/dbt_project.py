"""A small dbt-duckdb project in a folder, and real dbt to run on it.

    project = DbtProject(tmp_path, {"models/leak.sql": "select email from {{ source('raw', 'customers') }}"})
    run = project.dbt("build", "-s", "leak")
    assert run.statuses == {"leak": "error", "grounded_leak": "fail"}
    assert "leak" not in project.tables()

The warehouse `shop` starts with the tables of `RAW`. They are the source `raw`, and are in catalog.json.
"""

import io
import json
import os
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import duckdb
import yaml
from dbt_common.tests import enable_test_caching

from tests.catalog_files import CatalogFile

enable_test_caching()  # dbt would parse its own macros again for each of hundreds of projects.

RAW = {
    "customers": (
        "id, name, email #pii, country",
        "(1, 'Ada', 'ada@example.com', 'GB'), (2, 'Bo', 'bo@example.com', 'SE')",
    ),
    "orders": (
        "id, customer_id, total, ordered_at",
        "(1, 1, 10, timestamp '2024-01-01 10:00'), (2, 2, 20, timestamp '2024-01-02 10:00')",
    ),
}
QUIET = {"DO_NOT_TRACK": "1", "DBT_SEND_ANONYMOUS_USAGE_STATS": "false", "DBT_USE_COLORS": "false"}


def raw_catalog():
    catalog = CatalogFile(platform="duckdb")
    for name, (columns, _) in RAW.items():
        catalog.table(f"shop.raw.{name}", columns)
    return catalog


@dataclass
class Run:
    success: bool
    output: str
    """The console."""
    result: object = None
    """What `dbtRunner` returned."""

    @property
    def results(self):
        """By name, with `_v2` after that of a versioned model."""
        return {
            each.node.name + (f"_v{each.node.version}" if getattr(each.node, "version", None) else ""): each
            for each in getattr(self.result, "results", ())
        }

    @property
    def statuses(self):
        return {name: str(each.status) for name, each in self.results.items()}

    def message(self, name):
        return self.results[name].message or ""


class DbtProject:
    """`grounded` is laid over `catalog_file: catalog.json`; False leaves `vars.grounded` out.

    Other keywords go into dbt_project.yml. Models are tables unless `models` says otherwise.
    """

    def __init__(self, directory, files=(), *, grounded=(), catalog=None, name="shop", **config):
        self.directory, self.name = Path(directory), name
        self.database = self.directory / "shop.duckdb"
        target = self.connection() | {"schema": "main", "threads": 2}
        outputs = {"prod": target, "dev": target | {"schema": "dev"}}
        sources = [{"name": "raw", "schema": "raw", "tables": [{"name": table} for table in RAW]}]
        self.write(
            {
                "profiles.yml": {"shop": {"target": "prod", "outputs": outputs}},
                "models/sources.yml": {"version": 2, "sources": sources},
                **dict(files),
            }
        )
        self.configure(grounded, **config)
        (catalog or raw_catalog()).write(self.directory / "catalog.json")
        self.query("create schema raw")
        for table, (columns, rows) in RAW.items():
            names = columns.replace(" #pii", "")
            self.query(f"create table raw.{table} as select * from (values {rows}) as given({names})")

    def connection(self):
        return {"type": "duckdb", "path": str(self.database)}

    def configure(self, grounded=(), **config):
        """Write dbt_project.yml anew."""
        variables = config.pop("vars", {})
        if grounded is not False:
            variables = {"grounded": {"catalog_file": "catalog.json", **dict(grounded)}, **variables}
        defaults = {"name": self.name, "profile": "shop", "models": {"+materialized": "table"}}
        self.write({"dbt_project.yml": defaults | ({"vars": variables} if variables else {}) | config})

    def write(self, files):
        """Text is written as it is, and anything else as YAML."""
        for name, content in files.items():
            file = self.directory / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else yaml.safe_dump(content), "utf-8")

    @property
    def options(self):
        return ["--project-dir", str(self.directory), "--profiles-dir", str(self.directory)]

    def dbt(self, *arguments, env=(), manifest=None):
        """Run dbt in this process."""
        from dbt.adapters.duckdb.connections import DuckDBConnectionManager
        from dbt.cli.main import dbtRunner
        from dbt.deprecations import reset_deprecations

        reset_deprecations()  # dbt would repeat those of an earlier test.
        with patch.dict(os.environ, QUIET | dict(env)), redirect_stdout(io.StringIO()) as console:
            outcome = dbtRunner(manifest).invoke([*map(str, arguments), *self.options])
        DuckDBConnectionManager.close_all_connections()
        return Run(outcome.success, console.getvalue(), outcome.result)

    def query(self, sql):
        with duckdb.connect(str(self.database)) as connection:
            return connection.execute(sql).fetchall()

    def tables(self, schema="main"):
        """The names of the tables and views in a schema, without the gate's own record."""
        listed = self.query("select table_schema, table_name from information_schema.tables")
        return {name for home, name in listed if home == schema} - {"grounded_record"}

    def artifact(self, name):
        """A JSON file below target/, such as `grounded/report.json`."""
        return json.loads((self.directory / "target" / name).read_text("utf-8"))


class PostgresProject(DbtProject):
    """The same project in a new database of `server`, which is the `postgres` fixture."""

    def __init__(self, server, directory, *arguments, **options):
        self.server, self.dbname = server, server.create_database()
        super().__init__(directory, *arguments, **options)

    def connection(self):
        where = {"host": self.server.host, "port": self.server.port, "dbname": self.dbname}
        return {"type": "postgres", "user": "{{ env_var('ROLE', 'postgres') }}", "password": "", **where}

    def query(self, sql):
        with self.server.connect(self.dbname) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []
