"""`dbt-grounded build`, on a real dbt that has no plugin. The rows in the warehouse are the proof."""

import os
import shutil
import sysconfig

import pytest

from dbt_grounded.commands.main import run
from tests.catalog_files import CatalogFile
from tests.dbt_project import QUIET
from tests.lock.plain_dbt import OTHER_DBT, install_declared, plain_dbt_program, portable_project
from tests.standin.fixtures import datahub  # noqa: F401

pytestmark = pytest.mark.skipif(os.name == "nt", reason="The dbt without the plugin is a shell script.")
slow_on_dbt_core = pytest.mark.skipif(
    not (OTHER_DBT or os.environ.get("GROUNDED_TEST_EVERY_BUILD")),
    reason="Starts dbt many times. Set GROUNDED_TEST_DBT or GROUNDED_TEST_EVERY_BUILD.",
)

CUSTOMERS = "{{ source('raw', 'customers') }}"
IDS, EMAILS = f"select id from {CUSTOMERS}", f"select id, email from {CUSTOMERS}"
STAR = """{% macro star(relation) %}
{%- for column in (adapter.get_columns_in_relation(relation) if execute else []) -%}
{{ column.name }}, {% endfor %} 1 as one{% endmacro %}"""
POLICY = {"allow": [{"classification": "pii", "models": ["stg"]}]}


def star(model, then=""):
    return f"select {{{{ star(ref('{model}')) }}}} from {{{{ ref('{model}') }}}} {then}"


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    return plain_dbt_program(tmp_path_factory.mktemp("plain"))


@pytest.fixture
def make(tmp_path):
    def make(models, files=(), grounded=POLICY, **config):
        sql = {f"models/{name}.sql": text for name, text in ({"stg": EMAILS} | models).items()}
        return portable_project(
            tmp_path, sql | {"macros/star.sql": STAR} | dict(files), grounded=grounded, **config
        )

    return make


@pytest.fixture
def build(program, monkeypatch, capfd):
    for name, value in (QUIET | {"DBT_DISABLE_VERSION_CHECK": "1"}).items():
        monkeypatch.setenv(name, value)

    def build(project, *arguments, dbt=program, expect):
        capfd.readouterr()
        status = run(["build", "--dbt", str(dbt), *map(str, arguments), *project.options])
        output = "".join(capfd.readouterr())
        assert status == expect, output
        return output

    return build


def holding_emails(project):
    tables = project.query("select table_schema, table_name from information_schema.tables")
    rows = {name: project.query(f'from "{schema}"."{name}"') for schema, name in tables if schema != "raw"}
    return {name for name, found in rows.items() if "@example.com" in str(found)}


@pytest.mark.slow
def test_it_builds_all_but_the_refused_and_their_children_and_writes_back(make, build, datahub):  # noqa: F811
    models = {
        "leak": "select email from {{ ref('stg') }}",
        "child": "select count(*) as n from {{ ref('leak') }}",
        "leak/a b/clean": "select id from {{ ref('inner') }}",
        "inner": "{{ config(materialized='ephemeral') }} select id from {{ ref('stg') }}",
        "inner_leak": "{{ config(materialized='ephemeral') }} select nme from {{ ref('stg') }}",
        "inlines": "select 1 as one from {{ ref('inner_leak') }}",
    }
    # The test has the same fully qualified name as the refused model.
    project = make(models, {"tests/leak.sql": "select * from {{ ref('clean') }} where id is null"})
    project.configure(POLICY | {"catalog_file": "", "evidence": "evidence"})
    install_declared(project)  # There is no lock, and the package must not ask for one.
    datahub.load(project.directory / "catalog.json")
    urns = {name: datahub_table(datahub, project, name) for name in ("leak", "clean", "child")}

    output = build(project, expect=2)

    assert project.tables() == {"stg", "clean"}
    assert holding_emails(project) == {"stg"}
    assert "Refused: " in output and "Skipped: " in output
    labels = {name: [label for _, label in datahub.links(urn)] for name, urn in urns.items()}
    assert labels["leak"][0].startswith("dbt-grounded: fail (sensitive-output")
    assert labels["clean"][0].startswith("dbt-grounded: pass")
    assert not labels["child"]
    assert project.artifact("grounded/report.json")["status"] == "fail"
    assert "test.shop.leak" in {each["unique_id"] for each in project.artifact("run_results.json")["results"]}
    (sealed,) = (each for each in (project.directory / "evidence").iterdir() if each.is_dir())
    assert run(["evidence", "replay", str(sealed)]) == 0


