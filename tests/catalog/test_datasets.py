"""Which dataset a relation is, and what columns it has."""

import pytest

from dbt_grounded.catalog.model import DeprecationNotice, ForeignKey
from dbt_grounded.catalog.source import platform_of
from dbt_grounded.common.names import Relation
from tests.catalog.helpers import CUSTOMERS, labels, relation
from tests.catalog_files import CatalogFile, column


@pytest.mark.parametrize(
    ("platform", "stored", "asked", "instance"),
    [
        ("snowflake", "shop.raw.customers", "SHOP.RAW.CUSTOMERS", ""),
        ("snowflake", "SHOP.RAW.CUSTOMERS", "SHOP.raw.customers", ""),
        ("bigquery", "Shop.Raw.Customers", "Shop.Raw.Customers", ""),
        ("snowflake", "EU.shop.raw.customers", "SHOP.RAW.CUSTOMERS", "EU"),
        ("snowflake", "eu.shop.raw.customers", "SHOP.RAW.CUSTOMERS", "EU"),
        ("bigquery", "shop.raw.events", "shop.raw.events_20240101", ""),
        ("bigquery", "shop.raw.events", "shop.raw.events_2024*", ""),
        ("bigquery", "shop.raw.events_yyyymmdd", "shop.raw.events_*", ""),
        ("athena", "raw.customers", "awsdatacatalog.raw.customers", ""),
        ("mysql", "eu.raw.customers", "raw.customers", "eu"),
        ("postgres", "shop.raw.sales %28old%29", "shop.raw.sales (old)", ""),
    ],
)
def test_a_relation_is_found_under_the_name_that_its_connector_gives(
    opened, platform, stored, asked, instance
):
    files = CatalogFile(platform)
    urn = files.table(stored, "id")
    catalog = opened(files, platform_instance=instance)
    assert catalog.dataset(relation(asked)).urn == urn
    assert urn in catalog.candidates(relation(asked))


def test_a_dot_is_part_of_a_columns_name_where_there_are_no_structs(opened):
    files = CatalogFile("postgres")
    files.table("shop.raw.customers", "User.Email #pii, geo, geo.lat")
    email, *others = opened(files).dataset(CUSTOMERS).fields
    assert (email.path, email.name, len(email.labels)) == (("user.email",), "User.Email", 1)
    assert [field.path for field in others] == [("geo",), ("geo", "lat")]


def test_only_bigquery_has_shards(opened, files):
    files.table("shop.raw.events", "id")
    assert opened(files).dataset(relation("shop.raw.events_20240101")) is None


def test_the_relation_has_no_instance(opened):
    files = CatalogFile(instance="eu")
    files.table("shop.raw.customers", "id")
    assert opened(files).dataset(CUSTOMERS).relation == CUSTOMERS


def test_a_soft_deleted_table_is_absent_though_its_twin_lives(opened, files):
    files.table("shop.raw.customers", "id", removed=True)
    files.twin("shop.raw.customers", "id")
    assert opened(files).dataset(CUSTOMERS) is None


def test_the_dbt_twin_serves_when_only_it_is_ingested(opened, files):
    urn = files.twin("shop.raw.customers", "id, email #pii")
    assert opened(files).dataset(CUSTOMERS).urn == urn


def test_a_twin_of_another_warehouse_or_an_ephemeral_model_is_no_table(opened, files):
    files.twin("shop.raw.customers", "id")
    ephemeral = files.table("shop.raw.step", "id", platform="dbt")
    files.add(ephemeral, datasetProperties={"customProperties": {"materialization": "ephemeral"}})
    catalog = opened(files, platform="postgres")
    assert catalog.dataset(CUSTOMERS) is None
    assert catalog.dataset(relation("shop.raw.step")) is None


def test_a_twin_of_another_instance_is_no_table(opened, files):
    twin = files.table("shop.raw.customers", "id", platform="dbt")
    files.add(twin, siblings={"primary": True, "siblings": [files.table("us.shop.raw.customers", "id")]})
    assert opened(files, platform_instance="eu").dataset(CUSTOMERS) is None


def test_a_development_database_is_read_as_production(opened, files):
    production = files.table("shop.raw.customers", "email #pii")
    files.table("dev.raw.customers", "email")
    only_in_development = files.table("dev.raw.drafts", "id")
    catalog = opened(files, databases={"DEV": "shop"})
    assert catalog.dataset(relation("dev.raw.customers")).urn == production
    assert catalog.dataset(relation("dev.raw.drafts")).urn == only_in_development


