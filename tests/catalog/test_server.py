"""Batching, threads, and every way in which a server fails."""

import logging
import socket
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbt_grounded.errors import CatalogError
from tests.catalog.helpers import CUSTOMERS, connect, labels, relation
from tests.catalog_files import CatalogFile, field_urn, label_aspects, term_urn

ORDERS = relation("shop.raw.orders")
SLOW = ("down", "hang", "trickle", "half-sent", 503)


@pytest.fixture
def shop(datahub, files):
    files.table("shop.raw.customers", "id, email @PII")
    files.twin("shop.raw.customers", "id, email")
    files.table("shop.raw.orders", "id")
    return datahub.load(files)


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("dbt_grounded.common.http._TimedRetry.sleep", lambda *_: None)


def test_many_models_are_read_in_moderate_batches_and_few_rounds(datahub):
    files = CatalogFile("snowflake", instance="eu")
    files.term("Email", is_a=["PII"], node="Classification")
    models = {f"model.shop.m{n}": relation(f"SHOP.PR_7.M{n}") for n in range(300)}
    for unique_id, each in models.items():
        files.table(f"shop.marts.{each.name.lower()}", "email @Email #gold, a, b")
        files.twin(f"shop.marts.{each.name.lower()}", "email, a, b", unique_id=unique_id)
    datahub.entities.update(files.entities)
    catalog = connect(platform="snowflake", platform_instance="eu")
    catalog.fetch([], models)
    requests = len(datahub.requests)
    assert labels(catalog.production_dataset("model.shop.m299")) == {"email": ["Email", "gold"]}
    assert catalog.dataset(models["model.shop.m0"]) is None
    assert len(datahub.requests) == requests
    assert max(len(request.body) for request in datahub.requests) == 500


def test_a_batch_that_times_out_is_halved(shop, caplog):
    shop.fail("hang", when=lambda request: "schemaField" in request.path and len(request.body) > 2)
    catalog = connect(timeout=0.7)
    assert labels(catalog.dataset(CUSTOMERS)) == {"email": ["PII"]}
    assert "Trying again" in caplog.text


def test_an_outage_is_waited_out_and_reported(shop, no_pauses, caplog):
    shop.fail(503, times=60)
    catalog = connect()
    assert labels(catalog.dataset(CUSTOMERS)) == {"email": ["PII"]}
    assert caplog.text.count("failed with HTTP 503. Trying again for up to 24 s.") == 1
    assert "after HTTP 503, and recovered" in catalog.notices()[0]


def test_an_interrupt_ends_the_wait(shop):
    catalog = connect()
    shop.fail("hang")
    shop.before = lambda request: catalog.interrupt()
    with pytest.raises(CatalogError, match="interrupted"):
        catalog.dataset(CUSTOMERS)


@pytest.mark.parametrize("lacks", [set(), {"groundedFacets"}])
def test_datasets_are_counted_past_the_limit_of_a_search_total(shop, monkeypatch, lacks):
    monkeypatch.setattr("dbt_grounded.catalog.server.store.TOTAL_LIMIT", 2)
    shop.total_limit, shop.lacks = 2, lacks
    assert connect().count_datasets() == 3


def test_a_scan_does_not_take_the_first_results_for_all(shop, files, monkeypatch):
    monkeypatch.setattr("dbt_grounded.catalog.server.store._MOST_SCANNED", 2)
    shop.total_limit, shop.lacks = 2, {"customProperties"}
    with pytest.raises(CatalogError, match="customProperties"):
        connect().production_dataset("model.shop.people")


def test_labels_that_the_search_index_lacks_still_count(datahub):
    files = CatalogFile("snowflake")
    urn = files.table("shop.raw.customers", "id, email")
    files.add(field_urn(urn, "EMAIL"), **label_aspects(properties={"snowflake.gov.tags.pii": "email"}))
    datahub.load(files).unindexed = set(files.entities)
    assert labels(connect(platform="snowflake").dataset(CUSTOMERS)) == {"email": ["snowflake.gov.tags.pii"]}


