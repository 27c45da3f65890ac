"""Views that no model builds, and tables that hooks fill, count when a model is about to be written."""

import pytest

from tests.dbt_project import DbtProject, raw_catalog

ALLOW = {"allow": [{"classification": "pii", "paths": ["models/staging"]}]}
OPERATION = "{%% macro publish() %%}{%% do run_query('%s') %%}{%% endmacro %%}"
IN_BI = "create schema if not exists bi; "


def people(value, hook=""):
    config = f"{{{{ config(post_hook='{hook}') }}}} " if hook else ""
    return {"models/staging/people.sql": f"{config}select id, {value} as v from raw.customers"}


def view(columns="v", name="main.shown"):
    return f"create or replace view {name} as select {columns} from main.people"


def assert_refused(project, name, *options):
    run = project.dbt("run", *options)
    assert run.statuses["people"] == "error", run.output
    assert f"the existing view `shop.{name}` would serve pii" in run.output
    assert "@" not in str(project.query(f"from {name}"))


@pytest.mark.parametrize("name", ["main.shown", "bi.shown"])
def test_a_view_that_a_removed_hook_created(tmp_path, name):
    project = DbtProject(tmp_path, people("country", IN_BI + view(name=name)), grounded=ALLOW)
    assert project.dbt("run").success

    project.write(people("email"))
    assert_refused(project, name)

    project.query(f"drop view {name}")
    assert project.dbt("run").success


@pytest.mark.parametrize("name", ["main.shown", "bi.shown"])
def test_a_view_that_an_operation_created(tmp_path, name):
    files = people("country") | {"macros/publish.sql": OPERATION % (IN_BI + view(name=name))}
    project = DbtProject(tmp_path, files, grounded=ALLOW)
    assert project.dbt("run").success
    assert project.dbt("run-operation", "publish").success

    project.write(people("email"))
    assert_refused(project, name)

    project.write({"macros/publish.sql": OPERATION % view("id", name)})
    assert project.dbt("run-operation", "publish").success
    assert project.dbt("run").success


def test_a_view_that_a_run_hook_created(tmp_path):
    project = DbtProject(tmp_path, people("country"), grounded=ALLOW, **{"on-run-end": view("*")})
    assert project.dbt("run").success

    project.configure(ALLOW)
    project.write(people("email"))
    assert_refused(project, "main.shown")


def test_a_view_keeps_its_definition_when_the_replacement_fails_or_is_skipped(tmp_path):
    files = people("country") | {"macros/publish.sql": OPERATION % view()}
    project = DbtProject(tmp_path, files, grounded=ALLOW)
    assert project.dbt("run").success
    assert project.dbt("run-operation", "publish").success

    project.write({"macros/publish.sql": OPERATION % view("id + no_such_function()")})
    assert not project.dbt("run-operation", "publish").success
    skipped = "create view if not exists main.shown as select id from main.people"
    project.write({"macros/publish.sql": OPERATION % skipped})
    assert project.dbt("run-operation", "publish").success

    project.write(people("email"))
    assert_refused(project, "main.shown")


def test_a_hooks_view_that_is_allowed_or_harmless_stops_nothing(tmp_path):
    allow = [*ALLOW["allow"], {"classification": "pii", "models": ["people"], "targets": ["main.shown"]}]
    hook = f"{view()}; {view('id', 'main.ids')}"
    project = DbtProject(tmp_path, people("country", hook), grounded={"allow": allow})
    assert project.dbt("run").success

    project.write(people("email", hook))
    for _ in range(2):
        run = project.dbt("run")
        assert run.success, run.output


def test_a_view_of_a_tests_failures(tmp_path):
    test = "{{ config(store_failures_as='view', severity='warn') }} from {{ ref('people') }}"
    project = DbtProject(tmp_path, people("country") | {"tests/odd.sql": test}, grounded=ALLOW)
    assert project.dbt("build").success

    project.write(people("email"))
    assert_refused(project, "main_dbt_test__audit.odd")


@pytest.mark.parametrize("sender", ["hook", "operation"])
def test_a_models_view_over_a_table_that_gets_an_allowed_copy(tmp_path, sender):
    def files(value):
        copy = f"insert into raw.archive select id, {value} from raw.customers"
        return people("country", copy if sender == "hook" else "") | {"macros/publish.sql": OPERATION % copy}

    catalog = raw_catalog()
    catalog.table("shop.raw.archive", "id, v")
    allow = [{"classification": "pii", "targets": ["raw.archive"]}]
    shown = {"models/shown.sql": "{{ config(materialized='view') }} select v from raw.archive"}
    project = DbtProject(tmp_path, files("country") | shown, grounded={"allow": allow}, catalog=catalog)
    project.query("create table raw.archive (id int, v text)")
    assert project.dbt("run").success

    project.write(files("email"))
    command = ("run", "-s", "people") if sender == "hook" else ("run-operation", "publish")
    run = project.dbt(*command)
    assert not run.success
    assert "the existing view `shop.main.shown` would serve pii" in run.output
    assert "@" not in str(project.query("from shown"))

    project.query("drop view shown")
    assert project.dbt(*command).success
