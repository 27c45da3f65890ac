"""Runs that select part of a project: ancestors, their cache, and dbt's state."""

import shutil

from tests.dbt_project import DbtProject, raw_catalog

CUSTOMERS = "{{ source('raw', 'customers') }}"
ALLOW = {"allow": [{"classification": "pii", "paths": ["models/staging"]}]}


def test_a_cached_ancestor_follows_its_macros_variables_and_environment(tmp_path):
    macro = "{{% macro pick() %}}{}{{% endmacro %}}"
    choice = "{{ var('pick') }}"
    files = {
        "macros/pick.sql": macro.format(choice),
        "models/staging/first.sql": "{{ log('rendered!', true) if execute }}"
        f"select {{{{ pick() }}}} as a from {CUSTOMERS}",
        "models/staging/second.sql": "select a as b from {{ ref('first') }}",
        "models/last.sql": "select b as c from {{ ref('second') }}",
    }
    project = DbtProject(tmp_path, files, grounded=ALLOW, vars={"pick": "{{ env_var('PICK', 'country') }}"})

    def verdict(*arguments, **env):
        run = project.dbt("test", "-s", "last", *arguments, env=env)
        assert "rendered!" not in run.output
        return run.statuses["grounded_last"]

    cache = tmp_path / "target/grounded/compiled.cache"
    assert verdict() == "pass"
    saved = cache.stat().st_mtime_ns
    assert verdict() == "pass"
    assert cache.stat().st_mtime_ns == saved
    assert verdict(PICK="email") == "fail"
    assert verdict() == "pass"
    assert verdict("--vars", "pick: email") == "fail"
    cache.write_bytes(cache.read_bytes()[:-9])
    assert verdict() == "pass"
    project.write({"macros/pick.sql": macro.format("email")})
    assert verdict() == "fail"
    assert not (tmp_path / "target/compiled").exists()
    assert "compiled_code" not in project.artifact("manifest.json")["nodes"]["model.shop.first"]


def test_an_unselected_ancestor_may_read_the_warehouse_but_never_changes_it(tmp_path):
    asks = "{% set name = run_query(\"select 'country'\")[0][0] if execute %}"
    writes = "{% if execute %}{% do run_query('insert into raw.orders (id) values (99)') %}{% endif %}"
    files = {
        "models/staging/asks.sql": asks + f"select {{{{ name }}}} as place, email from {CUSTOMERS}",
        "models/staging/writes.sql": writes + f"select id, email from {CUSTOMERS}",
        "models/staging/writes_clean.sql": writes + "select id from {{ source('raw', 'orders') }}",
        "models/a.sql": "select place from {{ ref('asks') }}",
        "models/b.sql": "select id from {{ ref('writes') }}",
        "models/c.sql": "select id from {{ ref('writes_clean') }}",
    }
    catalog = raw_catalog()
    catalog.table("shop.main.writes", "id, email #pii")
    catalog.table("shop.main.writes_clean", "id")
    project = DbtProject(tmp_path, files, grounded=ALLOW, catalog=catalog)
    assert project.dbt("run", "-s", "staging").success
    run = project.dbt("build", "-s", "a", "b", "c")
    # `writes` cannot be rendered, so any of its columns may hold what it reads.
    assert [run.statuses[name] for name in "abc"] == ["success", "error", "success"], run.output
    assert project.query("select count(*) from raw.orders where id = 99") == [(2,)]


def test_a_cached_ancestor_follows_the_columns_that_it_was_generated_from(tmp_path):
    last = "{{ adapter.get_columns_in_relation(source('raw', 'customers'))[-1].name if execute }}"
    files = {
        "models/staging/first.sql": f"select {last} as a from {CUSTOMERS}",
        "models/last.sql": "select a from {{ ref('first') }}",
    }
    project = DbtProject(tmp_path, files, grounded=ALLOW)
    assert project.dbt("test", "-s", "last").success
    assert b"country as a" in (tmp_path / "target/grounded/compiled.cache").read_bytes()
    project.query("alter table raw.customers drop column country")
    assert project.dbt("test", "-s", "last").statuses == {"grounded_last": "fail"}


