"""A partial build takes a table with nothing sensitive from the record, unless something has changed."""

import shutil

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject, raw_catalog

# Rendering it under this variable fails, which makes every label of the source reach the mart.
TRAP = "{{ 1 / 0 if execute and var('trap', false) }}"
STG = TRAP + " select id, %s as place from {{ source('raw', 'customers') }}"


@pytest.fixture
def project(tmp_path):
    files = {
        "models/stg.sql": STG % "country",
        "models/middle.sql": "select id, place from {{ ref('stg') }}",
        "models/mart.sql": "select place from {{ ref('middle') }}",
    }
    project = DbtProject(tmp_path, files)
    assert project.dbt("run", "-s", "+middle").success
    shutil.rmtree(tmp_path / "target")
    return project


def test_its_ancestors_are_not_rendered(project):
    assert project.dbt("run", "-s", "mart", "--vars", "trap: true").success


@pytest.mark.parametrize("change", ["source's label", "model's label", "rebuilt without the gate"])
def test_the_record_alone_is_not_trusted_after(project, change):
    catalog = CatalogFile(platform="duckdb") if change == "source's label" else raw_catalog()
    if change == "source's label":
        catalog.table("shop.raw.customers", "id, name, email #pii, country #pii")
    elif change == "model's label":
        catalog.table("shop.main.stg", "id, place #pii")
    else:
        project.write({"models/stg.sql": STG % "email"})
        assert project.dbt("run", "-s", "+middle", env={"DBT_GROUNDED": "off"}).success
    catalog.write(project.directory / "catalog.json")
    assert project.dbt("run", "-s", "mart").statuses == {"mart": "error"}
    assert "mart" not in project.tables()
