"""`--pr`, with a scripted `gh` and a bare repository."""

import json
import os
import subprocess
import sys

import pytest

from tests.generate.scripted import sql

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="The scripted gh is a #! script.")
GOOD = sql("select id from raw.orders")
PR = ("--gather", "--pr")
GH = """#!{python}
import json, pathlib, sys
pathlib.Path(__file__).with_name("asked.json").write_text(json.dumps([sys.argv[1:], sys.stdin.read()]))
print("https://git.example.com/pull/1")
"""


@pytest.fixture
def git(shop, tmp_path, monkeypatch):
    def git(*arguments):
        return subprocess.check_output(["git", *arguments], cwd=shop.directory, text=True).split()

    (tmp_path / "gh").write_text(GH.format(python=sys.executable))
    (tmp_path / "gh").chmod(0o755)
    (tmp_path / "gitconfig").write_text("[user]\nname = Test\nemail = test@example.com")
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    git("init", "-q", "--bare", "../origin.git")
    git("init", "-q", "-b", "main", "..")
    git("remote", "add", "origin", str(tmp_path / "origin.git"))
    git("add", "models")
    git("commit", "-qm", "Start")
    git("push", "-q", "origin", "main")
    return git


def test_it_carries_the_two_files_and_leaves_the_checkout_alone(generate, git, tmp_path, sealed):
    git("add", "contract.yml")
    status, shown = generate(GOOD, options=PR, task="Orders $(touch x) --draft")
    assert status == 0, shown
    arguments, body = json.loads((tmp_path / "asked.json").read_text())
    branch = arguments[3].removeprefix("--head=")
    assert arguments[:3] == ["pr", "create", "--base=main"]
    assert "    Orders $(touch x) --draft\n" in body
    assert git("diff", "--name-only", "main", f"origin/{branch}") == [
        "shop/models/made.sql",
        "shop/models/made.yml",
    ]
    assert git("diff", "--name-only", "--cached") == ["shop/contract.yml"]
    assert git("branch") == ["*", "main"]
    assert sealed("delivery.json")["pull_request"] == "https://git.example.com/pull/1"


@pytest.mark.parametrize("obstacle", ["skipped gate", "failed gate", "review"])
def test_it_needs_every_gate_and_the_admission(shop, generate, git, tmp_path, obstacle):
    reply = GOOD if obstacle == "skipped gate" else sql("select id, email from raw.customers")
    if obstacle == "review":
        shop.settings["allow"] = [{"classification": "pii", "models": ["made"]}]
    status, shown = generate(reply, reply, options=PR, contract=obstacle != "skipped gate")
    assert status == 2
    assert f"it needs {'AUTO_PR' if obstacle == 'review' else 'every gate'}" in shown
    assert not (tmp_path / "asked.json").exists()
    assert git("ls-remote", "origin")[1::2] == ["refs/heads/main"]


def test_it_does_not_publish_other_commits(generate, git, model):
    git("commit", "-qm", "Private", "--allow-empty")
    status, shown = generate(GOOD, options=PR)
    assert (status, model.requests) == (1, [])
    assert "Push first" in shown


def test_a_failure_of_gh_keeps_the_model_and_the_evidence(shop, generate, git, tmp_path, sealed):
    (tmp_path / "gh").write_text(f"#!{sys.executable}\nraise SystemExit('not logged in')")
    assert generate(GOOD, options=PR)[0] == 1
    assert "not logged in" in sealed("delivery.json")["error"]
    assert (shop.directory / "models/made.sql").exists()
