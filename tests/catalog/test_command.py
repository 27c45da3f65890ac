"""`dbt-grounded catalog`."""

import json

import pytest

from dbt_grounded.commands.main import run
from tests.catalog.helpers import CUSTOMERS, connect, labels, relation
from tests.catalog_files import column


@pytest.fixture
def project(tmp_path, datahub, files):
    """A compiled project whose one model names a table outright, pinned to a snapshot."""
    files.table(
        "shop.raw.customers", ["id", "email #pii", column("returned", description="Sent\x1b[2J\nback")]
    )
    files.table("shop.raw.orders", "id")
    files.table("shop.raw.unrelated", "id")
    datahub.load(files)
    (tmp_path / "dbt_project.yml").write_text("name: shop\nvars: {grounded: {catalog_file: pinned.json}}\n")
    place = {"package_name": "shop", "database": "shop", "schema": "raw"}
    source = place | {
        "unique_id": "source.shop.raw.customers",
        "resource_type": "source",
        "name": "customers",
    }
    model = place | {"unique_id": "model.shop.ids", "resource_type": "model", "name": "ids", "alias": "ids"}
    manifest = {
        "metadata": {
            "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
            "adapter_type": "duckdb",
            "project_name": "shop",
        },
        "nodes": {model["unique_id"]: model | {"compiled_code": "select id from shop.raw.orders"}},
        "sources": {source["unique_id"]: source | {"identifier": "customers"}},
    }
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    return ["catalog", "--project-dir", str(tmp_path), "--manifest", str(tmp_path / "manifest.json")]


def test_search_needs_no_project(project, tmp_path, capsys):
    (tmp_path / "dbt_project.yml").unlink()
    assert run([*project[:3], "--search", "back"]) == 0
    assert capsys.readouterr().out.splitlines() == [
        "shop.raw.customers.returned  (duckdb)  Sent [2J back",
        "1 match for `back` in 3 datasets and 5 columns.",
    ]
    assert run([*project[:3], "--search", "refund"]) == 0
    assert (
        "Nothing matches `refund` in 3 datasets and 5 columns.\nClosest names: returned"
        in capsys.readouterr().out
    )


def test_a_snapshot_holds_what_the_project_needs_and_is_renewed_from_the_server(project, tmp_path):
    pinned = tmp_path / "pinned.json"
    pinned.write_text("[]")
    assert run([*project, "--snapshot", str(pinned)]) == 0
    catalog = connect(file=pinned)
    assert labels(catalog.dataset(CUSTOMERS)) == {"email": ["pii"]}
    assert catalog.dataset(relation("shop.raw.orders"))
    assert catalog.dataset(relation("shop.raw.unrelated")) is None


def test_with_no_server_a_snapshot_is_cut_from_the_catalog_file(project, tmp_path, files, monkeypatch):
    monkeypatch.delenv("DATAHUB_GMS_URL")
    files.write(tmp_path / "pinned.json")
    assert run([*project, "--snapshot", str(tmp_path / "small.json")]) == 0
    assert labels(connect(file=tmp_path / "small.json").dataset(CUSTOMERS)) == {"email": ["pii"]}


@pytest.mark.parametrize("denied", ["customers", "orders"])
def test_a_snapshot_with_a_hole_is_not_saved(project, tmp_path, datahub, files, capsys, denied):
    datahub.unreadable.add(files.urn(f"shop.raw.{denied}"))
    assert run([*project, "--snapshot", str(tmp_path / "pinned.json")]) == 1
    assert "403" in capsys.readouterr().err
    assert not (tmp_path / "pinned.json").exists()


@pytest.mark.parametrize("arguments", [[], ["--search", " "], ["--search", "a", "--snapshot", "b"]])
def test_wrong_usage(arguments, capsys):
    assert run(["catalog", *arguments]) == 1
    assert "Give either" in capsys.readouterr().err
