"""The steps of action.yml, against a stand-in for GitHub."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from dbt_grounded.commands.main import run
from tests.action.github import BOT, TOKEN, GitHub, run_action
from tests.manifests import Shop
from tests.shared_data import REPOSITORY

FOLDER = "dbt $(touch ran) 'x"
LEAK = "select email from {{ source('raw', 'customers') }}"
PERSON = {"login": "reviewer", "type": "User"}


@pytest.fixture
def github():
    with GitHub() as server:
        yield server
        server.shutdown()


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "repository" / ".git").mkdir(parents=True)
    (tmp_path / "repository" / "click.py").write_text("raise SystemExit('a file of the pull request ran')")
    shop = Shop(tmp_path / "repository" / FOLDER)
    shop.source("customers", "id, email #pii")
    shop.model("old_leak", LEAK)
    return shop


@pytest.fixture
def action(shop, github, tmp_path):
    def action(**inputs):
        workspace = shop.write().parent
        return run_action(workspace, tmp_path, github, python=sys.executable, project_dir=FOLDER, **inputs)

    return action


def test_a_pull_request_gets_annotations_and_one_comment(shop, github, action, tmp_path):
    state = str(shutil.copytree(shop.write() / "target", tmp_path / "production"))
    for _ in range(120):
        github.add("Looks good.", PERSON)
    shop.model("new_leak", LEAK)
    done, outputs, summary = action(state=state)
    assert (done.returncode, outputs["decision"]) == (2, "BLOCK_AUTO_MERGE"), done.stderr
    (annotation,) = re.findall(r"(?m)^::.*", done.stdout)
    assert f"file={FOLDER}/models/new_leak.sql,line=1,col=8,endColumn=12::column `email`" in annotation
    comment = github.comments[120]
    assert comment["body"].endswith(summary)
    assert "BLOCK_AUTO_MERGE" in summary and "1 new finding" in summary and "old_leak" not in summary
    assert "new_leak" in Path(outputs["reports"], "report.html").read_text()
    assert TOKEN not in done.stdout + done.stderr
    assert not list(tmp_path.rglob("ran"))

    planted = github.comments[0] | {"body": comment["body"]}
    github.comments[0] = dict(planted)
    shop.model("new_leak", LEAK.replace("email", "id"))
    done, outputs, summary = action(state=state)
    assert (done.returncode, outputs["decision"]) == (0, "AUTO_PR")
    assert "No new findings" in comment["body"] and comment["user"] is BOT
    assert (len(github.comments), github.comments[0]) == (121, planted)


def test_a_check_that_cannot_run_replaces_the_last_verdict(shop, github, action):
    github.user = {"login": "deployer", "type": "User"}
    done, outputs, _ = action()
    assert (done.returncode, outputs["status"], outputs["decision"]) == (2, "fail", "")
    done, outputs, _ = action(state="nowhere\n::warning::x")
    assert (done.returncode, outputs["status"]) == (1, "unverified")
    assert (
        done.stdout.startswith("::error title=dbt-grounded could not run::") and done.stdout.count("\n") == 1
    )
    assert ["could not run" in comment["body"] for comment in github.comments] == [True]


def test_a_forks_token_costs_only_the_comment(shop, github, action):
    github.read_only = True
    shop.settings["allow"] = [{"classification": "pii", "models": ["old_leak"]}]
    done, _, summary = action()
    assert done.returncode == 0 and "1 passed" in summary
    assert "::warning title=No comment::GitHub answered 403" in done.stdout


def test_no_expression_is_pasted_into_a_shell_line():
    steps = yaml.safe_load((REPOSITORY / "action.yml").read_text("utf-8"))["runs"]["steps"]
    assert not any("${{" in step.get("run", "") for step in steps)


def test_actionlint_accepts_the_documented_workflow_and_the_actions_steps(tmp_path):
    """actionlint reads an action's steps only inside a workflow."""
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text("utf-8"))
    documented = re.search(
        r"```yaml\n(.*?)```", (REPOSITORY / "docs/how-to/pull-requests.md").read_text("utf-8"), re.S
    )[1]
    steps = {
        "on": {"workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}},
        "jobs": {"steps": {"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]}},
    }
    (tmp_path / ".git").mkdir()
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    shutil.copy(REPOSITORY / "action.yml", tmp_path)
    (workflows / "documented.yml").write_text(re.sub(r"\S+/dbt-grounded@\S+", "./", documented))
    (workflows / "steps.yml").write_text(yaml.safe_dump(steps))
    done = subprocess.run(["actionlint"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_pre_commit_hooks_name_real_commands():
    for hook in yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text("utf-8")):
        assert run([*shlex.split(hook["entry"])[1:], "--help"]) == 0