def datahub_table(datahub, project, name):  # noqa: F811
    catalog = CatalogFile(platform="duckdb")
    catalog.table(f"shop.main.{name}", "id")
    catalog.write(file := project.directory / f"{name}.json")
    datahub.load(file)
    return f"urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.main.{name},PROD)"


@pytest.mark.slow
def test_where_the_plugin_is_active_it_gates_the_build(make, build):
    project = make({"leak": star("stg"), "clean": IDS})
    output = build(project, dbt=shutil.which("dbt", path=sysconfig.get_path("scripts")), expect=2)
    assert project.tables() == {"stg", "clean"}
    assert "grounded_leak" in output and "Stage" not in output


@slow_on_dbt_core
def test_a_model_that_lists_its_parents_columns_is_verified_once_the_parent_is_built(make, build):
    models = {
        "leak": star("stg"),
        "ids": "select id from {{ ref('stg') }}",
        "inner": "{{ config(materialized='ephemeral') }}" + star("stg"),
        "inlines": "select * from {{ ref('inner') }}",
        "clean": star("ids"),
        "tested": IDS,
        "below_failure": star("tested"),
    }
    project = make(models, {"tests/fails.sql": "select * from {{ ref('tested') }}"})
    build(project, expect=2)
    assert project.tables() == {"stg", "ids", "clean", "tested"}
    assert holding_emails(project) == {"stg"}
    assert project.query("select id from clean order by id") == [(1,), (2,)]
    results = {each["unique_id"]: each["status"] for each in project.artifact("run_results.json")["results"]}
    assert results["model.shop.stg"] == results["model.shop.clean"] == "success"
    assert results["test.shop.fails"] == "fail"


@slow_on_dbt_core
def test_dbt_decides_what_is_selected_and_labels_pass_through_what_is_not(make, build):
    models = {
        "ids": "select id from {{ ref('stg') }}",
        "leak": "select * from {{ ref('stg') }}",
        "other": IDS,
    }
    selectors = {"selectors": [{"name": "marts", "default": True, "definition": "stg+"}]}
    project = make(
        models | {"broken": f"select id / 'a' as x from {CUSTOMERS}"}, {"selectors.yml": selectors}
    )
    build(project, expect=2)
    assert project.tables() == {"stg", "ids"}
    project.query("drop table ids")
    build(project, "-s", "ids", "leak", "other", "--exclude", "other", expect=2)
    assert project.tables() == {"stg", "ids"}
    build(project, "--select=other", "--select", "broken", expect=1)
    assert project.tables() == {"stg", "ids", "other"}
    assert holding_emails(project) == {"stg"}


@slow_on_dbt_core
def test_deferral_reads_production_except_for_what_this_run_builds(make, build):
    project = make({"ids": "select id from {{ ref('stg') }}", "wide": star("ids"), "mart": IDS})
    build(project, expect=0)
    state = shutil.copytree(project.directory / "target", project.directory / "production")
    project.write(
        {
            "models/ids.sql": "select id + 10 as id from {{ ref('stg') }}",
            "models/mart.sql": "select * from {{ ref('stg') }}",
        }
    )
    build(
        project, "-t", "dev", "-s", "state:modified+", "--defer", "--favor-state", "--state", state, expect=2
    )
    assert project.tables("dev") == {"ids", "wide"}
    assert project.query("select id from dev.wide order by id") == [(11,), (12,)]
    assert holding_emails(project) == {"stg"}


