import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbt_grounded.catalog.file.reader import read_aspects
from dbt_grounded.catalog.model import Label
from dbt_grounded.catalog.writeback import (
    AssertionResult,
    ColumnLabel,
    LinkEntry,
    can_write,
    edit_labels,
    report_assertions,
    write_back,
)
from tests.catalog.helpers import CUSTOMERS, connect, labels, relation
from tests.catalog_files import STAMP, tag_urn, term_urn
from tests.standin.state import State

ORDERS = relation("shop.raw.orders")
RUN = "https://ci.example.com/runs/~1/42"
THEIRS = [(RUN, "Runbook"), (RUN, "Owner's notes")]
OLD = ("https://ci.example.com/runs/41", "dbt-grounded: fail, 1/2")
PII = Label("term", "PII", term_urn("PII"))


@pytest.fixture
def urn(files):
    files.table("shop.raw.orders", "id")
    urn = files.table("shop.raw.customers", "id, Email #ingested", edited="email #theirs")
    elements = [{"url": url, "description": text, "createStamp": STAMP} for url, text in (*THEIRS, OLD)]
    return files.add(urn, institutionalMemory={"elements": elements})


@pytest.fixture(params=["patching", "before 1.1"])
def any_version(request, datahub, files, urn):
    datahub.load(files).can_patch = request.param == "patching"
    return datahub


def write(*relations, label="pass", url=RUN, folder=None, **settings):
    return write_back(connect(**settings), [LinkEntry(each, label, url) for each in relations], folder)


def statuses(receipts):
    return [receipt.status for receipt in receipts]


def writes(datahub):
    return [request for request in datahub.requests if request.path == "/openapi/v3/entity/dataset"]


def test_our_link_is_replaced_and_the_others_stay(server, files, urn):
    server.load(files)
    assert statuses(write(CUSTOMERS, ORDERS, label="pass, 2/2")) == ["written", "written"]
    assert sorted(server.links(urn)) == sorted([*THEIRS, (RUN, "dbt-grounded: pass, 2/2")])
    assert statuses(write(CUSTOMERS, label="pass, 2/2")) == ["unchanged"]


def test_it_keeps_its_creation_time_and_is_written_only_when_it_changed(any_version, urn):
    write(CUSTOMERS)
    assert any_version.links(urn) == [*THEIRS, (RUN, "dbt-grounded: pass")]
    assert any_version.entities[urn]["institutionalMemory"]["elements"][-1]["createStamp"] == STAMP
    any_version.requests.clear()
    write(CUSTOMERS)
    assert not writes(any_version)


@pytest.mark.parametrize("url", ["", "javascript:alert(1)"])
def test_the_default_url_is_the_datasets_page(datahub, files, urn, url):
    datahub.load(files)
    write(ORDERS, url=url, server=f"{datahub.url}/api/gms")
    page = "/dataset/urn%3Ali%3Adataset%3A%28urn%3Ali%3AdataPlatform%3Aduckdb%2Cshop.raw.orders%2CPROD%29"
    assert datahub.links(files.urn("shop.raw.orders"))[0][0] == datahub.url + page


def test_only_that_very_relation_is_marked(datahub, files, urn):
    files.twin("shop.raw.customers", unique_id="model.shop.customers")
    files.table("shop.raw.gone", "id", removed=True)
    datahub.load(files)
    development = relation("dev.raw.customers")
    catalog = connect(databases={"dev": "shop"})
    catalog.fetch([], {"model.shop.customers": development})
    assert catalog.dataset(development).urn == urn
    entries = [
        LinkEntry(each, "pass") for each in (development, relation("shop.raw.new"), relation("shop.raw.gone"))
    ]
    assert statuses(write_back(catalog, entries, None)) == ["skipped"] * 3
    assert not writes(datahub)


def test_a_shard_does_not_mark_its_family(datahub, files):
    files.platform = "bigquery"
    files.table("shop.raw.events", "id")
    datahub.load(files)
    assert statuses(write(relation("shop.raw.events_20240101"), platform="bigquery")) == ["skipped"]


def test_a_dataset_that_was_deleted_during_the_run_is_not_brought_back(any_version, urn, monkeypatch):
    monkeypatch.setattr("dbt_grounded.catalog.writeback.editor._RECENT_SECONDS", 0)
    catalog = connect()
    catalog.fetch([CUSTOMERS])
    any_version.delete(urn)
    assert statuses(write_back(catalog, [LinkEntry(CUSTOMERS, "pass")], None)) == ["skipped"]
    assert urn not in any_version.entities


