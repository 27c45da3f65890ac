"""`dbt-grounded impact`: what a change does, and the decision on it."""

import json
import shutil

import pytest
from msgspec.structs import replace

from dbt_grounded.impact.assess import assess_model
from dbt_grounded.loading import ProjectOptions, open_project
from dbt_grounded.project.model import Compiled
from tests.dbt_project import DbtProject, raw_catalog
from tests.manifests import Shop
from tests.standin.fixtures import datahub  # noqa: F401

STG = "select {} from {{{{ source('raw', 'customers') }}}}"
MART = "select {} from {{{{ ref('stg') }}}}"


class Branch(Shop):
    """`release` makes the project as it stands production, and `impact` compares with that."""

    def release(self):
        shutil.copytree(self.write() / "target", self.directory / "state", dirs_exist_ok=True)

    def impact(self):
        output = self.directory / "impact.json"
        status = self.command(
            "impact", f"--state={self.directory / 'state'}", "--format=json", f"--output={output}"
        )
        answer = json.loads(output.read_text("utf-8"))
        assert status == (2 if answer["decision"] == "BLOCK_AUTO_MERGE" else 0)
        return answer


@pytest.fixture
def shop(tmp_path):
    shop = Branch(tmp_path, allow=[{"classification": "pii", "models": ["stg"]}])
    shop.source("customers", "id, name, country, email #pii, phone #pii")
    shop.model("stg", STG.format("id, name, country, email"))
    shop.model("mart", MART.format("id, name"))
    shop.catalog.table("shop.main.stg", "id, name, country, email #pii")
    shop.catalog.table("shop.main.mart", "id, name", upstreams=["shop.main.stg"], owners=["core"])
    shop.release()
    return shop


def said(answer):
    return [answer["decision"], *(reason["text"] for reason in answer["reasons"])]


def test_the_same_project_in_another_schema_is_no_change(shop):
    for node in shop.nodes.values():
        node["schema"] = "pr_42"
    assert said(shop.impact()) == ["AUTO_PR", "No model differs from production."]


def test_new_columns_and_models_merge(shop):
    shop.model("mart", MART.format("id, name, country"))
    shop.model("fresh", MART.format("id"))
    shop.catalog.dashboard("Sales", ["shop.main.mart"], owners=["finance"])
    answer = shop.impact()
    assert answer["decision"] == "AUTO_PR"
    assert [(c["name"], c["kind"], c["added"]) for c in answer["changes"]] == [
        ("mart", "modified", ["country"]),
        ("fresh", "added", ["id"]),
    ]
    assert (answer["assets"][0]["name"], answer["assets"][0]["owners"]) == ("Sales", ["finance"])


def test_a_removed_column_breaks_its_reader(shop, capsys):
    shop.model("stg", STG.format("id, country, email"))
    answer = shop.impact()
    assert said(answer) == ["BLOCK_AUTO_MERGE", "Models break: mart.", "Columns are removed: stg.name."]
    assert "`name`" in answer["broken"][0]["causes"][0]
    assert shop.command("impact", "--state", str(shop.directory / "state/manifest.json")) == 2
    text = capsys.readouterr().out
    assert "stg: modified\n    columns removed: name" in text
    assert "error[unknown-column]" in text
    assert "dataset shop.main.mart (duckdb); owned by core" in text


def test_a_star_passes_a_removal_on_to_a_critical_dashboard(shop):
    shop.model("mart", MART.format("* exclude (email)"))
    shop.release()
    shop.model("stg", STG.format("id, name, email"))
    shop.catalog.dashboard("Board", ["shop.main.mart"], tags=["Tier1"])
    answer = shop.impact()
    assert answer["decision"] == "BLOCK_AUTO_MERGE"
    assert (answer["assets"][0]["name"], answer["assets"][0]["loses"]) == ("Board", ["mart.country"])


def test_what_lies_behind_an_unharmed_model_loses_nothing(shop):
    shop.model("stg", STG.format("id, name, email"))
    shop.catalog.dashboard("Board", ["shop.main.mart"], tags=["Tier1"])
    assert said(shop.impact()) == [
        "REVIEW_REQUIRED",
        "Columns are removed: stg.country.",
        "The change reaches critical assets: Board.",
    ]
    assert shop.command("impact", "--state", str(shop.directory / "state"), "--strict") == 2


@pytest.mark.parametrize(("read", "decision"), [("name", "BLOCK_AUTO_MERGE"), ("id", "REVIEW_REQUIRED")])
def test_column_lineage_shows_who_reads_a_removed_column(shop, read, decision):
    shop.catalog.table("crm.leads.all", "x", lineage={"x": [f"shop.main.mart.{read}"]})
    shop.model("mart", MART.format("id"))
    assert shop.impact()["decision"] == decision


