"""`dbt-grounded lock`, on manifests made by hand."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from dbt_grounded.commands.lock.file import read_lock, write_lock
from tests.manifests import Shop

CUSTOMERS = "{{ source('raw', 'customers') }}"
SAMPLE = Path(__file__).with_name("lock_v1.sql")


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path, allow=[{"classification": "pii", "models": ["a"], "expires": "2999-01-01"}])
    shop.source("customers", "id, name, email #pii")
    shop.model("a", f"select id, email from {CUSTOMERS}")
    shop.model("b", f"select id, name from {CUSTOMERS} -- helper")
    shop.model("c", "select id from {{ ref('a') }}")
    shop.macro("helper", "{% macro helper() %}{{ var('x') }}{% endmacro %}")
    return shop


def lock(shop, *arguments):
    return shop.command("lock", "--manifest", str(shop.directory / "target/manifest.json"), *arguments)


def file(shop):
    return shop.directory / "macros/grounded_lock.sql"


def test_a_stored_lock_of_the_first_format_is_still_current(shop):
    """Jinja computes the same digests, so none of them can change without a new format."""
    file(shop).parent.mkdir()
    file(shop).write_bytes(b"\xef\xbb\xbf" + SAMPLE.read_bytes().replace(b"\n", b"\r\n"))
    assert lock(shop, "--check") == 0


def test_check_notices_a_new_label_and_writes_nothing(shop, capsys):
    assert lock(shop, "--check") == 2
    assert not file(shop).exists()
    assert lock(shop) == 0
    before = file(shop).read_bytes()
    shop.catalog = type(shop.catalog)()
    shop.source("customers", "id, name #pii, email #pii")
    assert lock(shop, "--check") == 2
    out = capsys.readouterr().out
    assert "model.shop.b: its verdict has changed" in out
    assert "model.shop.a: its columns, or the catalog's facts about them, have changed" in out
    assert file(shop).read_bytes() == before


def test_a_lock_has_a_date_only_where_age_is_limited(shop, capsys):
    assert lock(shop) == 0
    assert "checked" not in read_lock(file(shop))
    shop.settings["lock"] = {"max_age_days": 7}
    assert lock(shop) == 0
    assert lock(shop, "--check") == 0
    write_lock(file(shop), read_lock(file(shop)) | {"checked": "2020-01-01"})
    assert lock(shop, "--check") == 2
    assert "not written in the last 7 days" in capsys.readouterr().out


def test_a_pass_that_rests_on_a_declassification_expires_with_it(shop):
    shop.settings["declassify"] = [
        {"classification": "pii", "models": ["b"], "columns": ["domain"], "expires": "2998-01-01"}
    ]
    shop.model("b", f"select id, split_part(email, '@', 2) as domain from {CUSTOMERS}")
    shop.model("reads_it", "select domain from {{ ref('b') }}")
    shop.model("does_not", "select id from {{ ref('b') }}")
    assert lock(shop) == 0
    lines = read_lock(file(shop))
    expiries = [lines[f"model.shop.{name}"].get("expires") for name in ("a", "b", "reads_it", "does_not")]
    assert expiries == ["2999-01-01", "2998-01-01", "2998-01-01", None]


def test_the_emergency_switch_and_an_outage_never_lock_a_pass(shop, monkeypatch):
    monkeypatch.setenv("DBT_GROUNDED", "warn")
    shop.model("b", f"select email from {CUSTOMERS}")
    assert lock(shop) == 2
    before = read_lock(file(shop))
    assert before["model.shop.b"]["status"] == "fail"
    shop.settings["catalog_file"] = "gone.json"
    assert lock(shop) == 1
    assert read_lock(file(shop)) == before


def test_readers_fail_with_a_parent_whose_labels_are_unknown_or_whose_sql_they_inline(shop):
    shop.model("a", "select id from shop.raw.invented")
    shop.model("inlined", f"select nme, id from {CUSTOMERS}", config={"materialized": "ephemeral"})
    shop.model("inlines", "select id from {{ ref('inlined') }}")
    shop.model("leak", f"select id, email from {CUSTOMERS}")
    shop.model("counts", "select count(email) as n from {{ ref('leak') }}")
    assert lock(shop) == 2
    lines = read_lock(file(shop))
    assert lines["model.shop.c"]["why"] == "its ancestor `a` failed"
    assert lines["model.shop.inlines"]["why"] == "its ancestor `inlined` failed"
    assert lines["model.shop.counts"]["status"] == "pass"


@pytest.mark.parametrize(
    "name", ["ref", "duckdb__create_table_as", "materialization_table_duckdb", "get_incremental_own_sql"]
)
def test_a_macro_that_dbt_calls_by_itself_binds_every_model(shop, name):
    for own in ("default__create_table_as", "materialization_table_default"):
        shop.macros[f"macro.dbt.{own}"] = {"name": own, "package_name": "dbt", "macro_sql": ""}
    shop.macro(name, "{{ helper() }}")
    assert lock(shop) == 0
    assert read_lock(file(shop))["everywhere"] == sorted(
        ["dispatch", f"macro.{name}", "macro.helper", "variable.x"]
    )


def test_branches_that_edit_neighbouring_models_merge(shop, tmp_path):
    edits = {
        "base": {},
        "ours": {"a": f"select id, lower(email) as email from {CUSTOMERS}"},
        "theirs": {"b": f"select id from {CUSTOMERS} -- helper"},
    }
    for branch, models in edits.items():
        original = dict(shop.nodes)
        for name, sql in models.items():
            shop.model(name, sql)
        lock(shop)
        shutil.copy(file(shop), tmp_path / branch)
        shop.nodes = original
    subprocess.run(["git", "merge-file", "ours", "base", "theirs"], cwd=tmp_path, check=True)
    shutil.copy(tmp_path / "ours", file(shop))
    for name, sql in (edits["ours"] | edits["theirs"]).items():
        shop.model(name, sql)
    assert lock(shop, "--check") == 0


def test_a_conflict_is_overwritten_and_a_later_format_is_not(shop, capsys):
    lock(shop)
    good = file(shop).read_text("utf-8")
    file(shop).write_text(good.replace('"policy"', '=======\n"policy"'), "utf-8")
    assert lock(shop) == 0
    assert file(shop).read_text("utf-8") == good
    file(shop).write_text(good.replace('"version": 1', '"version": 2'), "utf-8")
    assert lock(shop) == 1
    assert "a later dbt-grounded" in capsys.readouterr().err


def test_a_manifest_from_before_the_variables_changed_is_refused(shop, capsys):
    old = shutil.copy(shop.write() / "target/manifest.json", shop.directory / "old.json")
    os.utime(old, (0, 0))
    assert shop.command("lock", "--manifest", str(old)) == 1
    assert "Run `dbt compile`" in capsys.readouterr().err


def test_a_lock_that_no_package_would_enforce_says_so(shop, capsys):
    assert lock(shop) == 0
    assert "NOTHING ENFORCES THIS LOCK" in capsys.readouterr().out
