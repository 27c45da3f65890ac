"""The gate's bundle: a replay needs no project, no server and no clock."""

import shutil
from datetime import date
from pathlib import Path

import pytest

from dbt_grounded.commands.main import run as command
from dbt_grounded.project.project import Project
from dbt_grounded.reports.evidence import bundle, seal
from dbt_grounded.reports.evidence.integrity import inspect
from dbt_grounded.reports.evidence.replay import replay
from tests.manifests import Shop, findings
from tests.standin.fixtures import datahub  # noqa: F401

CUSTOMERS = "{{ source('raw', 'customers') }}"


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "shop", allow=[{"classification": "pii", "models": ["stg"]}])
    shop.source("customers", "id, email #pii")
    shop.model("stg", f"select id, email as contact from {CUSTOMERS}")
    shop.model("leak", "select contact, nope from {{ ref('stg') }}")
    return shop


def sealed(shop, *selected, **options):
    """The report and its run. The project is gone afterwards."""
    verifier = shop.verifier(*selected, **options)
    report = verifier.verify()
    run = bundle.finish(bundle.begin(shop.directory.parent / "evidence", verifier, report))
    shutil.rmtree(shop.directory)
    return report, run


def test_the_commands(shop, tmp_path, capsys):
    folder = str(tmp_path / "evidence")
    assert shop.command("verify", "--format", "json", "--evidence", folder) == 2
    output = capsys.readouterr()
    (run,) = Path(folder).iterdir()
    assert (run / "report.json").read_text() == output.out
    assert inspect(run).run.sha256 in output.err
    assert command(["evidence", "verify", folder]) == command(["evidence", "replay", folder]) == 0
    assert "the same 2 verdicts" in capsys.readouterr().out
    (run / "sql.json").write_text("{}")
    assert command(["evidence", "replay", folder]) == 2
    assert "changed: sql.json" in capsys.readouterr().out


def test_unselected_ancestors_seeds_the_baseline_and_the_day_are_sealed(shop):
    shop.model("old", f"select email from {CUSTOMERS}")
    assert shop.command("baseline") == 0
    shop.model("codes", "id;code\n1;row-data\n", kind="seed", config={"delimiter": ";"})
    shop.model("coded", "select code, cdoe from {{ ref('codes') }}")
    shop.model("waived", "select contact from {{ ref('stg') }}")
    shop.model("new", "select contact as c from {{ ref('stg') }}")
    shop.settings["allow"].append({"classification": "pii", "models": ["waived"], "expires": "2020-01-31"})
    report, run = sealed(shop, "old", "coded", "waived", "new", today=date(2020, 1, 31))
    assert findings(report) == {("coded", "unknown-column", "cdoe"), ("new", "sensitive-output", "c")}
    assert (replay(run).verdicts, replay(run).differences) == (4, ())
    assert (run.path / "seeds/seeds/codes.csv").read_text() == "id;code\n"


def test_every_field_of_a_project_is_sealed_or_is_of_no_consequence():
    unsealed = set(Project.__struct_fields__) - set(bundle.StoredProject.__struct_fields__)
    assert unsealed == {
        "directory",
        "compile",
        "cache_file",
        "column_tests",
        "warehouse",
    }  # The last has its own file.


def test_the_emergency_switch_is_sealed(shop):
    report, run = sealed(shop, warn_only=True)
    assert (report.status, replay(run).differences) == ("warn", ())


@pytest.mark.parametrize("trouble", [None, "denied", 401, 500])
def test_a_server_is_not_needed_again_whatever_it_said(shop, datahub, trouble):  # noqa: F811
    shop.settings |= {"catalog_file": "", "datahub": {"timeout": 0.3}}
    shop.model("copy", f"select '{datahub.token}' as pasted from shop.raw.nowhere")
    datahub.load(shop.catalog)
    if trouble == "denied":
        datahub.unreadable.add("urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.raw.customers,PROD)")
    elif trouble:
        datahub.fail(trouble)
    report, run = sealed(shop)
    assert (("leak", "sensitive-output", "contact") in findings(report)) == (not trouble)
    asked = len(datahub.requests)
    assert replay(run).differences == ()
    assert len(datahub.requests) == asked
    assert not any(datahub.token in file.read_text() for file in run.path.iterdir())


def test_a_replay_judges_the_sql_and_does_not_repeat_the_report(shop, tmp_path, capsys):
    _, run = sealed(shop)
    files = {file.name: file.read_bytes() for file in run.path.iterdir()}
    del files["manifest.json"], files["seal.json"]
    files["sql.json"] = files["sql.json"].replace(b"select contact, nope", b"select id")
    assert command(["evidence", "replay", str(seal.seal(tmp_path, "gate", files).path)]) == 2
    output = capsys.readouterr().out
    assert "leak: was fail, and is now pass" in output
    assert "leak: no longer has error[sensitive-output] `contact` from shop.raw.customers.email" in output


def test_a_run_of_format_1_still_verifies_and_replays(capsys):
    sample = str(Path(__file__).with_name("sample_v1"))
    assert command(["evidence", "verify", sample]) == command(["evidence", "replay", sample]) == 0
    assert "the same 3 verdicts" in capsys.readouterr().out