@slow_on_dbt_core
@pytest.mark.parametrize(
    ("branch", "arguments"), [("is_incremental()", ()), ("not is_incremental()", ("-f",))]
)
def test_the_branch_that_will_run_is_the_one_that_is_verified(make, build, branch, arguments):
    """The branch needs the warehouse, so only dbt can render it."""
    model = "{{ config(materialized='incremental') }} select id, name as note from " + CUSTOMERS
    project = make({"log": model})
    build(project, expect=0)
    column = f"{{% if {branch} %}}{{{{ adapter.quote('email') }}}}{{% else %}}name{{% endif %}}"
    project.write({"models/log.sql": model.replace("name", column)})
    build(project, "-s", "log", *arguments, expect=2)
    assert holding_emails(project) == {"stg"}


@slow_on_dbt_core
def test_a_leaking_run_hook_and_stored_failures_are_refused(make, build):
    hook = {"on-run-end": "create table copied as from raw.customers"}
    project = make({}, {"tests/emails.sql": "select email from {{ ref('stg') }}"}, **hook)
    build(project, expect=2)
    assert not project.tables()
    harmless = [
        "select count(*) from {{ ref('stg') }} where {{ var('x') }}",
        "{% for name in schemas %}create schema if not exists {{ name }};{% endfor %}",
    ]
    project.configure(POLICY, **{"on-run-end": harmless})
    project.query("create table stg as select 1 as id")
    assert "Refused: emails." in build(project, "--store-failures", "--vars", "x: 1 = 1", expect=2)
    assert holding_emails(project) == {"stg"}


@slow_on_dbt_core
def test_an_edit_after_compiling_stops_the_build_and_one_during_it_is_reported(
    make, build, program, tmp_path
):
    def editing(command):
        script = tmp_path / f"dbt-{command}"
        edit = f'[ "$1" != {command} ] || cp "{tmp_path}/edit" "{tmp_path}/models/mart.sql"'
        script.write_text(f'#!/bin/sh\n[ "$1" != build ] || {{ {edit}; }}\n"{program}" "$@" && {edit}\n')
        script.chmod(0o755)
        return script

    project = make({"mart": IDS}, {"edit": EMAILS})
    assert "changed after the project was compiled" in build(project, dbt=editing("compile"), expect=1)
    assert not project.tables()
    project.write({"models/mart.sql": IDS})
    assert "ALREADY WRITTEN" in build(project, dbt=editing("build"), expect=2)


@slow_on_dbt_core
def test_fail_fast_a_compile_error_and_the_emergency_switch(make, build, monkeypatch):
    project = make(
        {"leak": EMAILS, "bad": "select {{ exceptions.raise_compiler_error('no') if execute }} as x"}
    )
    build(project, "-x", "--exclude", "bad", expect=2)
    assert not project.tables()
    assert "`dbt compile` failed" in build(project, "--exclude", "leak", expect=1)
    assert project.tables() == ({"stg"} if OTHER_DBT else set())  # dbt-core stops compiling at an error.
    assert "Nothing is selected" in build(project, "-s", "tag:none", expect=0)
    monkeypatch.setenv("DBT_GROUNDED", "warn")
    assert "NOTHING IS STOPPED" in build(project, "--exclude", "bad", expect=0)
    assert holding_emails(project) == {"stg", "leak"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--dbt", "no-such-dbt"], "`no-such-dbt` was not found"),
        (["--select"], "expected at least one argument"),
        (["--vars", "[1]"], "--vars must be a mapping"),
    ],
)
def test_bad_options_get_a_clear_error(make, capsys, arguments, message):
    assert run(["build", *make({}).options, *arguments]) == 1
    assert message in capsys.readouterr().err