@pytest.mark.parametrize("how", ["deleted", "renamed", "ephemeral"])
def test_a_table_that_is_no_longer_built_blocks_when_it_is_read(shop, how):
    if how == "deleted":
        del shop.nodes["model.shop.mart"]
    else:
        config = {"alias": "other"} if how == "renamed" else {"materialized": "ephemeral"}
        shop.model("mart", MART.format("id, name"), config=config, unrendered_config=config)
    assert said(shop.impact()) == ["REVIEW_REQUIRED", "Tables are no longer built: mart."]
    shop.catalog.dashboard("Sales", ["shop.main.mart"])
    assert said(shop.impact())[:2] == ["BLOCK_AUTO_MERGE", "What goes away is read by: Sales."]


def test_a_schema_that_is_computed_from_the_target_has_not_moved(shop):
    sql = "-- {{ config(schema=target.name) }}\n" + MART.format("id, name")
    shop.model("mart", sql, unrendered_config={"schema": "prod"})
    shop.release()
    shop.model("mart", sql, unrendered_config={"schema": "ci"})
    assert shop.impact()["changes"] == []


def test_criticality_is_set_in_policy_and_found_without_datahubs_own_edges(shop):
    shop.model("top", "select id from {{ ref('mart') }}")
    shop.catalog.table("shop.main.top", "id")
    shop.catalog.dashboard("Board", ["shop.main.top"], properties={"tier": "gold"})
    shop.release()
    shop.model("stg", STG.format("id, name, country, email") + " where id > 0")
    assert shop.impact()["decision"] == "AUTO_PR"
    shop.settings["impact"] = {"critical": {"properties": {"tier": ["gold"]}}}
    assert said(shop.impact()) == ["REVIEW_REQUIRED", "The change reaches critical assets: Board."]


def test_only_findings_that_production_lacks_are_new(shop):
    shop.model("stg", STG.format("id, name, email, phone"))
    shop.model("old", MART.format("email as contact"))
    shop.release()
    shop.model("mart", MART.format("id, name, 1 as one"))
    answer = shop.impact()
    assert (answer["decision"], answer["new_findings"]) == ("AUTO_PR", [])
    shop.model("old", MART.format("email || phone as contact"))
    answer = shop.impact()
    assert answer["decision"] == "BLOCK_AUTO_MERGE"
    assert answer["new_findings"][0]["findings"][0]["origins"] == ["shop.raw.customers.phone"]


def test_a_change_cannot_waive_its_own_leak_and_merge(shop):
    shop.model("mart", MART.format("id, name, email"))
    shop.settings["allow"].append({"classification": "pii", "models": ["mart"]})
    assert said(shop.impact()) == [
        "REVIEW_REQUIRED",
        "Columns become sensitive: mart.email.",
        "New findings are waived: mart (sensitive-output, by allow[1]).",
    ]


def test_taking_a_label_out_of_yaml_needs_review(shop):
    shop.nodes["model.shop.stg"]["columns"] = {"country": {"name": "country", "tags": ["pii"]}}
    shop.release()
    del shop.nodes["model.shop.stg"]["columns"]
    assert said(shop.impact()) == ["REVIEW_REQUIRED", "Labels are taken off: stg.country."]


def test_a_seed_that_loses_a_column_is_compared_with_datahub(shop):
    shop.model("codes", "code,meaning\n", kind="seed", raw_code="", checksum="a")
    shop.catalog.table("shop.main.codes", "code, meaning")
    shop.release()
    shop.model("codes", "code\n", kind="seed", raw_code="", checksum="b")
    assert said(shop.impact()) == ["REVIEW_REQUIRED", "Columns are removed: codes.meaning."]


def test_production_that_was_only_parsed_is_incomplete_for_edited_models(shop):
    for node in shop.nodes.values():
        node["compiled_code"] = None
    shop.release()
    for node in shop.nodes.values():
        del node["compiled_code"]
        node["schema"] = "pr_42"
    assert shop.impact()["decision"] == "AUTO_PR"
    shop.model("mart", MART.format("id, name, country"), schema="pr_42")
    answer = shop.impact()
    assert (answer["decision"], answer["complete"]) == ("REVIEW_REQUIRED", False)
    assert "no compiled SQL for mart" in answer["gaps"][0]


def test_a_model_that_datahub_lacks_is_incomplete(shop):
    shop.model("top", "select id from {{ ref('mart') }}")
    shop.release()
    shop.model("top", "select id from {{ ref('mart') }} where id > 0")
    assert "no dataset for `top`" in said(shop.impact())[1]


