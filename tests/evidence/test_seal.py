"""Sealing any files, and noticing every change to them."""

import json
import shutil
from hashlib import sha256

import pytest

from dbt_grounded.commands.main import run as command
from dbt_grounded.errors import GroundedError
from dbt_grounded.reports.evidence import seal
from dbt_grounded.reports.evidence.integrity import inspect

FILES = {"a.txt": b"one", "models/b.sql": b"select 2"}


@pytest.fixture
def run(tmp_path):
    return seal.finish(seal.begin(tmp_path, "sample", FILES), {"late.txt": b"three"})


def test_the_manifest_has_each_files_hash_and_size(run):
    manifest = (run.path / "manifest.json").read_bytes()
    assert json.loads(manifest)["files"] == {
        name: {"sha256": sha256(content).hexdigest(), "size": len(content)} for name, content in FILES.items()
    }
    assert run.sha256 == sha256(manifest).hexdigest()
    assert (inspect(run.path).problems, inspect(run.path).run) == ((), run)


@pytest.mark.parametrize("name", [*FILES, "late.txt", "manifest.json", "seal.json"])
def test_any_changed_or_missing_file_is_named(run, name):
    file = run.path / name
    file.write_bytes(file.read_bytes() + b" ")
    assert inspect(run.path).problems == (f"changed: {name}",)
    file.unlink()
    assert inspect(run.path).problems == (f"missing: {name}",)


@pytest.mark.parametrize("name", ["manifest.json", "seal.json"])
def test_no_byte_of_a_listing_can_change_unseen(run, name):
    content = (run.path / name).read_bytes()
    for index in range(len(content)):
        (run.path / name).write_bytes(content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :])
        assert inspect(run.path).problems, index


def test_added_files_and_links_are_named(run, tmp_path):
    (run.path / "models" / ".hidden").write_text("x")
    (run.path / "a.txt").rename(tmp_path / "a.txt")
    (run.path / "a.txt").symlink_to(tmp_path / "a.txt")
    assert inspect(run.path).problems == ("changed: a.txt", "added: models/.hidden")


def test_a_run_may_move_but_not_take_anothers_place(run, tmp_path):
    assert not inspect(shutil.copytree(run.path, tmp_path / "download")).problems
    other = seal.seal(tmp_path, "sample", FILES)
    shutil.copytree(other.path, run.path, dirs_exist_ok=True)
    (run.path / "late.txt").unlink()
    assert inspect(run.path).problems == (f"its folder holds another run: {other.id}",)


def test_an_id_is_never_overwritten(tmp_path):
    draft = seal.begin(tmp_path, "sample", FILES)
    (tmp_path / draft.id).mkdir()
    with pytest.raises(GroundedError, match="never overwritten"):
        seal.finish(draft)
    assert not list((tmp_path / draft.id).iterdir())
    # It got as far as a run can without being sealed.
    assert (draft.path / "seal.json").exists()
    assert command(["evidence", "verify", str(draft.path)]) == 2


def test_a_folder_of_runs(run, tmp_path, capsys):
    other, draft = seal.seal(tmp_path, "sample", FILES), seal.begin(tmp_path, "sample", FILES)
    assert command(["evidence", "verify", str(tmp_path)]) == 0
    assert f"{draft.path.name} is no evidence" in capsys.readouterr().err
    (other.path / "a.txt").write_text("two")
    assert command(["evidence", "verify", str(tmp_path)]) == 2
    output = capsys.readouterr().out
    assert f"{run.id}: intact, sha256:{run.sha256}" in output
    assert f"{other.id}: FAILED\n  changed: a.txt" in output


def test_nothing_to_check_is_no_pass(run, tmp_path, capsys):
    assert command(["evidence", "replay", str(run.path)]) == 1
    shutil.rmtree(run.path)
    seal.begin(tmp_path, "sample", FILES)
    assert command(["evidence", "verify", str(tmp_path)]) == 1
    assert "no sealed run" in capsys.readouterr().err


def test_a_later_format_asks_for_an_upgrade(run):
    (run.path / "manifest.json").write_text('{"version": 2}')
    with pytest.raises(GroundedError, match="Upgrade"):
        inspect(run.path)


@pytest.mark.parametrize("name", ["../a", "/a", "C:a", "a\\b", "a/../../b", "", "./a", "manifest.json"])
def test_a_name_stays_inside_the_run(tmp_path, name):
    with pytest.raises(GroundedError, match="cannot be the name"):
        seal.seal(tmp_path, "sample", {name: b""})


def test_the_environments_secrets_are_taken_out(tmp_path, monkeypatch):
    monkeypatch.setenv("DBT_ENV_SECRET_LAKE", 'a "quoted" secret')
    run = seal.seal(tmp_path, "sample", {"a.json": seal.to_json('key a "quoted" secret')})
    assert json.loads((run.path / "a.json").read_text()) == "key secret_removed"
    assert not inspect(run.path).problems
