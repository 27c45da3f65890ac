"""DataHub's own showcase catalog, from its files and over HTTP."""

import pytest

from dbt_grounded.catalog.model import ColumnRef
from tests.catalog.helpers import connect, labels, relation
from tests.shared_data import shared
from tests.standin.server import StandIn

SHOWCASE = shared("showcase-ecommerce")
SETTINGS = {"platform": "snowflake", "platform_instance": "b2fd91"}
CUSTOMERS = relation("order_entry_db.order_entry.customers")
ORDER_DETAILS = relation("ORDER_ENTRY_DB.ANALYTICS.ORDER_DETAILS")


@pytest.fixture(scope="module")
def standin():
    with StandIn() as standin:
        yield standin.load(SHOWCASE)


@pytest.fixture
def from_server(standin, monkeypatch):
    for name, value in standin.environment.items():
        monkeypatch.setenv(name, value)
    standin.requests.clear()
    return connect(**SETTINGS)


@pytest.fixture(params=["file", "server"])
def catalog(request):
    return (
        connect(file=SHOWCASE, **SETTINGS)
        if request.param == "file"
        else request.getfixturevalue("from_server")
    )


def test_labels_set_only_in_the_ui_or_only_on_the_sibling(catalog):
    found = labels(catalog.dataset(CUSTOMERS))
    assert found["cust_email"] == ["Email Address", "PII"]
    assert found["town_city"] == ["PII"]
    assert "credit_limit" not in found
    assert "PII" in labels(catalog.dataset(ORDER_DETAILS))["order_total"]
    assert catalog.dataset(relation("order_entry_db.analytics.stg_refunds")) is None


def test_file_server_and_snapshot_agree_after_one_fetch(from_server, standin, tmp_path):
    names = [
        urn.split(",")[1]
        for urn in standin.entities
        if urn.startswith("urn:li:dataset:") and "snowflake" in urn
    ]
    relations = [relation(name) for name in names]
    from_server.fetch(relations)
    requests = len(standin.requests)
    datasets = [from_server.dataset(each) for each in relations]
    assert len(datasets) == 14
    assert len(standin.requests) == requests
    (tmp_path / "snapshot.json").write_bytes(from_server.snapshot())
    for path in (SHOWCASE, tmp_path / "snapshot.json"):
        from_file = connect(file=path, **SETTINGS)
        assert [from_file.dataset(each) for each in relations] == datasets


def test_nothing_matches_refund(catalog):
    result = catalog.search("refund")
    assert (result.matches, result.datasets, result.columns, result.skipped) == ((), 67, 816, 0)
    assert "return_date" in result.closest


def test_lineage(catalog):
    details = catalog.production_dataset("model.order_entry_db.order_details")
    assert catalog.upstream_columns(details, ("cust_email",)) == (ColumnRef(CUSTOMERS, ("cust_email",)),)
    impact = catalog.downstream(details)
    assert impact.gaps == ()
    assert ("dashboard", "Order Entry Dashboard") in {(asset.kind, asset.name) for asset in impact.assets}
