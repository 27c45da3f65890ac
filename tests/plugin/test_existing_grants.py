"""A grant that is already in the warehouse counts when its table or view gets new sensitive data."""

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import PostgresProject
from tests.postgres import postgres  # noqa: F401

pytest.importorskip("dbt.adapters.postgres")

INCREMENTAL = "materialized='incremental'"
PUBLIC = "grants={'select': ['public']}"


def people(value, *config):
    sql = f"{{{{ config({', '.join(config)}) }}}} select id, {value} as v from raw.customers"
    return {"models/people.sql": sql}


def allowing(**entry):
    return {"allow": [{"classification": "pii", "models": ["people", "shown"], **entry}]}


@pytest.fixture
def project(tmp_path, postgres):  # noqa: F811
    project = PostgresProject(postgres, tmp_path, grounded=allowing())
    catalog = CatalogFile(platform="postgres")
    catalog.table(f"{project.dbname}.raw.customers", "id, name, email #pii, country")
    catalog.write(tmp_path / "catalog.json")
    return project


def assert_refused(project, relation, who, *options):
    run = project.dbt("run", *options)
    assert run.statuses["people"] == "error", run.output
    assert "sensitive-access" in run.output
    assert who in run.output
    assert "@" not in str(project.query(f"select * from {relation}"))


def test_a_grant_that_left_the_config_stays_on_an_incremental_table(project):
    project.write(people("country", INCREMENTAL, PUBLIC))
    assert project.dbt("run").success

    project.write(people("email", INCREMENTAL))
    assert_refused(project, "main.people", "everyone")

    project.query("revoke select on main.people from public")
    assert project.dbt("run").success


@pytest.mark.parametrize(
    ("config", "options"),
    [((), ["--full-refresh"]), (("grants={'select': []}",), [])],
    ids=["new", "revoked"],
)
def test_a_grant_that_the_build_removes_stops_nothing(project, config, options):
    role = project.dbname
    project.query(f"create role {role}")
    project.configure(allowing(readers=["support"]))
    project.write(people("country", INCREMENTAL, f"grants={{'select': ['{role}']}}"))
    assert project.dbt("run").success

    project.write(people("email", INCREMENTAL, *config))
    run = project.dbt("run", *options)
    assert run.success, run.output
    assert project.query(f"select has_table_privilege('{role}', 'main.people', 'select')") == [(False,)]


def test_a_named_role_counts_only_against_readers(project):
    role = project.dbname
    project.write(people("country", INCREMENTAL))
    assert project.dbt("run").success
    project.query(f"create role {role}; grant select on main.people to {role}")

    project.write(people("email", INCREMENTAL))
    project.configure(allowing(readers=["support"]))
    assert_refused(project, "main.people", role)

    project.configure(allowing())
    assert project.dbt("run").success


def test_a_grant_on_an_existing_view_below(project):
    view = "{{{{ config(materialized='view', {}) }}}} select v from {{{{ ref('people') }}}}"
    project.write(people("country", INCREMENTAL) | {"models/shown.sql": view.format(PUBLIC)})
    assert project.dbt("run").success

    project.write(people("email", INCREMENTAL) | {"models/shown.sql": view.format("")})
    assert_refused(project, "main.shown", "everyone", "-s", "people")

    assert project.dbt("run").success
    assert project.query("select has_table_privilege('public', 'main.shown', 'select')") == [(False,)]


def test_a_privilege_that_cannot_read_stops_nothing(project):
    project.write(people("country", INCREMENTAL, "grants={'insert': ['public']}"))
    assert project.dbt("run").success

    project.write(people("email", INCREMENTAL))
    assert project.dbt("run").success
