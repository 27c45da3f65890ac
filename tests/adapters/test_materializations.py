"""What `verify` makes of materializations, in the cases that need no warehouse."""

import os

import jinja2
import pytest

from dbt_grounded.project.artifact import read_manifest
from dbt_grounded.project.manifest.drafts import Drafts
from tests.catalog_files import CatalogFile
from tests.manifests import Shop, findings, verdict

CUSTOMERS = "{{ source('raw', 'customers') }}"
TABLE = (
    "{% materialization table, default %}\n  create table {{ this }} as {{ sql }}\n{% endmaterialization %}"
)


def shop_on(adapter, directory):
    shop = Shop(directory, allow=[{"classification": "pii", "paths": ["models/staging"]}])
    shop.adapter, shop.catalog = adapter, CatalogFile(platform=adapter)
    shop.source("customers", "id, email #pii, country")
    shop.source("orders", "id, customer_id, total")
    shop.source("countries", "code, name")
    return shop


class TestUnknown:
    def test_it_is_unverifiable_over_a_sensitive_input(self, tmp_path):
        shop = shop_on("duckdb", tmp_path)
        shop.model("risky", f"select id from {CUSTOMERS}", folder="staging", config={"materialized": "sink"})
        shop.model(
            "harmless", "select id from {{ source('raw', 'orders') }}", config={"materialized": "sink"}
        )
        shop.model("reader", "select id from {{ ref('risky') }}")
        assert findings(shop.verify()) == {
            ("risky", "unverifiable", "materialization"),
            ("reader", "sensitive-output", "id"),
        }

    def test_a_parent_that_the_query_does_not_name_is_an_input(self, tmp_path):
        shop = shop_on("duckdb", tmp_path)
        parents = {"nodes": ["source.shop.raw.customers"]}
        shop.model("risky", "select 1 as id", config={"materialized": "sink"}, depends_on=parents)
        assert ("risky", "unverifiable", "materialization") in findings(shop.verify())

    @pytest.mark.parametrize(
        ("macro", "status"),
        [
            (TABLE.replace("table,", "mine,").replace("\n", " {# Copied. #}\r\n"), "pass"),
            (TABLE.replace("create", "create or replace"), "warn"),
            (TABLE.replace("{{ sql }}", "select * from {{ ref(model.refs[0].name) }}"), "fail"),
        ],
        ids=["copy", "custom", "custom that reads parents"],
    )
    def test_a_projects_own(self, tmp_path, macro, status):
        shop = shop_on("duckdb", tmp_path)
        builtin = {"name": "materialization_table_default", "package_name": "dbt", "macro_sql": TABLE}
        shop.macros["macro.dbt.materialization_table_default"] = builtin
        shop.macro("materialization_mine_default", macro)
        shop.model("built", f"select id from {CUSTOMERS}", config={"materialized": "mine"})
        assert verdict(shop.verify(), "built").status == status


@pytest.mark.parametrize(
    ("expression", "found"),
    [
        ("id + source.total", None),
        ("customer.country", None),
        ("customer.home.name", None),
        ("concat('customer.email', `Order id`)", None),
        ("lower(customer.email)", ("sensitive-output", "Detail")),
        ("`customer`.`email`", ("sensitive-output", "Detail")),
        ("customer.emial", ("unknown-column", "emial")),
    ],
)
def test_a_metric_view_with_joins(tmp_path, expression, found):
    shop = shop_on("databricks", tmp_path)
    body = f"""
version: 1.1
source: `shop`.`raw`.`orders`
joins:
  - name: customer
    source: select * from shop.raw.customers
    on: source.customer_id = customer.id
    joins:
      - {{name: home, source: shop.raw.countries, on: customer.country = home.code}}
  - {{name: same, source: shop.raw.orders, using: [id]}}
dimensions:
  - {{name: Order id, expr: id}}
  - name: Detail
    expr: |
      {expression} -- A comment.
measures:
  - {{name: Revenue, expr: sum(total)}}
  - {{name: Average, expr: measure(Revenue) / count(1)}}
"""
    shop.model("metrics", body, config={"materialized": "metric_view"})
    shop.model("reader", "select `Order id`, measure(Average) as average from shop.main.metrics group by all")
    assert findings(shop.verify()) == ({("metrics", *found)} if found else set())


