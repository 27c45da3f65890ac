import json

import pytest

from dbt_grounded.commands.main import run
from tests.catalog_files import CatalogFile
from tests.standin.fixtures import datahub  # noqa: F401


@pytest.fixture
def loose(shop, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    catalog = shop.catalog.write(folder / "catalog.json")

    def verify(content, *options):
        (folder / "query.sql").write_bytes(content)
        naming = ["--dialect", "duckdb", "--database", "shop", "--schema", "raw"]
        return run(
            [
                "verify",
                str(folder),
                "--project-dir",
                str(folder),
                "--catalog",
                str(catalog),
                *naming,
                *options,
            ]
        )

    return verify


def test_the_json_report(loose, capsys):
    assert loose(b"select id, email as contact from customers", "--format", "json") == 2
    report = json.loads(capsys.readouterr().out)
    [model] = report["models"]
    [finding] = model["findings"]
    assert (report["version"], report["status"]) == (1, "fail")
    assert [model[key] for key in ("name", "status", "score", "columns")] == [
        "query",
        "fail",
        1,
        ["id", "contact"],
    ]
    assert [finding[key] for key in ("rule", "severity", "name", "origins")] == [
        "sensitive-output",
        "error",
        "contact",
        ["shop.raw.customers.email"],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_text_report_is_the_same_for_a_file_from_windows(loose, capsys, encoding):
    assert loose("select id, -- Größe\r\n  teir\r\nfrom customers;\r\n".encode(encoding)) == 2
    assert capsys.readouterr().out == (
        "error[unknown-column] column `teir` is not in `customers`\n"
        "  --> query.sql:2:3\n"
        "  2 |   teir\n"
        "    |   ^^^^\n"
        "  Fix: Did you mean `tier`?\n"
        "\n"
        "`dbt-grounded verify --fix` can correct 1 misspelt name.\n"
        "\n"
        "1 file: 1 failed.\n"
    )


@pytest.mark.parametrize("content", [b"", b"-- nothing\n"])
def test_a_file_with_no_sql_is_not_green(loose, content):
    assert loose(content) == 2


def test_findings_are_grouped_by_origin(shop, capsys):
    shop.model("one", "select email from {{ ref('stg') }}")
    shop.model("two", "select email as a, email as b from {{ ref('stg') }}")
    assert shop.command("verify") == 2
    assert (
        "shop.raw.customers.email reaches 3 columns in 2 models, all through stg.email"
        in capsys.readouterr().out
    )


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        (["--manifest", "absent.json"], "no manifest at absent.json"),
        (["--manifest", __file__], "is not a dbt manifest"),
        (["--catalog", "absent.json"], "absent.json"),
        (["--select", "stgg"], "Did you mean `stg`?"),
        (["--format", "pdf"], "'pdf' is not one of"),
        (["--dialect", "snowflak"], "snowflake"),
        ([__file__], "need --dialect"),
    ],
)
def test_what_cannot_run_exits_with_1_and_says_why(shop, capsys, arguments, error):
    assert shop.command("verify", *arguments) == 1
    printed = capsys.readouterr()
    assert error in printed.err
    assert not printed.out


def test_a_run_that_checked_nothing_is_not_green(shop):
    shop.nodes.clear()
    assert shop.command("verify") == 1


def test_a_refused_dataset_fails_its_descendants_only(shop, datahub):  # noqa: F811
    shop.settings |= {"catalog_file": "", "rules": {"unverifiable": "off"}}
    shop.source("orders", "id")
    shop.model("mart", "select id from {{ ref('stg') }}")
    shop.model("apart", "select id from {{ source('raw', 'orders') }}")
    datahub.load(shop.catalog)
    datahub.unreadable.add(shop.catalog.urn("shop.raw.customers"))
    statuses = {model.name: model.status for model in shop.verify().models}
    assert statuses == {"stg": "unverified", "mart": "unverified", "apart": "pass"}


def test_hard_coded_tables_are_fetched_together(shop, datahub):  # noqa: F811
    shop.settings["catalog_file"] = ""
    for number in range(60):
        shop.catalog.table(f"shop.raw.t{number}", "id")
        shop.model(f"m{number}", f"select id from raw.t{number}")
    datahub.load(shop.catalog)
    assert shop.verify().status == "pass"
    assert len(datahub.requests) < 30


def test_a_short_name_points_to_the_options_that_complete_it(shop, capsys):
    (file := shop.directory / "short.sql").write_text("select id from raw.customers")
    assert shop.command("verify", str(file), "--dialect", "duckdb") == 2
    assert "`shop.raw.customers`? Write its whole name, or pass --database" in capsys.readouterr().out


def test_a_manifest_named_from_elsewhere_keeps_its_projects_policy(
    shop, tmp_path_factory, monkeypatch, capsys
):
    shop.model("mart", "select email from {{ ref('stg') }}")
    manifest = shop.write() / "target" / "manifest.json"
    monkeypatch.chdir(tmp_path_factory.mktemp("elsewhere"))
    assert run(["verify", "--manifest", str(manifest), "--format", "json"]) == 2
    models = json.loads(capsys.readouterr().out)["models"]
    assert {model["name"]: model["status"] for model in models if model["status"] == "fail"} == {
        "mart": "fail"
    }


@pytest.mark.parametrize(
    ("dialect", "platform"), [("spark", "hive"), ("spark", "spark"), ("tsql", "mssql"), ("tsql", "tsql")]
)
def test_the_platform_is_datahubs_name_for_the_dialect_or_the_dialects_own(
    dialect, platform, tmp_path, capsys
):
    catalog = CatalogFile(platform=platform)
    catalog.table("shop.raw.customers", "id, email #pii")
    (query := tmp_path / "query.sql").write_text("select email from shop.raw.customers", "utf-8")
    options = ["--dialect", dialect, "--catalog", str(catalog.write(tmp_path / "catalog.json"))]
    assert run(["verify", str(query), "--project-dir", str(tmp_path), *options]) == 2
    assert "sensitive-output" in capsys.readouterr().out
