"""A BigQuery wildcard table reads every table that it matches."""

import json

import pytest

from dbt_grounded.catalog.file.store import FileStore
from dbt_grounded.errors import CatalogError
from tests.manifests import Shop, findings
from tests.shared_data import shared


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, dialect="bigquery")
    shop.catalog.table("shop.raw.calls", "id, num")
    shop.catalog.table("shop.raw.calls_eu", "id, num #pii, region")
    shop.catalog.table("shop.raw.visits", "id #pii")
    shop.catalog.table("shop.other.calls_us", "id #pii")
    return shop


def test_the_columns_and_labels_of_all_matches_count(shop):
    shop.model("all_calls", "select * from `shop.raw.calls*`")
    shop.model("regions", "select id, region, _table_suffix as t from `shop`.`raw`.`calls_*`")
    shop.model("misspelt", "select nope from `raw.ca*`")
    shop.model("no_match", "select id from `shop.raw.texts_*`")

    assert findings(shop.verify()) == {
        ("all_calls", "sensitive-output", "num"),
        ("misspelt", "unknown-column", "nope"),
        ("no_match", "unknown-table", "texts_*"),
    }


def test_a_new_match_is_seen_although_the_analysis_was_cached(shop):
    shop.model("mart", "select id from `shop.raw.calls*`")
    assert findings(shop.verify()) == set()

    shop.catalog.table("shop.raw.calls_uk", "id #pii")
    assert findings(shop.verify()) == {("mart", "sensitive-output", "id")}


def test_a_model_that_the_catalog_lacks_matches_too(shop):
    shop.settings["allow"] = [{"classification": "pii", "models": ["part_eu"]}]
    shop.model("part_all", "select num from `shop.main.part_*`")
    shop.model("part_eu", "select num from `shop.raw.calls_eu`")

    assert findings(shop.verify()) == {("part_all", "sensitive-output", "num")}


def test_the_labels_of_a_wildcard_source_count(shop):
    shop.source(
        "calls", entry={"identifier": "calls_*", "columns": {"region": {"name": "region", "tags": ["pii"]}}}
    )
    shop.model("mart", "select id, region from `shop`.`raw`.`calls_*`")

    assert findings(shop.verify()) == {("mart", "sensitive-output", "region")}


def test_a_catalog_that_cannot_be_listed_is_not_a_pass(shop, monkeypatch):
    def refuse(self, entity_type, platform="", **options):
        if platform:
            raise CatalogError("The search is down.")
        return [], 0

    monkeypatch.setattr(FileStore, "list_urns", refuse)
    shop.model("mart", "select id from `shop.raw.calls*`")

    assert findings(shop.verify()) == {("mart", "unverifiable", "shop.raw.calls*")}


@pytest.mark.parametrize("id_", ["bq-w6", "w2", "w4"])
def test_labelled_cases(tmp_path, id_):
    lines = shared("warehouse-sql/cases.jsonl").read_text(encoding="utf-8").splitlines()
    (case,) = (case for case in map(json.loads, lines) if case["id"] == id_)
    shop = Shop(tmp_path, dialect="bigquery")
    for table, columns in case["tables"].items():
        listed = (name + " #pii" * (f"{table}.{name}" in case["pii"]) for name in columns)
        shop.catalog.table(f"shop.main.{table}", ", ".join(listed))
    shop.model("mart", case["sql"])

    assert findings(shop.verify()) == {
        *(("mart", "sensitive-output", name) for name in case["leaks"]),
        *(("mart", "unknown-column", name) for name in case["bad_names"]),
    }
