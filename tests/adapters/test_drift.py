"""Histories in which the warehouse no longer matches the SQL or DataHub, on each adapter."""

import pytest

from tests.adapters.harness import Shop

SOURCES = {
    "customers": "id, email #pii, country, seen",
    "reordered": "id, email #pii, country, seen",
    "contacts": "id, country",
    "countries": "id, country",
}
CUSTOMERS = "{{ source('raw', 'customers') }}"
INCREMENTAL = "materialized='incremental', on_schema_change='append_new_columns'"
SNAPSHOT = "strategy='timestamp', updated_at='seen', unique_key='id'"
PLAIN, MASKED, DROPPED = "id, seen, email", "id, seen, country as email", "id, seen"
KEEP_ROWS = {
    "clickhouse": "materialized='materialized_view'",
    "bigquery": "materialized='incremental', unique_key='id', merge_update_columns=['seen']",
}
LEFT_UNBUILT = {"clickhouse": ("dropped", "snapshotted"), "spark": ("dropped",)}
"""Where a build without the old column would fail, or would empty that column."""


def staging(name, columns, config=""):
    sql = f"{{{{ config({config}) }}}}" * bool(config) + f" select {columns} from {CUSTOMERS}"
    if config == SNAPSHOT:
        return {f"snapshots/staging/{name}.sql": f"{{% snapshot {name} %}} {sql} {{% endsnapshot %}}"}
    return {f"models/staging/{name}.sql": sql}


def parents(adapter):
    """Each held `email` at first. By name: the columns that it selects later, and its config."""
    changed = {
        "dropped": (DROPPED, INCREMENTAL),
        "masked": (MASKED, KEEP_ROWS.get(adapter, INCREMENTAL)),
        "unselected": (MASKED, ""),
    }
    return changed if adapter == "spark" else changed | {"snapshotted": (DROPPED, SNAPSHOT)}


def test_the_gate_follows_what_tables_really_hold(worker, tmp_path):
    shop = Shop(worker, tmp_path, "drift", SOURCES)
    changed = parents(shop.adapter)
    for name, (_, config) in changed.items():
        shop.write(staging(name, PLAIN, config))
    both = f"select * from {CUSTOMERS} union all select * from {{{{ source('raw', 'reordered') }}}}"
    shop.write(
        {
            **staging("under_view", MASKED, "materialized='incremental'"),
            "models/view_mart.sql": "{{ config(materialized='view') }} select * from {{ ref('under_view') }}",
            "models/star_mart.sql": "select * from {{ source('raw', 'contacts') }}",
            "models/union_mart.sql": f"select id, country from ({both}) as united",
        }
    )
    shop.build().assert_green()

    # The sources change before DataHub ingests them, the SQL changes, and the next build is a fresh checkout.
    shop.load("contacts", "id, country, phone")
    shop.load("countries", "id, country, tier")
    shop.load("reordered", "id, country, email, seen")
    for name, (columns, config) in changed.items():
        shop.write(staging(name, columns, config))
        shop.write({f"models/{name}_mart.sql": f"select * from {{{{ ref('{name}') }}}}"})
    shop.write(staging("under_view", PLAIN, "materialized='incremental'"))
    shop.write({"models/staging/listed.sql": "select id, tier from {{ source('raw', 'countries') }}"})
    shop.remove("target")

    marts = {f"{name}_mart" for name in changed}
    drifted = shop.build("--exclude", "unselected", "view_mart", *LEFT_UNBUILT.get(shop.adapter, ()))
    assert shop.personal_tables() == set()
    assert drifted.failed == {*marts, "star_mart", "union_mart", "under_view"}, drifted.output
    assert all("sensitive-output" in drifted.findings[name] for name in drifted.failed), drifted.output
    assert drifted.findings["listed"] == {"uncatalogued-column"}
    assert "--full-refresh" in drifted.output

    # The cases are real: without the gate, each one leaks.
    unchecked = shop.build("--select", *drifted.failed, env={"DBT_GROUNDED": "off"})
    assert shop.personal_tables() == {*marts, "star_mart", "union_mart", "view_mart"}, unchecked.output

    # A full refresh clears the record, also for a later build in another checkout.
    rebuilt = changed.keys() - {"snapshotted"}
    shop.build("--full-refresh", "--select", *rebuilt).assert_green()
    shop.remove("target")
    shop.build("--select", *(f"{name}_mart" for name in rebuilt)).assert_green()
    assert shop.personal_tables().isdisjoint(f"{name}_mart" for name in rebuilt)


def test_clickhouse_views_keep_inserting_and_their_tables_keep_the_rows(worker, tmp_path):
    if worker.adapter != "clickhouse":
        pytest.skip("Only ClickHouse's materialized views insert into a table.")
    shop = Shop(worker, tmp_path, "feeding", {"customers": SOURCES["customers"]})
    view = "{{ config(materialized='materialized_view') }}"
    feeder = view + "{{ materialization_target_table(ref('fed')) }}\nselect %s from " + CUSTOMERS
    shop.write(
        {
            "models/staging/fed.sql": "select toInt32(0) as id, now() as seen, '' as email where false",
            "models/staging/feeder.sql": feeder % PLAIN,
            **staging("under_view", MASKED, "materialized='incremental'"),
            "models/view_mart.sql": view + "select * from {{ ref('under_view') }}",
        }
    )
    shop.build().assert_green()

    shop.write(
        {
            "models/staging/feeder.sql": feeder % MASKED,
            "models/fed_mart.sql": "select * from {{ ref('fed') }}",
        }
    )
    shop.write(staging("under_view", PLAIN, "materialized='incremental'"))
    drifted = shop.build("--exclude", "view_mart")
    assert drifted.failed == {"fed_mart", "under_view"}, drifted.output
    assert shop.personal_tables() == set()

    shop.build("--select", *drifted.failed, env={"DBT_GROUNDED": "off"})
    assert shop.personal_tables() >= {"fed_mart", "view_mart"}

    shop.build("--full-refresh", "--select", "fed+").assert_green()
    assert "fed_mart" not in shop.personal_tables()


def test_a_clickhouse_feeder_is_judged_with_its_target(worker, tmp_path):
    if worker.adapter != "clickhouse":
        pytest.skip("Only ClickHouse's materialized views insert into a table.")
    shop = Shop(worker, tmp_path, "feeder", {"customers": SOURCES["customers"]})
    view = "{{ config(materialized='materialized_view') }}"
    feeder = view + "{{ materialization_target_table(ref('fed')) }}\nselect %s from " + CUSTOMERS
    reader = "{{ config(materialized='%s') }} select * from {{ ref('fed') }}"
    fed = "select toInt32(0) as id, now() as seen, '' as email where false"
    shop.write({"models/staging/fed.sql": fed, "models/staging/feeder.sql": feeder % MASKED})
    shop.write({"models/over_fed.sql": reader % "view"})
    shop.build().assert_green()

    shop.write({"models/staging/feeder.sql": feeder % PLAIN})
    assert shop.build("--select", "feeder", "--full-refresh").failed == {"feeder"}

    shop.build("--select", "feeder", "--full-refresh", env={"DBT_GROUNDED": "warn"})
    shop.write({"models/staging/feeder.sql": feeder % MASKED, "models/copy_of_fed.sql": reader % "table"})
    shop.build("--select", "fed", "--full-refresh", env={"DBT_GROUNDED": "warn"})
    assert shop.build("--select", "copy_of_fed").failed == {"copy_of_fed"}