@pytest.mark.parametrize("body", ["source: [", "just text", "version: 1.1", "&a {source: x, joins: [*a]}"])
def test_a_broken_metric_view_is_not_green(tmp_path, body):
    shop = shop_on("databricks", tmp_path)
    shop.model("metrics", body, config={"materialized": "metric_view"})
    (finding,) = verdict(shop.verify(), "metrics").findings
    assert finding.summary.startswith("it is not a valid `metric_view`")


@pytest.mark.parametrize(
    ("field", "found"),
    [
        (["country", "String"], set()),
        (["contact", "String EXPRESSION lower(email) INJECTIVE"], {("words", "sensitive-output", "contact")}),
    ],
)
def test_a_dictionarys_fields_decide_what_it_reads(tmp_path, field, found):
    shop = shop_on("clickhouse", tmp_path)
    shop.catalog.table("raw.customers", "id, email #pii, country")
    config = {"materialized": "dictionary", "table": "raw.customers", "fields": [["id", "UInt64"], field]}
    shop.model("words", "select 1", config=config, database="")
    assert findings(shop.verify()) == found


def test_a_table_functions_parameters_are_in_scope(tmp_path):
    shop = shop_on("duckdb", tmp_path)
    config = {"materialized": "table_function", "parameters": "lowest, highest := 9"}
    shop.model("some", f"select email from {CUSTOMERS} where id between lowest and highest", config=config)
    assert findings(shop.verify()) == {("some", "sensitive-output", "email")}


@pytest.mark.parametrize(("written_at", "rule"), [(2000, "sensitive-output"), (500, "unverifiable")])
def test_a_batchs_sql_counts_until_the_model_is_parsed_again(tmp_path, written_at, rule):
    shop = shop_on("duckdb", tmp_path)
    config = {"materialized": "incremental", "incremental_strategy": "microbatch"}
    shop.model("events", "{{ a_macro() }}", config=config, compiled_code=None, created_at=1000)
    batch = tmp_path / "target/compiled/shop/models/events/events_2024-01-01.sql"
    batch.parent.mkdir(parents=True)
    batch.write_text("select email from shop.raw.customers")
    os.utime(batch, (written_at, written_at))
    assert rule in {finding.rule for finding in verdict(shop.verify(), "events").findings}


@pytest.mark.parametrize("built", [False, True], ids=["first build", "later build"])
@pytest.mark.parametrize(
    ("use", "found"),
    [
        ("email as id from shop.raw.customers where id > '{{ latest }}'", ("sensitive-output", "id")),
        ("id from shop.raw.customers where id > '{{ latest }}'", None),
        ("{{ latest }} as id", ("unverifiable", "jinja")),
        ("{{ 'email' if latest == 1 else 'id' }} as id from shop.raw.customers", ("unverifiable", "jinja")),
    ],
)
def test_an_incremental_branch_that_fetches_a_watermark(tmp_path, use, found, built):
    shop = shop_on("duckdb", tmp_path)
    fetch = "{% set latest = run_query('select max(id) from ' ~ this).columns[0].values()[0] %}"
    code = f"select {{% if is_incremental() %}}{fetch}{use}{{% else %}}1 as id{{% endif %}}"
    compiled = jinja2.Template(f"select {use}").render(latest="id") if built else "select 1 as id"
    shop.model("events", code, config={"materialized": "incremental"}, compiled_code=compiled)
    assert findings(shop.verify()) >= ({("events", *found)} if found else set())
    assert found or shop.verify().status == "pass"


def test_a_draft_is_materialized_like_a_compiled_model(tmp_path):
    shop = shop_on("bigquery", tmp_path)
    verifier = shop.verifier()
    drafts = Drafts(read_manifest(tmp_path / "target/manifest.json"), shop.project, verifier.project)
    code = f"{{{{ config(materialized='copy') }}}} select id from {CUSTOMERS}"
    found, _ = verifier.try_out(*drafts.render("models/copied.sql", code))
    assert [(finding.rule, finding.name) for finding in found.findings] == [("sensitive-output", "email")]
