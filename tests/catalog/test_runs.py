"""What a whole run asks of DataHub and writes to it."""

import pytest

from dbt_grounded.reports.publish import publish
from tests.catalog.helpers import connect, labels, relation
from tests.catalog_files import field_urn, label_aspects
from tests.dbt_project import DbtProject, raw_catalog
from tests.manifests import Shop

MART = relation("shop.main.mart")


@pytest.mark.parametrize("source", ["customers", "orders"])
def test_a_one_model_build_waits_for_four_requests_at_most(tmp_path, datahub, source):
    catalog = raw_catalog()
    catalog.node("Classification")
    catalog.term("PII", node="Classification", has_a=["Name"])
    catalog.term("Email", is_a=["PII"])
    customers = catalog.table("shop.raw.customers", "id, name @Name, email @Email, country")
    catalog.add(field_urn(customers, "country"), **label_aspects(["gold"], properties={"tier": "1"}))
    catalog.tag("gold")
    catalog.add("urn:li:structuredProperty:tier", propertyDefinition={"qualifiedName": "tier"})
    catalog.twin("shop.raw.customers", "id, name, email, country")
    mart = catalog.table("shop.main.mart", "id")
    catalog.twin("shop.main.mart", "id", unique_id="model.shop.mart")
    files = {"models/mart.sql": f"select id from {{{{ source('raw', '{source}') }}}}"}
    project = DbtProject(tmp_path, files, grounded={"catalog_file": ""})
    rounds = datahub.load(catalog).count_rounds()
    assert project.dbt("build", "-s", "mart").success
    assert datahub.links(mart)
    assert len(rounds) <= 4, [[request.path for request in each] for each in rounds]


@pytest.fixture
def shop(tmp_path, datahub):
    shop = Shop(tmp_path, catalog_file="", write_back={"labels": True})
    shop.source("customers", "id, email #pii")
    shop.catalog.table(str(MART), "id, email", edited="email #gold")
    shop.model("mart", "select id, email from {{ source('raw', 'customers') }}")
    datahub.load(shop.catalog)
    return shop


def labels_after_a_run(shop):
    verifier = shop.verifier()
    publish(verifier.verify(), verifier.catalog, verifier.settings, shop.directory, shop.directory)
    return labels(connect().dataset(MART))["email"]


def test_our_label_goes_once_the_column_is_masked(shop):
    shop.settings |= {"allow": [{"classification": "pii", "models": ["mart"]}], "masking_functions": ["mask"]}
    assert labels_after_a_run(shop) == ["gold", "pii"]
    shop.model("mart", "select id, mask(email) as email from {{ source('raw', 'customers') }}")
    assert labels_after_a_run(shop) == ["gold"]


def test_a_column_that_the_baseline_accepts_is_labelled(shop):
    assert labels_after_a_run(shop) == ["gold"]
    assert shop.command("baseline") == 0
    assert labels_after_a_run(shop) == ["gold", "pii"]
    assert not shop.verify().blocked


@pytest.mark.parametrize("has_lineage", [True, False])
def test_what_is_upstream_of_many_sources_is_read_together(tmp_path, datahub, has_lineage):
    shop = Shop(tmp_path, catalog_file="")
    for n in range(40):
        shop.catalog.table(f"shop.vault.t{n}", "email #pii")
        shop.source(f"v{n}", "x", lineage={"x": [f"shop.vault.t{n}.email"]} if has_lineage else None)
        view = {"viewLogic": f"select email as x from vault.t{n}", "viewLanguage": "SQL"}
        shop.catalog.add(shop.catalog.urn(f"shop.raw.v{n}"), viewProperties=view)
        shop.model(f"m{n}", f"select x from {{{{ source('raw', 'v{n}') }}}}")
    datahub.load(shop.catalog)
    assert {model.status for model in shop.verify().models} == {"fail"}
    assert len(datahub.requests) < 30