def test_a_token_for_one_platform_reads_that_platform(datahub, files):
    tables = [relation(f"shop.raw.t{n}") for n in range(150)]
    for each in tables:
        files.table(str(each), "id")
    datahub.load(files).unreadable = {files.urn(str(each), "dbt") for each in tables[:3]}
    catalog = connect()
    catalog.fetch(tables)
    assert all(map(catalog.dataset, tables))


@pytest.mark.parametrize("large", [False, True])
@pytest.mark.parametrize("lacks", [(), ("customProperties", "hasRelatedTerms", "groundedFacets")])
def test_the_answers_need_no_more_than_a_plain_search(datahub, files, monkeypatch, large, lacks):
    if large:
        monkeypatch.setattr("dbt_grounded.catalog.glossary._SMALL", 1)
    files.term("PII", has_a=["Name"])
    files.term("Name")
    files.twin("shop.marts.people", "name @Name", unique_id="model.people")
    files.table("shop.raw.elsewhere", "id #undefined")
    datahub.load(files).lacks = set(lacks)
    catalog = connect()
    assert "pii" in catalog.production_dataset("model.people").fields[0].labels[0].aliases
    assert catalog.production_dataset("model.new") is None
    assert "undefined" in {label.name for label in catalog.vocabulary()}


def test_opening_asks_nothing_and_nothing_is_asked_twice(shop):
    catalog = connect()
    assert not shop.requests
    assert not catalog.loaded(CUSTOMERS)
    first = catalog.dataset(CUSTOMERS)
    shop.requests.clear()
    catalog.fetch([CUSTOMERS])
    assert catalog.loaded(CUSTOMERS)
    assert catalog.dataset(CUSTOMERS) is first
    assert not shop.requests


def test_readers_wait_for_a_fetch_that_is_under_way(shop):
    connect().fetch([CUSTOMERS, ORDERS])
    alone = len(shop.requests)
    asked, release = threading.Event(), threading.Event()
    shop.before = lambda request: (asked.set(), release.wait(5))
    catalog = connect()
    with ThreadPoolExecutor(3) as pool:
        pool.submit(catalog.fetch, [CUSTOMERS, ORDERS])
        assert asked.wait(5)
        readers = pool.map(catalog.dataset, [CUSTOMERS, ORDERS])
        assert not catalog.loaded(ORDERS)
        release.set()
        assert [dataset.relation for dataset in readers] == [CUSTOMERS, ORDERS]
    assert len(shop.requests) == 2 * alone


@pytest.mark.parametrize(
    ("how", "cause"),
    [
        ("down", "cannot be reached"),
        ("hang", "timed out"),
        ("trickle", "timed out"),
        ("half-sent", "broke off in the middle"),
        ("html", "ends in /api/gms"),
        (302, "redirects"),
        (401, r"refused the token \(HTTP 401\)"),
        (429, r"\(HTTP 429\) and asks to wait 60 s"),
        (503, "HTTP 503"),
    ],
)
def test_a_failure_names_its_cause_hides_the_token_and_ends_the_asking(shop, caplog, how, cause):
    caplog.set_level(logging.DEBUG)
    shop.fail(how)
    catalog = connect(timeout=0.3 if how in SLOW else 8)
    catalog.fetch([CUSTOMERS])
    for each in (CUSTOMERS, ORDERS):
        with pytest.raises(CatalogError, match=cause) as raised:
            catalog.dataset(each)
        assert shop.token not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert catalog.similar(CUSTOMERS) == []
    assert not [request for request in shop.requests if "orders" in str(request.body)]


def test_a_closed_port(datahub):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        catalog = connect(server=f"http://127.0.0.1:{reserved.getsockname()[1]}", timeout=0.1)
        with pytest.raises(CatalogError, match=r"cannot be reached|timed out"):
            catalog.dataset(CUSTOMERS)