def test_one_denied_dataset_does_not_lose_the_rest(any_version, urn):
    any_version.unwritable.add(urn)
    denied, written = write(CUSTOMERS, ORDERS)
    assert (denied.status, written.status) == ("failed", "written")
    assert "Edit Entity" in denied.detail


def test_a_read_only_server_is_noticed(any_version):
    any_version.read_only = True
    [receipt] = write(CUSTOMERS)
    assert receipt.status == "failed"
    assert "read-only" in receipt.detail


@pytest.mark.parametrize("how", [401, 429, 500, "half-sent"])
def test_a_failure_is_a_receipt(datahub, files, urn, how):
    datahub.load(files).fail(how, when=lambda request: "async" in request.query)
    receipts = write(CUSTOMERS, ORDERS, timeout=0.3 if how == "half-sent" else 8)
    assert statuses(receipts) == ["failed", "failed"]
    assert datahub.token not in str(receipts)


def test_builds_that_write_at_once_leave_one_entry_and_lose_nobodys_link(any_version, urn):
    all_have_read = threading.Barrier(3, timeout=5)

    def hold_the_first_writes(request):
        if "async" in request.query and len(writes(any_version)) <= 3:
            all_have_read.wait()

    any_version.before = hold_the_first_writes
    with ThreadPoolExecutor(3) as pool:
        receipts = [each for [each] in pool.map(lambda n: write(CUSTOMERS, label=f"build {n}"), range(3))]
    *others, ours = any_version.links(urn)
    assert others == THEIRS
    assert set(statuses(receipts)) <= {"written", "superseded"}
    assert ours[1] in [receipt.detail for receipt in receipts if receipt.status == "written"]


def test_a_link_that_someone_adds_meanwhile_stays(any_version, urn):
    def add_theirs(request):
        if "async" in request.query and ("https://wiki", "New") not in any_version.links(urn):
            elements = any_version.entities[urn]["institutionalMemory"]["elements"]
            new = {"url": "https://wiki", "description": "New", "createStamp": STAMP}
            any_version.put(urn, "institutionalMemory", {"elements": [*elements, new]})

    any_version.before = add_theirs
    assert statuses(write(CUSTOMERS)) == ["written"]
    assert sorted(any_version.links(urn)) == sorted(
        [*THEIRS, ("https://wiki", "New"), (RUN, "dbt-grounded: pass")]
    )


def test_proposals_replace_our_link_when_they_are_ingested(datahub, files, urn, tmp_path):
    path, ingested = files.write(tmp_path / "catalog.json"), State().load(files)
    for label in ("first", "second"):
        [receipt] = write(CUSTOMERS, label=label, file=path, folder=tmp_path / "target" / "grounded")
        assert receipt.status == "proposed"
        [proposal] = json.loads((tmp_path / receipt.detail).read_text())
        ingested.patch(
            [{"urn": urn, "institutionalMemory": {"value": json.loads(proposal["aspect"]["value"])}}]
        )
        assert ingested.links(urn) == [*THEIRS, (RUN, f"dbt-grounded: {label}")]
    assert not datahub.requests


def test_a_folder_that_cannot_be_written_is_a_receipt(datahub, files, urn, tmp_path):
    path = files.write(tmp_path / "catalog.json")
    assert statuses(write(CUSTOMERS, file=path, folder=path / "grounded")) == ["failed"]


def test_missing_labels_are_added_beside_those_of_others(server, files, urn):
    server.load(files)
    wanted = [
        ColumnLabel(CUSTOMERS, ("email",), PII),
        ColumnLabel(CUSTOMERS, ("id",), Label("tag", "key", tag_urn("key"))),
    ]
    assert statuses(edit_labels(connect(), wanted, None)) == ["written"]
    assert labels(connect().dataset(CUSTOMERS)) == {"id": ["key"], "email": ["PII", "ingested", "theirs"]}
    assert statuses(edit_labels(connect(), wanted, None)) == ["unchanged"]


def test_a_label_is_not_put_on_a_column_or_made_up(datahub, files, urn):
    datahub.load(files)
    wanted = [
        ColumnLabel(CUSTOMERS, ("new",), PII),
        ColumnLabel(CUSTOMERS, ("id",), Label("tag", "from_yaml")),
    ]
    [receipt] = edit_labels(connect(), wanted, None)
    assert receipt.status == "skipped"
    assert "`new`" in receipt.detail
    assert "`from_yaml`" in receipt.detail