def test_state_sees_no_change_and_production_keeps_its_labels(tmp_path):
    files = {
        "models/people.sql": f"select id, name from {CUSTOMERS}",
        "models/report.sql": "select id from {{ ref('people') }}",
    }
    catalog = raw_catalog()
    catalog.table("shop.main.people", "id, name #pii")
    project = DbtProject(tmp_path, files, grounded=False, catalog=catalog)
    assert project.dbt("build").success
    state = ("--state", shutil.copytree(tmp_path / "target", tmp_path / "state"), "--target", "dev")
    project.configure()
    assert project.dbt("ls", "-s", "state:modified", "state:new", *state).result == []

    project.write({"models/report.sql": "select upper(id::text) as id from {{ ref('people') }}"})
    run = project.dbt("build", "-s", "state:modified+", "--defer", *state)
    assert run.statuses == {"report": "success", "grounded_report": "pass"}, run.output

    project.write({"models/report.sql": "select name from {{ ref('people') }}"})
    for defer in ("--defer", "--no-defer"):
        run = project.dbt("build", "-s", "state:modified", defer, *state)
        assert run.statuses == {"report": "error", "grounded_report": "fail"}
        assert "carries pii" in run.message("grounded_report")


def test_a_deferred_table_holds_what_productions_sql_put_there(tmp_path):
    masked_outside_production = "{{ 'email' if target.name == 'prod' else 'null' }}"
    files = {
        "models/staging/first.sql": f"select id, {masked_outside_production} as old from {CUSTOMERS}",
        "models/staging/second.sql": "select id, old as b from {{ ref('first') }}",
    }
    project = DbtProject(tmp_path, files, grounded=ALLOW)
    assert project.dbt("build").success
    state = ("--state", shutil.copytree(tmp_path / "target", tmp_path / "state"), "--target", "dev")
    project.write({"models/bs.sql": "select b from {{ ref('second') }}"})
    assert project.dbt("run", "-s", "bs", "--defer", *state).statuses == {"bs": "error"}
    assert not (tmp_path / "target/grounded/compiled.cache").exists()  # The state has their SQL.
    project.write({name: sql.replace("old", "new") for name, sql in files.items()})
    project.write(
        {f"models/{name}s.sql": f"select {name} from {{{{ ref('second') }}}}" for name in ("id", "b")}
    )
    run = project.dbt("run", "-s", "ids", "bs", "--defer", *state)
    assert run.statuses == {"ids": "success", "bs": "error"}
    assert "email -> shop.main.first.old -> shop.main.second.b -> bs.b" in run.output
    assert project.dbt("run", "--defer", *state).success


def test_state_finds_a_source_that_follows_the_target(tmp_path):
    def declare(schema):
        source = {"name": "moving", "schema": schema, "tables": [{"name": "customers"}]}
        project.write({"models/moving.yml": {"sources": [source]}})

    project = DbtProject(tmp_path, {"models/a.sql": "select email from {{ source('moving', 'customers') }}"})
    declare("{{ 'raw' if target.name == 'prod' else 'raw_dev' }}")
    project.dbt("parse")
    state = ("--state", shutil.copytree(tmp_path / "target", tmp_path / "state"), "--target", "dev")
    assert "carries pii" in project.dbt("test", *state).message("grounded_a")
    declare("elsewhere")
    assert "unknown-table" in project.dbt("test", *state).message("grounded_a")


def test_retry_answers_again(tmp_path):
    files = {"models/a.sql": f"select email as x from {CUSTOMERS}", "models/b.sql": "from {{ ref('a') }}"}
    project = DbtProject(tmp_path, files, grounded=False)
    assert not project.dbt("build", "--vars", "grounded: {catalog_file: catalog.json}").success
    assert project.dbt("retry").statuses["grounded_a"] == "fail"
    project.write({"models/a.sql": f"select id as x from {CUSTOMERS}"})
    assert project.dbt("retry").statuses == {
        "a": "success",
        "b": "success",
        "grounded_a": "pass",
        "grounded_b": "pass",
    }


def test_a_run_that_stops_halfway_does_not_report_a_pass(tmp_path):
    files = {"models/a.sql": "select error('no') as x", "models/b.sql": "from {{ ref('a') }}"}
    project = DbtProject(tmp_path, files)
    project.dbt("run")
    report = project.artifact("grounded/report.json")
    assert {model["name"]: model["status"] for model in report["models"]} == {"a": "pass", "b": "unverified"}
