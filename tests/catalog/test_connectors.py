"""Catalogs that DataHub's own connectors make here, read from their file and from a server."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import yaml

from tests.catalog.helpers import connect, labels, relation
from tests.catalog.test_upstream import inherited
from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject

INGEST = """
import json, sys
from datahub.ingestion.run.pipeline import Pipeline
for recipe in json.loads(sys.argv[1]):
    pipeline = Pipeline.create(recipe, no_progress=True, report_to=None)
    pipeline.run()
    pipeline.raise_from_status()
"""
SQLITE = """
create table customers (id int, email text);
create view contacts as select id, lower(email) as contact from customers;
create view totals as with c as (select id, contact as x from contacts)
select count(x) as n, max(x) as last from c;
"""
COLUMNS = [{"name": "id"}, {"name": "email", "tags": ["pii"]}]
MODELS = {
    "models/sources.yml": yaml.safe_dump(
        {"sources": [{"name": "raw", "tables": [{"name": "customers", "columns": COLUMNS}]}]}
    ),
    "models/inner.sql": "{{ config(materialized='ephemeral') }}"
    " select id, email from {{ source('raw', 'customers') }}",
    "models/totals.sql": "select count(email) as n, max(email) as last from {{ ref('inner') }}",
}


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    """A folder for each connector. They run in a process of their own, since they patch sqlglot."""
    folder = tmp_path_factory.mktemp("ingested")
    with closing(sqlite3.connect(folder / "shop.db")) as database:
        database.executescript(SQLITE)
    project = DbtProject(folder / "project", MODELS, grounded=False)
    assert project.dbt("run").success and project.dbt("docs", "generate").success
    target = project.directory / "target"
    sources = {
        "sqlalchemy": {"platform": "sqlite", "connect_uri": f"sqlite:///{folder / 'shop.db'}"},
        "dbt": {
            "manifest_path": str(target / "manifest.json"),
            "catalog_path": str(target / "catalog.json"),
            "target_platform": "duckdb",
            "write_semantics": "OVERRIDE",
        },
    }
    recipes = []
    for name, config in sources.items():
        (folder / name).mkdir()
        sink = {"type": "file", "config": {"filename": str(folder / name / "0.json")}}
        recipes.append({"source": {"type": name, "config": config}, "sink": sink})
    environment = os.environ | {"DATAHUB_TELEMETRY_ENABLED": "false", "DATAHUB_SKIP_CONFIG": "true"}
    subprocess.run([sys.executable, "-c", INGEST, json.dumps(recipes)], env=environment, check=True)
    edits = CatalogFile("sqlite")
    email = {"fieldPath": "email", "globalTags": {"tags": [{"tag": "urn:li:tag:pii"}]}}
    edits.add(edits.urn("main.customers"), editableSchemaMetadata={"editableSchemaFieldInfo": [email]})
    edits.write(folder / "sqlalchemy" / "1.json")
    return folder


@pytest.mark.parametrize("place", ["file", "server"])
@pytest.mark.parametrize(
    ("connector", "platform", "source", "reader"),
    [
        ("sqlalchemy", "sqlite", "main.customers", "main.totals"),
        ("dbt", "duckdb", "shop.raw.customers", "shop.main.totals"),
    ],
)
def test_a_copy_inherits_the_label_and_a_count_does_not(
    ingested, datahub, place, connector, platform, source, reader
):
    datahub.load(ingested / connector)
    catalog = connect(platform=platform, file=ingested / connector if place == "file" else None)
    assert list(labels(catalog.dataset(relation(source)))) == ["email"]
    assert {each.path for each in inherited(catalog, reader)} == {("last",)}
