"""`dbt-grounded check`, on set-ups that are right and wrong."""

import json
import re

import pytest
import yaml
from datahub.metadata.schema_classes import MetadataChangeProposalClass

from dbt_grounded.commands.main import run
from dbt_grounded.errors import GroundedError
from tests.catalog.helpers import CUSTOMERS, connect, labels
from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject
from tests.manifests import Shop
from tests.standin.fixtures import datahub  # noqa: F401


def stocked(shop, database="shop", **naming):
    shop.catalog = CatalogFile(**naming)
    for table in ("raw.customers", "raw.orders", "main.stg"):
        shop.catalog.table(f"{database}.{table}", "id, email #pii")
    return shop


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path)
    shop.source("customers")
    shop.source("orders")
    shop.model("stg", "select id from {{ source('raw', 'customers') }}")
    return stocked(shop)


@pytest.fixture
def server(shop, datahub):  # noqa: F811
    del shop.settings["catalog_file"]
    datahub.load(shop.catalog)
    return datahub


def check(directory, capsys, *options):
    """Each probe's status, and the whole text."""
    status = run(["check", "--project-dir", str(directory), *options])
    text = capsys.readouterr().out
    statuses = {name: mark for mark, name in re.findall(r"(?m)^(\w+) +(\w+) +\d+\.\d\d s ", text)}
    assert status == (2 if "fail" in statuses.values() else 0)
    return statuses, text


def failed(statuses):
    return [name for name, status in statuses.items() if status == "fail"]


def test_a_sound_set_up_passes_and_nothing_is_written(shop, server, capsys):
    before = repr(server.entities)
    statuses, text = check(shop.write(), capsys)
    assert {statuses[name] for name in ("dbt", "settings", "server", "token", "sources", "writing")} == {"ok"}
    assert "2 of 2 resolve" in text
    assert server.token not in text
    assert repr(server.entities) == before


@pytest.mark.parametrize(("fault", "probe"), [(401, "token"), ("down", "server"), ("html", "server")])
def test_a_fault_of_the_server_is_blamed_once(shop, server, capsys, fault, probe):
    shop.settings["datahub"] = {"timeout": 0.3 if fault == "down" else 8}
    server.fail(fault)
    statuses, _ = check(shop.write(), capsys)
    assert (failed(statuses), statuses["sources"]) == ([probe], "skip")


def test_an_extra_that_is_out_of_order_fails_no_set_up(shop, capsys, monkeypatch):
    def refuse(setup):
        raise GroundedError("It did not start.")

    monkeypatch.setattr("dbt_grounded.commands.check.mcp_probe.handshake", refuse)
    statuses, _ = check(shop.write(), capsys)
    assert (failed(statuses), statuses["mcp"]) == ([], "warn")


def test_a_token_that_cannot_write_is_a_warning(shop, server, capsys):
    server.unwritable.add(shop.catalog.urn("shop.main.stg"))
    statuses, text = check(shop.write(), capsys)
    assert statuses["writing"] == "warn"
    assert "lacks the privilege" in text


@pytest.mark.parametrize("store", ["file", "server"])
@pytest.mark.parametrize(
    ("naming", "fix"),
    [
        ({"instance": "eu"}, {"platform_instance": "eu"}),
        ({"env": "DEV", "platform": "postgres"}, {"env": "DEV", "platform": "postgres"}),
        ({"database": "live"}, {"databases": {"shop": "live"}}),
    ],
)
def test_the_proposed_setting_mends_it(shop, capsys, request, naming, fix, store):
    stocked(shop, **naming)
    if store == "server":
        request.getfixturevalue("server")
    statuses, text = check(shop.write(), capsys)
    assert failed(statuses) == ["sources"]
    assert "tried urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.raw.orders,PROD)" in text
    assert f"near  {next(iter(shop.catalog.entities))}" in text
    proposed = yaml.safe_load(re.search(r"Fix: set `(.*?)`", text)[1])
    assert proposed == {"datahub": fix}
    shop.settings |= proposed
    assert check(shop.write(), capsys)[0]["sources"] == "ok"


def test_a_setting_that_would_lose_other_tables_is_not_proposed(shop, capsys):
    shop.source("refunds")
    shop.catalog.env = "DEV"
    shop.catalog.table("shop.raw.refunds", "id")
    statuses, text = check(shop.write(), capsys)
    assert statuses["sources"] == "warn"
    assert "shop.raw.refunds,DEV" in text
    assert "Fix" not in text