@pytest.mark.parametrize("how", [500, 503, "down", "half-sent"])
def test_a_passing_failure_is_retried(shop, no_pauses, how):
    shop.fail(how, times=2)
    assert connect().dataset(CUSTOMERS)


def test_a_steady_500_or_a_wrong_path_is_not_asked_again_for_each_relation(shop):
    shop.fail(500)
    for catalog, cause in (
        (connect(timeout=0.3), "HTTP 500"),
        (connect(server=f"{shop.url}/wrong"), "HTTP 404.*/api/gms"),
    ):
        shop.requests.clear()
        for each in (CUSTOMERS, ORDERS):
            with pytest.raises(CatalogError, match=cause):
                catalog.dataset(each)
        assert not [each for each in shop.requests if "batchGet" in each.path and "orders" in str(each.body)]
        shop.fail(None)


@pytest.mark.parametrize("denied", ["dataset", "sibling", "column", "term"])
def test_a_403_fails_only_the_dataset_that_needs_it(shop, files, denied):
    urn = files.urn("shop.raw.customers")
    twin = files.urn("shop.raw.customers", "dbt")
    urns = {"dataset": urn, "sibling": twin, "column": field_urn(urn, "id"), "term": term_urn("PII")}
    shop.unreadable.add(urns[denied])
    catalog = connect()
    catalog.fetch([CUSTOMERS, ORDERS])
    assert catalog.dataset(ORDERS)
    with pytest.raises(CatalogError, match="HTTP 403") as raised:
        catalog.dataset(CUSTOMERS)
    assert urns[denied] in str(raised.value)


def test_batches_shrink_to_what_a_proxy_lets_through(shop):
    shop.fail(413, when=lambda request: isinstance(request.body, list) and len(request.body) > 1)
    catalog = connect()
    catalog.fetch([CUSTOMERS, ORDERS])
    assert labels(catalog.dataset(CUSTOMERS)) == {"email": ["PII"]}


def test_a_token_that_may_read_no_label_is_told_so(shop):
    shop.unreadable.add(term_urn("PII"))
    with pytest.raises(CatalogError, match="HTTP 403"):
        connect().vocabulary()


def test_a_denied_spelling_does_not_hide_the_real_one(shop, files):
    shop.unreadable.add(files.urn("SHOP.RAW.ORDERS"))
    assert connect().dataset(relation("SHOP.RAW.ORDERS")).relation == ORDERS


def test_a_denied_production_dataset_fails_only_its_model(datahub, files):
    secret = files.twin("shop.marts.secret", "id", unique_id="model.secret")
    files.twin("shop.marts.open", "id", unique_id="model.open")
    datahub.load(files).unreadable.add(secret)
    catalog = connect()
    catalog.fetch(
        [], {f"model.{name}": relation(f"shop.dev.{name}") for name in ("a", "b", "secret", "open")}
    )
    assert catalog.production_dataset("model.open")
    assert catalog.production_dataset("model.a") is catalog.production_dataset("model.b") is None
    with pytest.raises(CatalogError, match="403"):
        catalog.production_dataset("model.secret")


def test_a_token_that_may_read_nothing_costs_a_bounded_number_of_requests(datahub):
    datahub.fail(403)
    relations = [relation(f"shop.raw.t{n}") for n in range(500)]
    catalog = connect()
    catalog.fetch(relations)
    with pytest.raises(CatalogError, match="View Entity Page"):
        catalog.dataset(relations[0])
    assert len(datahub.requests) < 500


def test_without_search_inherited_labels_and_production_datasets_are_errors(shop):
    shop.fail("graphql", when=lambda request: request.path == "/api/graphql")
    catalog = connect()
    assert catalog.dataset(ORDERS)
    assert "may have missed" in catalog.notices()[0]
    for ask in (lambda: catalog.dataset(CUSTOMERS), lambda: catalog.production_dataset("model.shop.people")):
        with pytest.raises(CatalogError, match="The search index is down"):
            ask()
