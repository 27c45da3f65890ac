"""The audit models, on each warehouse that a test can run."""

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject
from tests.package.install import install_package
from tests.postgres import postgres  # noqa: F401

HOSTILE = "it's \\' {{ 1 + 1 }} %s; --"
OF_MODEL = "model_id text, model_name text, relation_name text"
CUSTOMERS = "{{ source('raw', 'customers') }}"
FILES = {
    "models/contacts.sql": f"select id, email from {CUSTOMERS}",
    "models/leak.sql": f'select email as {{% raw %}}"{HOSTILE}"{{% endraw %}} from {CUSTOMERS}',
}
SETTINGS = {
    "audit": True,
    "rules": {"unlabelled-output": "off"},
    "allow": [{"classification": "pii", "models": ["contacts"], "reason": "O'Neil \\ said", "owner": "care"}],
}


@pytest.fixture(params=["duckdb", "postgres"])
def project(request, tmp_path):
    if request.param == "duckdb":
        project = DbtProject(tmp_path, FILES, grounded=SETTINGS, models={})
        install_package(tmp_path)
        return project
    server = request.getfixturevalue("postgres")
    database = server.create_database()
    catalog = CatalogFile(platform="postgres")
    catalog.table(f"{database}.raw.customers", "id, email #pii")
    project = DbtProject(tmp_path, FILES, grounded=SETTINGS, catalog=catalog, models={})
    target = server._asdict() | {"type": "postgres", "password": "", "dbname": database, "schema": "main"}
    project.write({"profiles.yml": {"shop": {"target": "prod", "outputs": {"prod": target}}}})
    install_package(tmp_path)

    def query(sql):
        with server.connect(database) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    project.query = query
    query("create schema raw; create table raw.customers as select 1 as id, 'a@example.com' as email")
    return project


def test_every_run_is_recorded_and_history_is_never_lost(project):
    def rows(columns, table):
        return project.query(f"select {columns} from audit.grounded_{table} order by started_at")

    schema = "{% macro generate_schema_name(name, node) %}{{ name or target.schema }}{% endmacro %}"
    project.write({"macros/schema.sql": schema})
    project.configure(SETTINGS, models={"grounded": {"+schema": "audit"}})
    # It fails, and selects no audit model, so neither their tables nor their schema exist yet.
    first = project.dbt("build", "--select", "contacts", "leak")
    assert first.statuses["leak"] == "error", first.output
    assert rows("command, mode, status, models, passed, failed", "runs") == [("build", "on", "fail", 2, 1, 1)]
    ((model, rule, name, message),) = rows("model_name, rule_name, name, message", "findings")
    assert (model, rule, name) == ("leak", "sensitive-output", HOSTILE)
    assert HOSTILE in message
    assert rows("model_name, name, waived_by, reason, owner, expires", "waivers") == [
        ("contacts", "email", "allow[0]", "O'Neil \\ said", "care", None)
    ]
    ((model, column, classification, origins),) = rows(
        "model_name, column_name, classification, origins", "sensitive_columns"
    )
    assert (model, column, classification) == ("contacts", "email", "pii")
    assert origins.endswith(".raw.customers.email")

    second = project.dbt("build", "--exclude", "leak", "--full-refresh")
    assert second.success, second.output
    assert second.statuses["grounded_grounded_runs"] == "pass"
    assert len(rows("*", "sensitive_columns")) == 1

    project.write({"models/contacts.sql": f"select id from {CUSTOMERS}"})
    project.configure(SETTINGS, models={"+materialized": "table", "grounded": {"+schema": "audit"}})
    third = project.dbt("run", "--exclude", "leak")
    assert third.success, third.output
    assert rows("status", "runs") == [("fail",), ("pass",), ("pass",)]
    assert rows("name", "findings") == [(HOSTILE,)]
    assert len(rows("*", "waivers")) == 2
    assert not rows("*", "sensitive_columns")


FIRST_RELEASE = {
    "runs": "command text, target_name text, mode text, status text, models int, passed int, warned int, "
    "failed int, unverified int, catalog_name text, notices text",
    "findings": f"{OF_MODEL}, rule_name text, severity text, name text, classification text, origins text, "
    "file_path text, line int, message text",
    "waivers": f"{OF_MODEL}, rule_name text, name text, origins text, waived_by text, reason text, "
    "owner text, expires text",
    "sensitive_columns": f"{OF_MODEL}, column_name text, classification text, origins text",
}


def test_the_tables_of_the_first_release_keep_their_rows_and_gain_who_did_what(project):
    project.query("create schema if not exists main")
    for table, columns in FIRST_RELEASE.items():
        project.query(f"create table main.grounded_{table} (run_id text, started_at timestamp, {columns})")
        project.query(f"insert into main.grounded_{table} (run_id, started_at) values ('old', '2020-01-01')")
    entry = {"classification": "pii", "models": ["domains"], "columns": ["domain"], "owner": "privacy"}
    project.write({"models/domains.sql": f"select split_part(email, '@', 2) as domain from {CUSTOMERS}"})
    # One table is migrated by its model, as a table, and the others by the hook alone.
    project.configure(SETTINGS | {"declassify": [entry]}, models={"+materialized": "table"})
    ci = {"GITHUB_TRIGGERING_ACTOR": "o'neil", "DBT_CLOUD_GIT_SHA": "1a2b3c"}
    run = project.dbt("run", "--select", "contacts", "domains", "grounded_waivers", env=ci)
    assert run.success, run.output

    def rows(columns, table):
        return project.query(f"select {columns} from main.grounded_{table} order by started_at")

    assert rows("run_id", "findings") == [("old",)]
    for table in ("runs", "waivers", "sensitive_columns"):
        assert rows("run_id = 'old', commit_sha, actor", table) == [
            (True, None, None),
            (False, "1a2b3c", "o'neil"),
        ]
    assert rows("column_name, standing, approved_by, owner, is_masked", "sensitive_columns")[1:] == [
        ("email", "allowed", "allow[0]", "care", 0)
    ]
    assert rows("model_name, column_name, approved_by, owner, actor", "declassified_columns") == [
        ("domains", "domain", "declassify[0]", "privacy", "o'neil")
    ]
