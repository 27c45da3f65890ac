"""`search_catalog`, `describe_table` and `policy_for`."""

import re

import pytest

from dbt_grounded.agents.mcp.tools import ProjectTools
from dbt_grounded.errors import GroundedError
from dbt_grounded.loading import ProjectOptions
from tests.catalog_files import column
from tests.mcp.conftest import edit, start
from tests.shared_data import shared
from tests.standin.fixtures import datahub  # noqa: F401


def found(reply):
    return re.findall(r"^Table \w+\.\w+\.(\w+)", reply, re.MULTILINE)


@pytest.fixture
def stocked(shop):
    total = column("total", type="DECIMAL", description="Net of tax")
    shop.source("orders", ["id", "customer_id", total], foreign_keys={"customer_id": "shop.raw.customers.id"})
    shop.model("stg_orders", "select customer_id as buyer, total from {{ source('raw', 'orders') }}")
    shop.model(
        "spend", "select buyer as customer_id, sum(total) as lifetime_value from main.stg_orders group by 1"
    )
    shop.catalog.term("t1", "Contact Details")
    shop.catalog.table("shop.crm.leads", "id, phone #pii @t1", deprecated="Use people")
    shop.catalog.table("bi.views.orders_explore", "id", platform="looker")
    return shop


@pytest.mark.parametrize("served", [False, True])
def test_search_ranks_models_and_catalog_tables(stocked, datahub, served):  # noqa: F811
    stocked.settings["catalog_file"] = "" if served else "catalog.json"
    datahub.load(stocked.catalog)
    search = start(stocked).search_catalog
    assert found(search("stg_orders"))[0] == "stg_orders"
    assert found(search("customer lifetime value"))[0] == "spend"
    assert found(search("ordered")) == ["orders", "stg_orders", "orders_explore"]
    assert set(found(search("pii"))) == {"customers", "stg", "leads"}
    assert found(search("contact")) == ["leads"]
    assert "  total DECIMAL -- Net of tax" in search("taxes")
    assert "No table mentions: refund." in search("order refund")
    assert search("lifetme").endswith("No table mentions: lifetme. Similar words: lifetime.")


def test_search_sees_an_edit(stocked):
    tools = start(stocked)
    assert tools.search_catalog("loyalty").startswith("Nothing matches in 8 tables")
    edit(stocked, "models/mart.sql", "select id, tier as loyalty from {{ ref('stg') }}")
    assert found(tools.search_catalog("loyalty")) == ["mart"]


def test_the_showcase_has_returns_and_no_refunds(tmp_path):
    options = ProjectOptions(
        project_dir=tmp_path,
        catalog=shared("showcase-ecommerce"),
        dialect="snowflake",
        platform_instance="b2fd91",
    )
    reply = ProjectTools(options).search_catalog("orders returned or refunded")
    assert "\n  return_date" in reply and "No table mentions: refunded." in reply


@pytest.mark.parametrize("name", ["stg_orders", "shop.main.stg_orders", "{{ ref('stg_orders') }}"])
def test_a_model_is_described_with_what_its_copies_inherit(stocked, name):
    assert start(stocked).describe_table(name).splitlines() == [
        "Table shop.main.stg_orders (model): {{ ref('stg_orders') }}",
        "  buyer (from VARCHAR)",
        "  total (from DECIMAL) -- Net of tax",
        "  Key: buyer references shop.raw.customers (id)",
    ]


def test_sources_and_other_tables_are_described(stocked):
    describe = start(stocked).describe_table
    assert "(source): {{ source('raw', 'customers') }}" in describe("raw.customers")
    assert "[deprecated: Use people]\n  id VARCHAR\n  phone VARCHAR [pii, Contact Details]" in describe(
        "leads"
    )
    with pytest.raises(GroundedError, match="Did you mean `stg_orders`"):
        describe("stg_ordres")


def test_policy_is_that_of_the_path(shop):
    shop.project["models"] = {"shop": {"staging": {"+schema": "restricted"}, "care": {"+tags": ["care"]}}}
    shop.settings["masking_functions"] = ["mask_email"]
    shop.settings["allow"] += [
        {"classification": "pii", "tags": ["care"], "columns": ["reply_to"], "reason": "Replies"},
        {"classification": "pii", "paths": ["models/old"], "expires": "2020-01-01"},
    ]
    tools = start(shop)
    assert "- may hold pii (allow[0]).\nThe policy" in tools.policy_for("models/staging/new.sql")
    assert tools.verify_sql("select email from raw.customers", "models/staging/new.sql") == "new: pass"
    care = tools.policy_for("models/care")
    assert "may hold pii in the columns reply_to (allow[1], Replies)" in care and "`mask_email()`" in care
    for path in ("models/old/a.sql", "models/staging/../a.sql"):
        assert "may not hold pii: that fails the build" in tools.policy_for(path)