def test_a_server_is_paged_through_and_a_failure_is_never_auto(shop, datahub, monkeypatch):  # noqa: F811
    monkeypatch.setattr("dbt_grounded.catalog.server.index._PAGE", 4)
    del shop.settings["catalog_file"]
    urns = [shop.catalog.dashboard(f"d{number}", ["shop.main.mart"]) for number in range(10)]
    shop.model("mart", MART.format("id, name, country"))
    datahub.load(shop.catalog)
    answer = shop.impact()
    assert (answer["decision"], len(answer["assets"])) == ("AUTO_PR", 11)
    datahub.unreadable.add(urns[-1])
    assert said(shop.impact())[0] == "REVIEW_REQUIRED"
    datahub.fail(401)
    assert said(shop.impact())[0] == "BLOCK_AUTO_MERGE"


@pytest.mark.parametrize(("state", "message"), [("nowhere", "no manifest at"), ("target", "own manifest")])
def test_a_wrong_state_is_refused(shop, state, message, capsys):
    assert shop.command("impact", "--state", str(shop.directory / state)) == 1
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(("column", "decision"), [("id", "AUTO_PR"), ("email", "BLOCK_AUTO_MERGE")])
def test_one_model_is_assessed_without_a_state(shop, column, decision):
    project, catalog, settings = open_project(ProjectOptions(project_dir=shop.write()))
    mart = project.nodes["model.shop.mart"]
    node = replace(mart, id="model.shop.new", name="new", relation=mart.relation._replace(name="new"))
    compiled = Compiled((f"select {column} from shop.main.stg",))
    assert assess_model(project, catalog, settings, node, compiled).decision == decision


def test_an_edited_macro_is_seen_in_real_manifests_of_two_targets(tmp_path, capsys):
    from dbt_grounded.commands.main import run

    catalog = raw_catalog()
    catalog.table("shop.main.stg", "id", tags=["critical"])
    macros = "{% macro outer() %}{{ inner() }}{% endmacro %}{% macro inner() %}id > N{% endmacro %}"
    files = {
        "macros/m.sql": macros.replace("N", "0"),
        "models/stg.sql": STG.format("id") + " where {{ outer() }}",
        "models/clock.sql": "select '{{ run_started_at }}' as moment",
    }
    project = DbtProject(tmp_path, files, catalog=catalog)
    assert project.dbt("compile", "--target-path", "state").success
    project.write({"macros/m.sql": macros.replace("N", "1")})
    assert project.dbt("compile", "--target", "dev").success
    assert run(["impact", "--project-dir", str(tmp_path), "--state", str(tmp_path / "state")]) == 0
    text = capsys.readouterr().out
    assert text.startswith("Changes\n  stg: modified\n\n")
    assert text.endswith("REVIEW_REQUIRED\n  The change reaches critical assets: shop.main.stg.\n")


def test_a_models_dbt_sibling_is_the_same_asset_and_lends_its_labels(shop):
    shop.catalog.twin("shop.main.stg")
    shop.catalog.twin("shop.main.mart", upstreams=["shop.main.stg"], tags=["dbt:tier1"], owners=["dbt"])
    shop.model("stg", STG.format("id, name, email"))
    answer = shop.impact()
    assert answer["decision"] == "REVIEW_REQUIRED"
    assert [(a["model"], a["platform"], a["critical"], a["owners"]) for a in answer["assets"]] == [
        ("stg", "duckdb", [], []),
        ("mart", "duckdb", ["dbt:tier1"], ["core", "dbt"]),
    ]


def test_a_source_that_varies_by_target_is_productions_unless_it_is_edited(shop):
    source = shop.sources["source.shop.raw.customers"]
    source["schema"] = "raw_ci"
    assert said(shop.impact()) == ["AUTO_PR", "No model differs from production."]
    source["unrendered_schema"] = "raw_ci"
    assert said(shop.impact())[:2] == ["BLOCK_AUTO_MERGE", "Models break: stg."]


def test_a_star_over_an_unknown_table_is_a_gap_and_no_removal(shop):
    shop.settings["rules"] = {"unknown-table": "off"}
    shop.model("mart", "select * from shop.raw.unheard_of")
    answer = shop.impact()
    assert (answer["decision"], answer["changes"][0]["removed"]) == ("REVIEW_REQUIRED", [])
    assert answer["gaps"] == ["The columns of mart cannot be worked out."]


def test_what_lies_outside_the_project_comes_first_and_by_the_name_that_people_know(shop, capsys):
    for number in range(20):
        shop.model(f"copy_{number}", MART.format("id"))
        shop.catalog.table(f"shop.main.copy_{number}", "id", upstreams=["shop.main.stg"])
    extract = shop.catalog.table("37fcfb15-34ae", platform="tableau", upstreams=["shop.main.stg"])
    shop.catalog.add(extract, datasetProperties={"name": "Weekly orders"})
    shop.release()
    shop.model("stg", STG.format("id, name, country, email, 1 as one"))
    assert shop.command("impact", f"--state={shop.directory / 'state'}") == 0
    text = capsys.readouterr().out
    assert "Reached in DataHub\n  dataset Weekly orders (tableau)\n" in text
    assert "and 7 more of the project's own" in text
