"""The rule speaks with evidence, and is silent without."""

import pytest

from tests.dbt_project import DbtProject
from tests.manifests import Shop, verdict
from tests.standin.fixtures import datahub  # noqa: F401

ORDERS, CUSTOMERS = "{{ source('raw', 'orders') }}", "{{ source('raw', 'customers') }}"
KEYS = {"customer_id": "shop.raw.customers.id", "product_id": "shop.raw.products.id"}


def shop_with(tmp_path, keys=KEYS):
    shop = Shop(tmp_path, rules={"suspected-pii": "off"})
    shop.source("customers", "id, name, country, parent_id, account_id, last_order_id")
    shop.source("products", "id, name")
    shop.source("orders", "id, customer_id, product_id, referrer_id, country", foreign_keys=keys)
    return shop


def fixes(shop, sql):
    shop.model("joined", sql)
    found = verdict(shop.verify(), "joined").findings
    assert {(finding.rule, finding.severity) for finding in found} <= {("unsupported-join", "warn")}
    return [finding.suggestions[0] for finding in found]


@pytest.mark.parametrize(
    "join",
    [
        "join {} c on o.id = c.id",
        "join {} c on c.id = o.id",
        "join {} c using (id)",
        ", {} c where o.id = c.id",
        "left join {} c on cast(o.id as text) = c.id and o.country = c.country",
        "join {} c on o.product_id = c.id",
        "join {} c on o.customer_id = c.account_id",
    ],
)
def test_a_join_against_a_foreign_key_is_reported(tmp_path, join):
    sql = f"select c.name from {ORDERS} o {join.format(CUSTOMERS)}"
    assert fixes(shop_with(tmp_path), sql) == ["shop.raw.orders.customer_id = shop.raw.customers.id"]
    assert fixes(shop_with(tmp_path, keys={}), sql) == []


@pytest.mark.parametrize(
    "condition",
    [
        "o.customer_id = c.id",
        "o.customer_id = c.id and o.id = c.id",
        "o.referrer_id = c.id",
        "o.country = c.country",
        "o.id = c.last_order_id",
        "o.customer_id = c.parent_id",
        "o.id + 1 = c.id",
    ],
)
def test_a_join_that_may_be_right_is_not(tmp_path, condition):
    assert (
        fixes(shop_with(tmp_path), f"select c.name from {ORDERS} o join {CUSTOMERS} c on {condition}") == []
    )


def test_keys_are_followed_through_renames_and_the_fix_uses_the_new_names(tmp_path):
    shop = shop_with(tmp_path)
    shop.model(
        "base", f"select id as nr, customer_id as buyer from {ORDERS}", config={"materialized": "ephemeral"}
    )
    shop.model("sales", "with s as (select * from {{ ref('base') }}) select nr as sale, buyer from s")
    shop.model("people", f"select id as person, name from {CUSTOMERS}")
    sql = "select name\nfrom {{ ref('sales') }} s\njoin {{ ref('people') }} p on p.person = s."
    assert fixes(shop, sql + "buyer") == []
    assert fixes(shop, sql + "sale") == ["sales.buyer = people.person"]
    assert verdict(shop.verify(), "joined").findings[0].line == 3


def test_two_columns_that_refer_to_one_key_may_be_joined(tmp_path):
    shop = shop_with(tmp_path)
    keys = {"customer_id": "shop.raw.customers.id", "referrer_id": "shop.raw.customers.id"}
    shop.source("customers", "id, referrer_id", foreign_keys={"referrer_id": keys["referrer_id"]})
    assert (
        fixes(shop, f"select 1 as n from {ORDERS} o join {CUSTOMERS} c on o.customer_id = c.referrer_id")
        == []
    )


def test_half_of_a_composite_key_does_not_excuse_the_other_half(tmp_path):
    shop = shop_with(tmp_path, keys={"country": "shop.raw.customers.country", **KEYS})
    keys = shop.catalog.entities[shop.catalog.urn("shop.raw.orders")]["schemaMetadata"]["foreignKeys"]
    second = keys.pop(1)
    keys[0]["sourceFields"] += second["sourceFields"]
    keys[0]["foreignFields"] += second["foreignFields"]
    sql = f"select name from {ORDERS} o join {CUSTOMERS} c on o.country = c.country and c.id = o."
    assert fixes(shop, sql + "customer_id") == []
    assert " and shop.raw.orders.customer_id = " in fixes(shop, sql + "id")[0]


def test_column_lineage_from_a_server_is_evidence(tmp_path, datahub):  # noqa: F811
    shop = shop_with(tmp_path, keys={})
    lineage = {"nr": ["shop.raw.orders.id"], "buyer": ["shop.raw.customers.id"]}
    shop.source("details", "nr, buyer", lineage=lineage)
    del shop.settings["catalog_file"]
    datahub.load(shop.catalog)
    sql = f"select name from {{{{ source('raw', 'details') }}}} d join {CUSTOMERS} c on c.id = d."
    assert fixes(shop, sql + "buyer") == []
    assert fixes(shop, sql + "nr") == ["shop.raw.details.buyer = shop.raw.customers.id"]


def test_a_models_own_sql_is_column_lineage_too(tmp_path):
    shop = shop_with(tmp_path, keys={})
    shop.model(
        "details",
        f"select o.id as nr, c.id as buyer from {ORDERS} o join {CUSTOMERS} c on customer_id = c.id",
    )
    sql = f"select name from {{{{ ref('details') }}}} d join {CUSTOMERS} c on c.id = d.nr"
    assert fixes(shop, sql) == ["details.buyer = shop.raw.customers.id"]


@pytest.mark.parametrize("tested", ["source", "model"])
def test_relationships_tests_count_inside_dbt_and_in_its_manifest(tmp_path, tested):
    from dbt_grounded import verify

    test = {"relationships": {"to": "source('raw', 'customers')", "field": "id"}}
    columns = {"columns": [{"name": "customer_id", "data_tests": [test]}]}
    tables = [{"name": "customers"}, {"name": "orders"} | (columns if tested == "source" else {})]
    join = f"select c.country from {{{{ ref('stg') }}}} o join {CUSTOMERS} c on c.id = o."
    files = {
        "models/sources.yml": {
            "sources": [{"name": "raw", "tables": tables}],
            "models": [{"name": "stg"} | (columns if tested == "model" else {})],
        },
        "models/stg.sql": f"select id, customer_id from {ORDERS}",
        "models/wrong.sql": join + "id",
        "models/fine.sql": join + "customer_id",
    }
    run = DbtProject(tmp_path, files).dbt("build")
    assert (run.statuses["grounded_wrong"], run.statuses["grounded_fine"]) == ("warn", "pass")
    [finding] = verdict(verify(tmp_path), "wrong").findings
    assert "a `relationships` test" in finding.summary
    assert finding.suggestions == ("stg.customer_id = shop.raw.customers.id",)
