import os
import re

import pytest

from dbt_grounded.agents.mcp import workspace
from dbt_grounded.agents.mcp.tools import ProjectTools
from dbt_grounded.errors import GroundedError
from dbt_grounded.loading import ProjectOptions
from tests.mcp.conftest import edit, start
from tests.standin.fixtures import datahub  # noqa: F401


def test_sql_may_use_jinja_and_is_judged_for_its_path(shop, tools):
    sql = "{{ config(materialized='table') }} select {{ loud('email') }} as e from {{ ref('stg') }}"
    assert "column `e` carries pii" in tools.verify_sql(sql)
    assert tools.verify_sql(sql, "models/staging/new.sql") == "new: pass"
    assert tools.verify_sql(sql, str(shop.directory / "models/staging/mart.sql")) == "mart: pass"
    assert tools.verify_sql(sql, "models/staging/../new.sql").startswith("new: fail")


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("select 1 from {{ ref('stgg') }}", "did you mean `stg`?"),
        ("select {{ run_query('select 1') }}", "needs dbt to render it"),
        ("{{ config(post_hook='copy x to y') }} select 1", "has hooks"),
    ],
)
def test_what_cannot_be_rendered_is_not_green(tools, sql, cause):
    reply = tools.verify_sql(sql)
    assert reply.startswith("query: unverified") and cause in reply


def test_edits_count_without_compiling(shop, tools):
    edit(shop, "models/staging/stg.sql", "select id, email as tier from {{ source('raw', 'customers') }}")
    assert "column `tier` carries pii" in tools.verify_model("mart")
    edit(shop, "models/a_reader.sql", "select n, nope from {{ ref('z_new') }}")
    assert "a_reader: unverified" in tools.verify_model("a_reader")
    edit(shop, "models/z_new.sql", "select count(*) as n from {{ ref('mart') }}")
    assert "column `nope` is not in `z_new`" in tools.verify_model("models/a_reader.sql")


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("tier", "tier, 1 as one", "pass"),
        ("tier", "email", "fail"),
        ("tier from", "tier -- from", "unverified|fail"),
        ("star()", "star(1)", "unverified"),
        ("limit 1", "limit 2", "unverified"),
    ],
)
def test_an_edit_beside_jinja_that_needs_the_warehouse_is_checked(shop, old, new, status):
    code = "{% set q %}limit 1{% endset %}select {{ star() }}, tier from {{ ref('stg') }}"
    shop.model("live", code, compiled_code="select id, tier from shop.main.stg limit 1")
    tools = start(shop)
    edit(shop, "models/live.sql", code.replace(old, new))
    assert re.match(f"live: ({status})", tools.verify_model("live"))


@pytest.mark.parametrize("where", ["folder", "model"])
def test_a_new_models_grants_count(shop, where):
    shop.project["models"] = {"+grants": {"select": ["public" if where == "folder" else "care"]}}
    tools = start(shop)
    config = "{{ config(grants={'+select': ['public']}) }}" if where == "model" else ""
    edit(shop, "models/staging/new.sql", config + "select email from {{ ref('stg') }}")
    assert "sensitive-access" in tools.verify_model("new")


def test_a_file_counts_by_its_text_whatever_its_time(shop, tools):
    file = shop.directory / "models/mart.sql"
    for at, code, status in [
        (1, "select email from {{ ref('stg') }}", "fail"),
        (2, file.read_text(), "pass"),
    ]:
        file.write_text(code)
        os.utime(file, (at, at))
        assert tools.verify_model(str(file)).startswith(f"mart: {status}")


def test_a_model_that_was_moved_or_deleted_is_not_judged_as_it_was(shop, tools):
    moved = (shop.directory / "models/staging/stg.sql").rename(shop.directory / "models/stg.sql")
    assert tools.verify_model("stg").startswith("stg: fail")
    assert tools.verify_model("mart") == "mart: pass"
    moved.unlink()
    assert "has a ref() to `stg`, which the project lacks" in tools.verify_model("mart")


def test_a_cycle_is_an_error(shop, tools):
    edit(shop, "models/staging/stg.sql", "select * from {{ ref('mart') }}")
    with pytest.raises(GroundedError, match="depends on itself"):
        tools.verify_model("mart")


def test_models_that_dbt_last_left_out_are_rendered(shop, tools):
    shop.nodes["model.shop.stg"]["compiled_code"] = None
    shop.model("leak", "select email from {{ ref('stg') }}", compiled_code=None)
    shop.write()
    assert tools.verify_model("mart") == "mart: pass"
    assert tools.verify_model("leak").startswith("leak: fail")


def test_an_edited_macro_is_not_green_until_it_is_compiled(shop, tools):
    edit(shop, "macros/loud.sql", "{% macro loud(x) %}email{% endmacro %}")
    reply = tools.verify_model("mart")
    assert reply.startswith("mart: unverified") and "macros/loud.sql changed" in reply


def test_a_new_lock_needs_no_compile(shop, tools):
    before = tools.verify_project()
    edit(shop, "macros/grounded_lock.sql", "{% macro default__grounded_lock_file() %}{}{% endmacro %}")
    assert tools.verify_project() == before and "unverified" not in before


@pytest.mark.parametrize("served", [False, True])
def test_a_label_newly_set_is_seen(shop, datahub, monkeypatch, served):  # noqa: F811
    monkeypatch.setattr(workspace, "_SERVER_FACTS_LAST", 0)
    shop.settings["catalog_file"] = "" if served else "catalog.json"
    datahub.load(shop.catalog)
    tools = ProjectTools(ProjectOptions(project_dir=shop.write()))
    assert tools.verify_model("mart") == "mart: pass"
    shop.source("customers", "id, email #pii, tier #pii")
    datahub.load(shop.catalog) if served else shop.catalog.write(shop.directory / "catalog.json")
    assert tools.verify_model("mart").startswith("mart: fail")


def test_it_needs_no_dbt_project(shop, tmp_path_factory):
    catalog = shop.directory / "catalog.json"
    tools = ProjectTools(
        ProjectOptions(project_dir=tmp_path_factory.mktemp("empty"), catalog=catalog, dialect="duckdb")
    )
    assert tools.verify_sql("select id from shop.raw.customers") == "query: pass"
