import shutil

import pytest

from tests.manifests import findings, verdict


def test_a_folder_or_a_model_of_the_same_name_does_not_permit_the_semantic_layer(shop):
    shop.settings["allow"] = [
        {"classification": "pii", "paths": ["models"]},
        {"classification": "pii", "models": ["customers"]},
    ]
    measures = [
        ("count", "a=email"),
        ("count_distinct", "b=email"),
        ("max", "c=email"),
        ("median", "d=email"),
    ]
    shop.semantic_model("customers", "customer=md5(email)", ["country", "nation=contry"], measures)
    shop.metric("last", measure={"name": "c"})
    shop.saved_query("report", "Entity('customer')", metrics=["last"])
    assert findings(shop.verify()) == {
        *(("semantic_model:customers", "sensitive-output", name) for name in ("customer", "c", "d")),
        ("semantic_model:customers", "unknown-column", "contry"),
    }


@pytest.mark.parametrize(
    ("group_by", "leaked"),
    [
        ("Dimension('customer__email')", "customer__email"),
        ("Dimension('email', entity_path=['sale', 'customer'])", "sale__customer__email"),
        ("customer__email", "customer__email"),
        ("Dimension('sale__email')", None),
        ("Dimension('customer__country')", None),
        ("Entity('customer')", None),
        ("Dimension('metric_time').grain('month')", None),
        ("TimeDimension('customer__day', 'week')", None),
        ("metric_time__day", None),
    ],
)
def test_an_export_needs_a_permission_for_what_its_names_lead_to(shop, group_by, leaked):
    shop.saved_query("report", group_by, where="{{ Dimension('customer__email') }} <> ''", schema="open")
    assert findings(shop.verify()) == (
        {("saved_query:report", "sensitive-output", leaked)} if leaked else set()
    )
    shop.settings["allow"].append({"classification": "pii", "targets": ["open.*"]})
    assert not findings(shop.verify())


def test_a_model_that_reads_an_export_gets_its_labels(shop):
    shop.settings["allow"] = [
        {"classification": "pii", "models": ["customers", "semantic_model:*"]},
        {"classification": "pii", "targets": ["open.report"]},
    ]
    shop.saved_query("report", "Dimension('customer__email')", schema="open")
    shop.model("again", "select customer__email, revenue from shop.open.report")
    assert findings(shop.verify()) == {("again", "sensitive-output", "customer__email")}


@pytest.mark.parametrize(
    ("where", "found"),
    [
        ("{{ Metric('revenue', group_by=['customer']) }} > 1 and metric_time__day > '2024-01-01'", None),
        ("{{ Dimension('customer__contry') }} = 'GB'", ("unknown-column", "contry")),
        ("{{ Dimension('customer__email') }} = 'a'", ("sensitive-output", "email")),
        ("{{ Dimenson('customer__country') }} = 'GB'", ("unverifiable", "metric:some")),
    ],
)
def test_a_filter_is_checked(shop, where, found):
    shop.settings["classifications"] = {"pii": {"strict": True}}
    shop.settings["allow"][0]["models"] = ["customers", "semantic_model:*"]
    shop.metric("some", where, measure={"name": "total"})
    assert findings(shop.verify("metric:some")) == ({("metric:some", *found)} if found else set())


def test_metrics_whose_filters_refer_to_each_other_fail(shop):
    for name, other in ("ab", "ba", "cc"):
        shop.metric(name, f"{{{{ Metric('{other}', ['customer']) }}}} > 1", measure={"name": "total"})
    assert verdict(shop.verify(), "metric:c").status == "fail"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda shop: shop.saved_query("new", schema="open"), "saved_query:new is exported to shop.open.new"),
        (lambda shop: shop.saved_query("old", schema="open"), "saved_query:old is exported to shop.open.old"),
        (lambda shop: shop.saved_query("old", "customer__email"), "saved_query:old serves customer__email"),
        (
            lambda shop: shop.metric(
                "m", "{{ Dimension('customer__email') }} = ''", measure={"name": "total"}
            ),
            "metric:m is filtered by email (pii)",
        ),
        (lambda shop: shop.semantic_model("customers", "customer=id", ["email", "country", "n=id"]), None),
        (lambda shop: shop.metric("m", measure={"name": "total"}), None),
    ],
)
def test_impact_asks_for_review_when_more_is_served(shop, capsys, change, reason):
    shop.catalog.table("shop.main.customers", "id, email #pii, country, day")
    shop.saved_query("old", schema="closed")
    production = shutil.copytree(shop.write() / "target", shop.directory / "production")
    change(shop)
    assert shop.command("impact", "--strict", "--state", str(production)) == (2 if reason else 0)
    assert (f"Access widens: {reason}" if reason else "AUTO_PR") in capsys.readouterr().out


@pytest.mark.parametrize(
    "adapter", ["postgres", "snowflake", "bigquery", "databricks", "redshift", "trino", "duckdb"]
)
def test_names_that_are_keywords_are_columns_in_each_dialect(shop, adapter):
    names = ["user", "date", "location", "transaction", "end", "current_user"]
    shop.adapter, shop.settings["datahub"] = adapter, {"platform": "duckdb"}
    shop.source("people", ", ".join(f"{name} #pii" for name in names) + ", id, day")
    shop.nodes, shop.semantic_layer = {}, {}
    shop.model("people", "select * from shop.raw.people")
    shop.semantic_model("people", "person=id", names, [("sum", "n=1")])
    shop.semantic_layer["semantic_models"]["semantic_model.shop.people"]["node_relation"] = None
    shop.metric("revenue", measure={"name": "n"})
    shop.saved_query("all", *(f"Dimension('person__{name}')" for name in names), schema="open")
    assert findings(shop.verify()) == {("saved_query:all", "sensitive-output", f"person__{n}") for n in names}
