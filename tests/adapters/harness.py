"""A dbt project on one of the warehouses, and real dbt to run on it."""

import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import yaml

from tests.adapters.warehouses import HERE, OFFLINE, WAREHOUSES, python_of
from tests.catalog_files import CatalogFile
from tests.dbt_project import QUIET

MARKER = "@personal.example"
"""Every personal value ends with it."""


@dataclass
class Worker:
    adapter: str
    target: dict
    process: subprocess.Popen

    def call(self, *request):
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = json.loads(self.process.stdout.readline())
        assert "error" not in reply, reply["error"]
        return reply["value"]


@contextmanager
def started(adapter, folder):
    command = [python_of(adapter), "-P", HERE / "worker.py", adapter]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        WAREHOUSES[adapter](folder) as target,
        subprocess.Popen(command, cwd=folder, env=os.environ | OFFLINE | QUIET, **pipes) as process,
    ):
        yield Worker(adapter, {"type": adapter, "threads": 2, **target}, process)


@dataclass
class Build:
    success: bool
    output: str
    statuses: dict
    findings: dict
    """The rules that each model broke, for the models that broke any."""

    @property
    def failed(self):
        return {name for name, status in self.statuses.items() if status == "error"}

    def assert_green(self):
        assert self.findings == {}, self.output
        assert self.success, self.output
        assert "NOT CHECKED" not in self.output and "NOT RECORDED" not in self.output, self.output


class Shop:
    """Only staging, which is built in `<schema>_staging`, may hold personal data.

    `sources` gives each source's columns as `CatalogFile` takes them. `config` goes into dbt_project.yml.
    """

    def __init__(self, worker, directory, schema, sources, variables=(), **config):
        self.adapter, self.directory, self.schema = worker.adapter, directory, schema
        self._worker, self._raw = worker, f"{schema}_raw"
        self._database = None if self.adapter in ("clickhouse", "spark") else "shop"
        target = worker.target | {"schema": schema}
        allow = [{"classification": "pii", "paths": ["*/staging/*"], "reason": "Staging holds raw data"}]
        tables = [
            {"name": name, "config": {"event_time": "seen"} if "seen" in columns else {}}
            for name, columns in sources.items()
        ]
        models = {"+materialized": "table", "shop": {"staging": {"+schema": "staging"}}}
        if self.adapter == "databricks":  # The stand-in has no tags, masks or constraints to compare.
            models["+incremental_apply_config_changes"] = False
        self.write(
            {
                "profiles.yml": {"shop": {"target": "tests", "outputs": {"tests": target}}},
                "models/sources.yml": {"sources": [{"name": "raw", "schema": self._raw, "tables": tables}]},
                "dbt_project.yml": {
                    "name": "shop",
                    "profile": "shop",
                    "snapshots": {"shop": {"staging": {"+schema": "staging"}}},
                    "models": models,
                    "vars": {"grounded": {"catalog_file": "catalog.json", "allow": allow}, **dict(variables)},
                    **config,
                },
            }
        )
        self.dbt("debug", "--connection")  # The worker now has an adapter for this project.
        self.execute(f"create {'database' if self.adapter == 'clickhouse' else 'schema'} {self._raw}")
        catalog = CatalogFile(platform=self.adapter)
        for name, columns in sources.items():
            self.load(name, columns.replace(" #pii", ""))
            catalog.table(".".join(filter(None, (self._database, self._raw, name))), columns)
        catalog.write(directory / "catalog.json")

    def load(self, table, columns):
        """Create or replace a source table. The catalog does not change."""
        name, query = f"{self._raw}.{table}", _two_customers(self.adapter, columns.split(", "))
        engine = "engine = MergeTree order by tuple()" if self.adapter == "clickhouse" else ""
        self.execute(f"drop table if exists {name}", f"create table {name} {engine} as {query}")

    def write(self, files):
        """Text is written as it is, and anything else as YAML."""
        for name, content in files.items():
            file = self.directory / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else yaml.safe_dump(content), "utf-8")

    def remove(self, *names):
        for path in (self.directory / name for name in names):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def execute(self, *statements):
        self._worker.call("execute", statements)

    def dbt(self, *arguments, env=()):
        folders = ["--project-dir", str(self.directory), "--profiles-dir", str(self.directory)]
        return self._worker.call("dbt", [*arguments, *folders], dict(env))

    def build(self, *arguments, env=()):
        outcome = self.dbt("build", *arguments, env=env)
        report = self.directory / "target/grounded/report.json"
        models = json.loads(report.read_bytes())["models"] if report.exists() else ()
        rules = {model["name"]: {finding["rule"] for finding in model["findings"]} for model in models}
        return Build(**outcome, findings={name: broken for name, broken in rules.items() if broken})

    def personal_tables(self, suffix=""):
        """The tables and views of a schema whose rows have personal data. By default, the open schema."""
        tables = self._worker.call("rows", self._database, self.schema + suffix)
        return {table for table, rows in tables.items() if any(MARKER in row.lower() for row in rows)}

    def builtin_materializations(self):
        return self._worker.call("materializations")


def _two_customers(adapter, columns):
    """Any column but `id`, `seen`, `email` and `phone` holds a country code."""
    time = {"trino": "timestamp(6)", "clickhouse": "DateTime"}.get(adapter, "timestamp")
    text = {"bigquery": "string", "spark": "string", "databricks": "string"}.get(adapter, "varchar")
    rows = []
    for id_, name, country in ((1, "ada", "GB"), (2, "bo", "SE")):
        values = {
            "id": f"cast({id_} as int)",
            "seen": f"cast('2024-01-01 10:00:00' as {time})",
            **dict.fromkeys(("email", "phone"), f"cast('{name}{MARKER}' as {text})"),
        }
        harmless = f"cast('{country}' as {text})"
        rows.append(", ".join(f"{values.get(column, harmless)} as {column}" for column in columns))
    return " union all ".join(f"select {row}" for row in rows)
