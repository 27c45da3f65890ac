"""DataHub's own showcase catalog, from its files and over HTTP alike."""

import json

import pytest

from dbt_grounded.commands.main import run
from tests.shared_data import shared
from tests.standin.fixtures import datahub  # noqa: F401

SHOWCASE = shared("showcase-ecommerce")
NAMING = "--dialect snowflake --platform-instance b2fd91 --database order_entry_db --schema order_entry"


@pytest.fixture(params=["files", "server"])
def verify(request, tmp_path, capsys):
    if request.param == "server":
        request.getfixturevalue("datahub").load(SHOWCASE)
    catalog = ["--catalog", str(SHOWCASE)] if request.param == "files" else []

    def verify(sql):
        (tmp_path / "query.sql").write_text(sql)
        status = run(["verify", str(tmp_path), *NAMING.split(), *catalog, "--format", "json"])
        [model] = json.loads(capsys.readouterr().out)["models"]
        assert status == (2 if model["status"] == "fail" else 0)
        return model

    return verify


def order_details():
    for proposal in json.loads((SHOWCASE / "02-data.json").read_bytes()):
        urn = proposal["entityUrn"]
        if proposal["aspectName"] == "viewProperties" and ":dbt," in urn and "order_details" in urn:
            aspect = proposal["aspect"]
            return (aspect.get("json") or json.loads(aspect["value"]))["formattedViewLogic"]
    raise LookupError


def test_order_details_resolves_and_its_personal_outputs_are_found(verify):
    model = verify(order_details())
    assert model["score"] == 1
    errors = [finding for finding in model["findings"] if finding["severity"] == "error"]
    assert {finding["rule"] for finding in errors} == {"sensitive-output"}
    origins = {finding["name"].lower(): finding["origins"] for finding in errors}
    labelled_in_the_ui, labelled_on_the_sibling = "cust_email", "billing_town_city"
    assert origins[labelled_in_the_ui] == ["order_entry_db.order_entry.customers.cust_email"]
    assert origins[labelled_on_the_sibling] == ["order_entry_db.order_entry.addresses.town_city"]
    assert "order_status" not in origins


def test_an_invented_table_is_one_finding(verify):
    [finding] = verify("select refund_id, amount from stg_refunds r where r.amount > 0")["findings"]
    assert (finding["rule"], finding["name"]) == ("unknown-table", "stg_refunds")


def test_the_label_on_the_table_of_countries_is_one_warning(verify):
    [finding] = verify("select * from countries")["findings"]
    assert (finding["rule"], finding["severity"]) == ("suspected-pii", "warn")