def test_label_proposals_apply_on_top_of_the_catalog(files, urn, tmp_path):
    catalog = connect(file=files.write(tmp_path / "catalog.json"))
    assert statuses(edit_labels(catalog, [ColumnLabel(CUSTOMERS, ("email",), PII)], tmp_path)) == ["proposed"]
    assert labels(connect(file=tmp_path).dataset(CUSTOMERS)) == {"email": ["PII", "ingested", "theirs"]}


def test_each_dataset_has_one_assertion_and_a_denial_loses_no_other(datahub, files, urn):
    datahub.load(files).unwritable.add(files.urn("shop.raw.orders"))
    for result in ("FAILURE", "SUCCESS"):
        verdicts = [AssertionResult(each, result, {"score": "1"}, RUN) for each in (CUSTOMERS, ORDERS)]
        assert statuses(report_assertions(connect(), verdicts, None)) == ["written", "failed"]
    [results] = datahub.assertion_results.values()
    assert [each["type"] for each in results.values()] == ["FAILURE", "SUCCESS"]


def test_assertion_proposals(files, urn, tmp_path):
    catalog = connect(file=files.write(tmp_path / "catalog.json"))
    assert statuses(report_assertions(catalog, [AssertionResult(CUSTOMERS, "ERROR")], tmp_path)) == [
        "proposed"
    ]
    [aspects] = read_aspects(tmp_path / "assertions.json").values()
    assert urn.encode() in bytes(aspects["assertionRunEvent"])


def test_can_write_asks_and_changes_nothing(datahub, files, urn):
    datahub.load(files).unwritable.add(urn)
    before = repr(datahub.entities)
    answers = [can_write(connect(), each) for each in (ORDERS, CUSTOMERS, relation("a.b.c"))]
    assert [answer.allowed for answer in answers] == [True, False, False]
    assert "lacks the privilege `Edit Links` or `Edit Entity`" in answers[1].reason
    assert repr(datahub.entities) == before


def test_a_scoped_token_writes_links_and_labels(datahub, files, urn):
    datahub.load(files).scoped_token = True
    datahub.unwritable.add(files.urn("shop.raw.orders"))
    assert [can_write(connect(), each).allowed for each in (CUSTOMERS, ORDERS)] == [True, False]
    for label in ("first", "second"):
        assert statuses(write(CUSTOMERS, ORDERS, label=label)) == ["written", "failed"]
        assert datahub.links(urn) == [*THEIRS, (RUN, f"dbt-grounded: {label}")]
    assert statuses(edit_labels(connect(), [ColumnLabel(CUSTOMERS, ("id",), PII)], None)) == ["written"]
    assert labels(connect().dataset(CUSTOMERS))["id"] == ["PII"]


def test_the_web_front_end_has_no_patch_route(datahub, files, urn):
    datahub.load(files)
    assert statuses(write(CUSTOMERS, server=f"{datahub.url}/api/gms")) == ["written"]
    assert datahub.links(urn) == [*THEIRS, (RUN, "dbt-grounded: pass")]


def test_the_first_result_of_an_assertion_waits_for_the_index(datahub, files, urn):
    datahub.load(files).assertion_lag = 1
    assert statuses(report_assertions(connect(), [AssertionResult(CUSTOMERS, "SUCCESS")], None)) == [
        "written"
    ]
    assert len(datahub.assertion_results) == 1


@pytest.mark.parametrize("place", ["server", "file"])
def test_only_the_labels_that_we_added_are_removed(datahub, files, urn, tmp_path, place):
    datahub.load(files)
    files.write(tmp_path / "0.json")
    source = {"file": tmp_path} if place == "file" else {}
    tags = [Label("tag", name, tag_urn(name)) for name in ("ingested", "theirs", "ours")]
    for step, remove in enumerate((False, True), 1):
        changes = [ColumnLabel(CUSTOMERS, ("email",), each, remove) for each in (*tags, PII)]
        edit_labels(connect(**source), changes, tmp_path / str(step))
        ours = [] if remove else ["PII", "ours"]
        assert labels(connect(**source).dataset(CUSTOMERS)) == {
            "email": sorted(["ingested", "theirs", *ours])
        }
