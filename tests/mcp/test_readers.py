"""What an edit does to a model's readers."""

import random

import pytest

from dbt_grounded.agents.mcp.workspace import Workspace
from dbt_grounded.loading import ProjectOptions
from tests.manifests import Shop
from tests.mcp.conftest import edit, start

STG = "models/staging/stg.sql"
FROM = " from {{ source('raw', 'customers') }}"


def test_an_edit_that_makes_a_reader_leak_fails(shop, tools):
    edit(shop, STG, "select id, email as tier" + FROM)
    reply = tools.verify_model("stg")
    assert reply.startswith("stg: fail. The edit breaks 1 reader: mart.")
    assert "column `tier` carries pii" in reply and "changes results" in reply


def test_a_rename_is_followed_through_stars_and_hard_coded_names_and_keeps_output_names(shop):
    shop.model("star", "select * exclude (email) from {{ ref('stg') }}")
    shop.model("far", "select id, tier from shop.main.star where tier > ''")
    tools = start(shop)
    edit(shop, STG, "select id, email, tier as level" + FROM)
    reply = tools.verify_model("stg")
    assert "breaks 2 readers" in reply
    assert "+select id, level as tier from shop.main.star where level > ''" in reply
    assert tools.verify_model("stg") == reply
    assert (shop.directory / "models/mart.sql").read_text() == "select id, tier from {{ ref('stg') }}"


def test_a_rename_that_readers_cannot_follow_keeps_the_old_name_too(shop):
    shop.model("joined", "select a.id from {{ ref('stg') }} a join raw.customers using (tier)")
    tools = start(shop)
    edit(shop, STG, "select id, email, tier as level" + FROM)
    assert "+select id, email, tier as level, tier from" in tools.verify_model("stg")
    edit(shop, STG, "select id, email, tier as level" + FROM + " group by 1, 2, 3")
    assert "select it under both names" in tools.verify_model("stg")


def test_a_reader_that_already_failed_is_named_but_not_blamed(shop):
    shop.model("old", "select nope from {{ ref('stg') }}")
    tools = start(shop)
    edit(shop, STG, "select id, email, tier, 1 as extra" + FROM)
    assert tools.verify_model("stg") == "stg: pass, but these readers fail: old. See verify_project."
    assert tools.verify_project().startswith("3 models: fail (2 passed, 1 failed)")
    assert tools.verify_project("+mart") == "2 models: pass (2 passed)"


def test_a_test_on_a_column_that_a_reader_loses_fails(shop, tools):
    edit(shop, "models/mart.sql", "select * exclude (email) from {{ ref('stg') }}")
    edit(shop, "models/mart.yml", "models: [{name: mart, columns: [{name: tier, tests: [not_null]}]}]")
    assert tools.verify_model("stg") == "stg: pass"
    edit(shop, STG, "select id, email" + FROM)
    assert "stg: fail\nerror: the YAML has a `not_null` test on `mart.tier`" in tools.verify_model("stg")


def test_deleting_a_model_breaks_its_readers(shop, tools):
    (shop.directory / STG).unlink()
    assert tools.verify_project().startswith("1 model: unverified")
    assert tools.impact().startswith("BLOCK_AUTO_MERGE") and "stg: removed" in tools.impact()


@pytest.mark.parametrize(
    ("columns", "status"),
    [("id, tier, email", "unverified"), ("id, tier as level", "unverified"), ("id, tier, 1 as n", "pass")],
)
def test_a_reader_whose_sql_was_generated_from_the_old_columns_is_not_judged_by_it(shop, columns, status):
    shop.model("stg", "select id, tier" + FROM, folder="staging")
    starred = "select {{ star(ref('stg')) }} from {{ ref('stg') }}"
    shop.model("mart", starred, compiled_code="select id, tier from shop.main.stg")
    tools = start(shop)
    edit(shop, STG, f"select {columns}{FROM}")
    assert tools.verify_model("stg").splitlines()[0] == f"stg: {status}"
    assert tools.verify_project().startswith(f"2 models: {status}")


def test_impact_names_the_dashboards_that_an_edit_reaches(shop):
    shop.catalog.table("shop.main.mart", "id, tier")
    shop.catalog.dashboard("Tiers", ["shop.main.mart"], tags=["tier1"])
    tools = start(shop)
    assert "No model has changed" in tools.impact()
    assert "dashboard Tiers" in tools.impact("stg.tier")
    edit(shop, STG, "select *" + FROM + " where id > 0")
    assert "critical assets: Tiers" in tools.impact()


@pytest.mark.parametrize("seed", range(12))
def test_skipping_unaffected_readers_changes_no_verdict(tmp_path, seed):
    pick = random.Random(seed)

    def query(tables):
        one, other, a, b = pick.choice(tables), pick.choice(tables), *pick.sample("abc", 2)
        return pick.choice(
            [
                f"select * from {one}",
                f"select * from {one}",
                f"select {a} as {b}, {b} as {a}, 1 as d from {one}",
                f"select a, b, 0 as c from {one}",
                f"select c as a, b, a as c from {one}",
                f"select to_json(t) as a, 1 as b, 2 as c from {one} t",
                f"select 1 as a, 2 as b, 3 as c union all select * from {one}",
                f"select x.{a} as a, d as b, 1 as c from {one} x, {other} y",
                f"select x as a, 1 as b, 2 as c from {one} t(x)",
                f"select max(columns('[{a}]')), 1 as {b} from {one}",
            ]
        )

    shop = Shop(tmp_path)
    shop.source("people", "a, b, c #pii")
    tables = ["{{ source('raw', 'people') }}"]
    for n in range(12):
        shop.model(f"m{n}", query(tables[-3:]))
        tables.append(pick.choice([f"{{{{ ref('m{n}') }}}}", f"shop.main.m{n}"]))
    workspace = Workspace(ProjectOptions(project_dir=shop.write()))
    for step in range(6):
        n = pick.randrange(6)
        edit(shop, f"models/m{n}.sql", query(tables[: n + 1]) + " " * step)
        assert workspace.catch_up()
        for id_ in shop.nodes:
            quick, full = workspace.current(id_)[1], workspace.verifier.verdict(id_)
            assert [(f.summary, f.origins) for f in quick.findings] == [
                (f.summary, f.origins) for f in full.findings
            ]
