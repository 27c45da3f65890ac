"""Edits to dbt's YAML count without `dbt compile`, or hold back only the models that they concern."""

import pytest

from tests.mcp.conftest import edit, start


def test_a_label_in_new_yaml_counts_until_the_file_is_gone(shop, tools):
    edit(shop, "models/stg.yml", "models: [{name: stg, columns: [{name: tier, config: {tags: [pii]}}]}]")
    assert tools.verify_model("stg").startswith("stg: fail. The edit breaks 1 reader: mart.")
    (shop.directory / "models/stg.yml").unlink()
    assert tools.verify_model("mart") == "mart: pass"


@pytest.mark.parametrize("order", [1, -1])
def test_a_new_model_has_its_yaml_whichever_is_written_first(shop, tools, order):
    yaml = """models:
      - {name: new, description: Loyalty, config: {tags: daily}, columns: [{name: id, tests: [unique]}]}"""
    for file, text in [("new.yml", yaml), ("new.sql", "select id from {{ ref('mart') }}")][::order]:
        edit(shop, f"models/{file}", text)
        assert tools.verify_model("mart") == "mart: pass"
    assert tools.verify_project("tag:daily") == "1 model: pass (1 passed)"
    assert "-- Loyalty" in tools.describe_table("new") and "Key: id is unique" in tools.describe_table("new")
    edit(shop, "models/new.sql", "select id as key from {{ ref('mart') }}")
    assert "new: fail\nerror: the YAML has a `unique` test on `new.id`" in tools.verify_model("new")


def test_a_source_can_be_added_moved_and_removed(shop):
    shop.catalog.table("shop.crm.people", "id, mail #pii")
    shop.catalog.table("shop.crm.firms", "id, mail")
    tools = start(shop)
    edit(shop, "models/new.sql", "select mail from {{ source('crm', 'who') }}")
    for table, status in [("firms", "pass"), ("people", "fail")]:
        edit(
            shop, "models/crm.yml", f"sources: [{{name: crm, tables: [{{name: who, identifier: {table}}}]}}]"
        )
        assert tools.verify_model("new").startswith(f"new: {status}")
    edit(shop, "models/crm.yml", "")
    assert "which the project lacks" in tools.verify_model("new")


def test_a_config_that_needs_dbt_holds_back_only_that_model_and_its_readers(shop):
    hooked = "models:\n- {name: stg, config: {alias: staged}}\n"
    edit(shop, "models/schema.yml", hooked)
    (shop.directory / "models/schema.yml").touch()
    tools = start(shop)
    edit(shop, "models/schema.yml", hooked + "- {name: mart, config: {post_hook: copy x to y}}")
    assert tools.verify_model("stg") == "stg: pass"
    assert tools.verify_model("mart").startswith(
        "mart: unverified\nIn models/schema.yml, `post_hook` of `mart`"
    )
    edit(shop, "models/schema.yml", hooked)
    assert tools.verify_model("mart") == "mart: pass"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("models: [{name: a", "is not valid"),
        ("models: {name: mart}", "must be a list of entries"),
        ("models: [{name: mart, columns: [id]}]", "the columns of `mart` are not valid"),
        ("models: [{name: mart, columns: [{name: id, tags: [\"{{ var('t') }}\"]}]}]", "only dbt can apply"),
    ],
)
def test_yaml_that_cannot_be_read_is_not_green(shop, tools, text, cause):
    edit(shop, "models/bad.yml", text)
    reply = tools.verify_model("mart")
    assert reply.startswith("mart: unverified") and cause in reply


def test_a_model_that_is_described_twice_is_not_green(shop, tools):
    for name in "ab":
        edit(shop, f"models/{name}.yml", "models: [{name: mart}]")
    assert "both describe `mart`" in tools.verify_model("mart")