@pytest.mark.parametrize("development_is_ingested", [False, True])
def test_a_model_in_a_development_schema_keeps_its_labels(opened, files, development_is_ingested):
    urn = files.table("shop.marts.people", "id, email, phone @PII")
    files.twin("shop.marts.people", "id, email #pii", unique_id="model.shop.people")
    if development_is_ingested:
        files.table("shop.pr_7.people", "id, email, phone")
    catalog = opened(files)
    catalog.fetch(
        [], {"model.shop.people": relation("shop.pr_7.people"), "model.shop.new": relation("a.b.new")}
    )
    dataset = catalog.production_dataset("model.shop.people")
    assert (dataset.urn, labels(dataset)) == (urn, {"email": ["pii"], "phone": ["PII"]})
    assert catalog.production_dataset("model.shop.new") is None


def test_a_model_of_another_env_is_not_production(opened):
    files = CatalogFile(env="DEV")
    files.twin("shop.marts.people", "id", unique_id="model.shop.people")
    assert opened(files).production_dataset("model.shop.people") is None


def test_nested_fields_follow_their_parents_in_either_path_version(opened, files):
    v2 = "[version=2.0].[type=struct]"
    stored = [
        "ID",
        f"{v2}.[type=com.shop.Address].Address",
        f"{v2}.[type=com.shop.Address].Address.[type=string].Zip",
        "geo.lat",
        "Cust. no",
        "price (net, eur)",
    ]
    files.table("shop.raw.customers", [column(path) for path in stored], edited="address.zip #pii")
    dataset = opened(files).dataset(CUSTOMERS)
    assert [(field.path, field.name) for field in dataset.fields] == [
        (("id",), "ID"),
        (("address",), "Address"),
        (("address", "zip"), "Zip"),
        (("geo",), "geo"),
        (("geo", "lat"), "lat"),
        (("cust. no",), "Cust. no"),
        (("price (net, eur)",), "price (net, eur)"),
    ]
    assert labels(dataset) == {"address.zip": ["pii"]}


def test_the_warehouse_gives_the_columns_and_other_labels_are_stray(opened, files):
    files.table("shop.raw.customers", "id", edited="dropped #pii")
    files.twin("shop.raw.customers", "id, documented, planned #pii")
    dataset = opened(files).dataset(CUSTOMERS)
    assert [field.name for field in dataset.fields] == ["id"]
    assert [field.name for field in dataset.stray_labels] == ["dropped", "planned"]


def test_a_table_without_a_schema_takes_its_siblings(opened, files):
    files.table("shop.raw.customers")
    files.table("shop.raw.bare")
    files.twin("shop.raw.customers", "id")
    catalog = opened(files)
    assert [field.name for field in catalog.dataset(CUSTOMERS).fields] == ["id"]
    assert catalog.dataset(relation("shop.raw.bare")).fields == ()


def test_deprecations_and_foreign_keys(opened, files):
    columns = ["customer_id", column("total", deprecated="Use amount")]
    files.table("shop.raw.orders", columns, foreign_keys={"customer_id": "shop.raw.customers.id"})
    files.twin("shop.raw.orders", deprecated="Frozen", replacement="shop.raw.orders_v2")
    dataset = opened(files).dataset(relation("shop.raw.orders"))
    assert dataset.deprecation == DeprecationNotice("Frozen", "shop.raw.orders_v2")
    assert [field.deprecation for field in dataset.fields] == [None, DeprecationNotice("Use amount")]
    assert dataset.foreign_keys == (ForeignKey((("customer_id",),), CUSTOMERS, (("id",),)),)


def test_a_missing_table_has_near_names_and_near_urns(opened):
    files = CatalogFile("snowflake", instance="eu")
    urn = files.table("shop.raw.customers", "id")
    files.table("shop.archive.customers", "id")
    files.table("shop.raw.customer", "id", removed=True)
    assert opened(files).similar(relation("shop.raw.custmers")) == [
        CUSTOMERS,
        relation("shop.archive.customers"),
    ]
    near = opened(files, platform="duckdb", platform_instance="").near_urns(
        Relation("dev", "RAW", "CUSTOMERS")
    )[0]
    assert (near.urn, near.platform, near.platform_instance, near.env) == (urn, "snowflake", "eu", "PROD")


def test_platform_of():
    assert [platform_of(name) for name in ("Snowflake", "sqlserver", "tsql")] == [
        "snowflake",
        "mssql",
        "mssql",
    ]
