"""Where dbt 2 writes a manifest otherwise than dbt 1."""

import json

import pytest

from dbt_grounded import verify
from tests.manifests import Shop, findings

WRAPPED = (
    "with __dbt__cte__inner as (\n{inner}\n)\n--EPHEMERAL-SELECT-WRAPPER-START\n"
    "select * from (\n{outer}\n--EPHEMERAL-SELECT-WRAPPER-END\n)"
)


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.source("customers", "id, name, email #pii")
    return shop


def found(shop):
    file = shop.write() / "target/manifest.json"
    manifest = json.loads(file.read_bytes())
    manifest["metadata"]["dbt_version"] = "2.0.0"
    file.write_text(json.dumps(manifest), "utf-8")
    return findings(verify(project_dir=shop.directory))


def test_a_mistake_in_an_ephemeral_model_is_reported_once(shop):
    inner = "select id, nme from shop.raw.customers"
    shop.model("inner", inner, config={"materialized": "ephemeral"})
    compiled = WRAPPED.format(inner=inner, outer="select id from __dbt__cte__inner")
    shop.model("outer", "select id from {{ ref('inner') }}", compiled_code=compiled)
    assert found(shop) == {("inner", "unknown-column", "nme")}


def test_the_wrappers_comments_hide_nothing_in_a_models_own_text(shop):
    shop.model(
        "own", WRAPPED.format(inner="select email from shop.raw.customers", outer="from __dbt__cte__inner")
    )
    assert found(shop) == {("own", "sensitive-output", "email")}


def test_a_tables_tag_is_not_its_columns(shop):
    columns = {
        "id": {"name": "id", "tags": ["pii"]},
        "name": {"name": "name", "tags": ["pii"], "config": {"tags": ["pii"]}},
    }
    shop.source("customers", entry={"columns": columns})
    shop.model("people", "select id, name from {{ source('raw', 'customers') }}")
    assert found(shop) == {("people", "sensitive-output", "name")}
