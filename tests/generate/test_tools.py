"""DataHub's tools: from the real mcp-server-datahub against the stand-in, and from a file."""

import json
import re

import pytest

from dbt_grounded.agents.generate.tools.datahub import READ_TOOLS, open_datahub_tools
from dbt_grounded.agents.generate.tools.toolbox import Toolbox
from dbt_grounded.catalog.catalog import open_catalog
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.errors import CatalogError
from tests.catalog_files import CatalogFile
from tests.generate.scripted import sql
from tests.standin.fixtures import datahub  # noqa: F401
from tests.standin.server import StandIn

CATALOG = CatalogFile()
CATALOG.term("PII")
ITEMS = CATALOG.table(
    "shop.raw.order_items",
    "id, return_date, buyer",
    edited="buyer @PII",
    description="Lines",
    deprecated="Use items",
)
STAGED = CATALOG.table("shop.main.staged", "id", upstreams=["shop.raw.order_items"])
MARTS = [CATALOG.table(f"shop.main.mart_{n}", "id", upstreams=["shop.main.staged"]) for n in range(35)]
POLICY = CATALOG.add(
    "urn:li:document:policy", documentInfo={"title": "Returns", "contents": {"text": "Refunds are in SAP."}}
)
CATALOG.add(
    "urn:li:query:daily",
    queryProperties={"statement": {"value": "select max(return_date)", "language": "SQL"}},
    querySubjects={"subjects": [{"entity": ITEMS}]},
)
ASKED = {
    "get_entities": ({"urns": [ITEMS]}, "return_date"),
    "list_schema_fields": ({"urn": ITEMS}, "PII"),
    "get_lineage": ({"urn": STAGED}, ITEMS),
    "get_lineage_paths_between": ({"source_urn": ITEMS, "target_urn": MARTS[0]}, STAGED),
    "get_dataset_queries": ({"urn": ITEMS}, "max(return_date)"),
    "search_documents": ({"query": "refunds"}, POLICY),
    "grep_documents": ({"urns": [POLICY], "pattern": "Refunds"}, "in SAP"),
}


@pytest.fixture(scope="module", params=["server", "file"])
def source(request, tmp_path_factory):
    with StandIn() as standin, pytest.MonkeyPatch.context() as patch:
        standin.load(CATALOG)
        patch.setenv("DATAHUB_GMS_TOKEN", standin.token)
        patch.setenv("no_proxy", "127.0.0.1")
        file = CATALOG.write(tmp_path_factory.mktemp("tools") / "c.json") if request.param == "file" else None
        with open_datahub_tools(
            open_catalog(CatalogSource(platform="duckdb", file=file, server=standin.url))
        ) as opened:
            yield opened


@pytest.fixture
def toolbox(source):
    return Toolbox([source], 20, [], lambda call: None)


def test_each_read_tool_answers_and_no_other_is_offered(toolbox):
    assert {tool.name for tool in toolbox.tools} == set(ASKED) == set(READ_TOOLS)
    for name, (arguments, expected) in ASKED.items():
        call = toolbox.call(name, arguments)
        assert not call.failed, call
        assert expected in call.reply, call
    assert toolbox.call("get_aspect_history", {"urns": [ITEMS], "aspect_names": ["status"]}).failed


def test_an_unknown_table_and_wrong_arguments_are_failed_calls(toolbox):
    assert toolbox.call("get_entities", {"urns": [CATALOG.urn("shop.raw.refunds")]}).failed
    assert toolbox.call("list_schema_fields", {"table": 1}).failed


def test_lineage_has_a_second_page(toolbox):
    reply = toolbox.call("get_lineage", {"urn": STAGED, "upstream": False, "offset": 30}).reply
    assert len(json.loads(reply)["downstreams"]["searchResults"]) == 5


def test_a_server_that_cannot_start_names_the_cause(datahub, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PYTHONIOENCODING", "no-such-encoding")
    catalog = open_catalog(CatalogSource(platform="duckdb"))
    with pytest.raises(CatalogError, match="mcp-server-datahub did not start"), open_datahub_tools(catalog):
        pass


def test_a_run_against_a_server_writes_back_and_seals_the_receipt(shop, datahub, generate, sealed):  # noqa: F811
    made = shop.catalog.table("shop.main.made", "id")
    del shop.settings["catalog_file"]
    datahub.load(shop.catalog)
    status, shown = generate(sql("select id from raw.orders"))
    assert status == 0, shown
    assert [receipt["status"] for receipt in sealed("delivery.json")["receipts"]] == ["written"]
    assert f"evidence {sealed('manifest.json')['id']}" in str(datahub.links(made))
    assert sealed("grounded/candidate-1.json")["provenance"] == {
        "seen": ["raw.orders", "raw.orders.id"],
        "unseen": [],
        "unseen_tables": [],
    }


def test_check_shakes_hands_and_gives_the_seconds(shop, datahub, capsys):  # noqa: F811
    del shop.settings["catalog_file"]
    datahub.load(shop.catalog)
    shop.command("check")
    assert re.search(r"ok +mcp +\d+\.\d\d s .* 5 of its 7 read tools", capsys.readouterr().out)