def test_every_wrong_setting_is_listed_and_the_rest_is_still_probed(shop, capsys):
    stocked(shop, instance="eu")
    shop.settings |= {"alow": [], "datahub": {"evn": "DEV", "platform_instance": "eu"}}
    statuses, text = check(shop.write(), capsys)
    assert (failed(statuses), statuses["sources"]) == (["settings"], "ok")
    assert "Did you mean `allow`" in text
    assert "unknown key `evn`" in text


@pytest.mark.parametrize(
    ("settings", "probe", "message"),
    [
        ({"classifications": {"phi": {"tags": ["phi"]}}}, "labels", "`phi` matches no tag"),
        ({"catalog_file": "gone.json"}, "catalog", "gone.json"),
        ({"dialect": "snowflak"}, "project", "Unknown SQL dialect"),
    ],
)
def test_settings_that_do_not_fit_fail_their_probe(shop, capsys, settings, probe, message):
    shop.settings |= settings
    statuses, text = check(shop.write(), capsys)
    assert failed(statuses) == [probe]
    assert message in text


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "no dbt_project.yml"), ("a: [", "not valid YAML"), ("name: shop", "The gate is off")],
)
def test_the_server_is_probed_whatever_the_project_file_holds(shop, server, capsys, content, message):
    file = shop.write() / "dbt_project.yml"
    file.write_text(content) if content else file.unlink()
    statuses, text = check(shop.directory, capsys)
    assert (failed(statuses), statuses["token"]) == (["settings"], "ok")
    assert message in text


def test_a_gate_that_stops_nothing_is_not_ok(shop, capsys, monkeypatch):
    shop.settings["classifications"] = {"pii": {"severity": "off"}}
    monkeypatch.setenv("DBT_GROUNDED", "warn")
    statuses, _ = check(shop.write(), capsys)
    assert (statuses["settings"], statuses["labels"]) == ("warn", "warn")


def test_a_dbt_that_has_moved_a_hook_fails(shop, capsys, monkeypatch):
    monkeypatch.delattr("dbt.task.run.RunTask.safe_run_hooks")
    statuses, text = check(shop.write(), capsys)
    assert failed(statuses) == ["dbt"]
    assert "safe_run_hooks" in text


def test_a_project_that_was_never_compiled_is_parsed_and_left_as_it_is(tmp_path, capsys):
    DbtProject(tmp_path, {"models/a.sql": "select 1 as id"}, grounded={"alow": []})
    before = set(tmp_path.rglob("*"))
    statuses, text = check(tmp_path, capsys)
    assert (failed(statuses), statuses["sources"], statuses["models"]) == (["settings"], "ok", "warn")
    assert "1 model and 2 sources in duckdb SQL, from `dbt parse`" in text
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize(
    ("customers", "table_tags", "orders", "status", "message"),
    [
        ("id, email #pii", ["pii"], "id #gold", "ok", "match no classification: tag gold"),
        ("id, email", ["pii"], "id", "warn", "Only tables are labelled pii"),
        ("id, email", [], "id", "warn", "No column of this project's tables is labelled pii"),
        ("id, email", ["pii"], "id, phone #pii", "warn", "none of their columns is: shop.raw.customers"),
    ],
)
def test_labels_are_ok_only_on_columns(shop, capsys, customers, table_tags, orders, status, message):
    shop.catalog = CatalogFile()
    shop.catalog.tag("pii")
    shop.catalog.table("shop.raw.customers", customers, tags=table_tags)
    shop.catalog.table("shop.raw.orders", orders)
    statuses, text = check(shop.write(), capsys)
    assert statuses["labels"] == status
    assert message in text


def test_proposals_label_what_looks_personal_with_the_catalogs_own_label(shop, capsys):
    shop.catalog.term("4f2a", "PII")
    shop.catalog.table("shop.raw.customers", "id, email @4f2a, Phone, name, email_sent_count, ssn @4f2a")
    shop.catalog.table("shop.main.stg", "id")
    directory = shop.write()
    folder = directory / "reviewed"
    statuses, text = check(directory, capsys, "--propose", str(folder / "proposals.json"))
    assert statuses["coverage"] == "warn"
    assert "Of 8 source columns, 5 look personal by name, and 3 of those are labelled." in text
    proposals = json.loads((folder / "proposals.json").read_text())
    assert [MetadataChangeProposalClass.from_obj(each).validate() for each in proposals] == [True]
    shop.catalog.write(folder / "0.json")
    after = labels(connect(file=folder).dataset(CUSTOMERS))
    assert after == {name: ["PII"] for name in ("email", "phone", "name", "ssn")}
