"""Builds against a DataHub server: what is written back, and what happens when it fails."""

import signal
import subprocess
import threading
import time

import pytest

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Report, Verdict
from dbt_grounded.loading import catalog_for
from dbt_grounded.plugin.lifecycle.gate import Gate
from dbt_grounded.project.settings import Settings, WriteBack
from dbt_grounded.reports import provenance, publish
from tests.dbt_project import DbtProject, raw_catalog
from tests.standin.fixtures import datahub  # noqa: F401

FILES = {
    "models/clean.sql": "select id from {{ source('raw', 'orders') }}",
    "models/leak.sql": "select email from {{ source('raw', 'customers') }}",
    "models/below.sql": "select 1 as id from {{ ref('leak') }}",
}


def urn(name):
    return f"urn:li:dataset:(urn:li:dataPlatform:duckdb,shop.{name},PROD)"


@pytest.fixture
def server(datahub):  # noqa: F811
    catalog = raw_catalog()
    for name, columns in {"clean": "id", "leak": "email", "below": "id"}.items():
        catalog.table(f"shop.main.{name}", columns)
    datahub.load(catalog)
    return datahub


@pytest.fixture
def project(tmp_path, server):
    return DbtProject(tmp_path, FILES, grounded={"catalog_file": ""})


def labels(server, name):
    return [label.partition(", commit")[0] for _, label in server.links(urn(f"main.{name}"))]


def holds_no_token(project, server, run):
    files = (file for file in project.directory.rglob("*") if file.is_file())
    return server.token not in run.output and all(server.token.encode() not in f.read_bytes() for f in files)


def test_only_what_was_built_or_refused_in_production_is_marked(project, server):
    project.dbt("build", "--target", "dev")
    project.dbt("test")
    assert labels(server, "clean") == labels(server, "leak") == []
    project.dbt("build", "-s", "leak+", "--fail-fast")
    assert labels(server, "leak") == ["dbt-grounded: fail (sensitive-output), score 1.00"]
    run = project.dbt("build")
    assert labels(server, "clean") == ["dbt-grounded: pass, score 1.00"]
    assert len(labels(server, "leak")) == 1
    assert labels(server, "below") == []
    assert holds_no_token(project, server, run)


def test_labels_and_assertions_are_written_when_asked_for(project, server):
    allow = [{"classification": "pii", "models": ["leak"]}]
    project.configure(
        {"catalog_file": "", "allow": allow, "write_back": {"labels": True, "assertions": True}}
    )
    assert project.dbt("build", "-s", "leak").statuses["grounded_leak"] == "warn"
    assert project.dbt("build", "-s", "leak").statuses["grounded_leak"] == "pass"
    assert any(each.startswith("urn:li:assertion:") for each in server.entities)


def test_a_failed_write_back_never_fails_the_build(project, server):
    server.unwritable.add(urn("main.clean"))
    project.configure({"catalog_file": ""}, flags={"require_all_warnings_handled_by_warn_error": True})
    run = project.dbt("build", "-s", "clean", "--warn-error")
    assert run.success
    assert "Write-back failed for shop.main.clean" in run.output


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("down", "reach"),
        ("hang", "timed out"),
        (401, "token"),
        (429, "429"),
        ("half-sent", "reply"),
        (403, "403"),
    ],
)
def test_a_failing_server_is_never_green(tmp_path, server, fault, cause):
    timeout = 0.5 if fault in ("down", "hang", "half-sent") else 8
    project = DbtProject(tmp_path, FILES, grounded={"catalog_file": "", "datahub": {"timeout": timeout}})
    if fault == 403:
        server.unreadable.add(urn("raw.orders"))
    else:
        server.fail(fault)
    started = time.monotonic()
    run = project.dbt("build")
    assert time.monotonic() - started < 15
    assert (run.statuses["clean"], run.statuses["grounded_clean"]) == ("error", "fail")
    assert cause in run.message("grounded_clean")
    assert not project.tables()
    assert "Traceback" not in run.output
    assert holds_no_token(project, server, run)


def test_the_link_is_the_setting_then_the_ci_run_then_the_file_then_the_dataset(
    tmp_path, server, monkeypatch
):
    monkeypatch.setattr(publish, "_RUN_PAGES", ("{A_CI_RUN}",))
    folder = tmp_path / "dbt"
    (folder / "models").mkdir(parents=True)
    (folder / "models/clean.sql").touch()
    relation = Relation("shop", "main", "clean")
    verdict = Verdict(
        id="a",
        name="clean",
        kind="model",
        file="models/clean.sql",
        relation=relation,
        status="pass",
        score=0.999,
    )

    def link(url=""):
        settings = Settings(write_back=WriteBack(url=url))
        publish.publish(Report((verdict,)), catalog_for(settings, folder, "duckdb"), settings, folder, folder)
        ((target, _),) = server.links(urn("main.clean"))
        return target

    assert link().startswith(server.url) and "/dataset/" in link()
    git = ["git", "-C", str(tmp_path), "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in (
        "init -q",
        "add .",
        "commit -qm a",
        "remote add origin https://a:secret@github.com/o/r.git",
    ):
        subprocess.run([*git, *command.split()], check=True)
    commit = provenance.current_commit(folder)
    assert link() == f"https://github.com/o/r/blob/{commit}/dbt/models/clean.sql"
    assert publish.label(verdict, commit) == f"dbt-grounded: pass, score 0.99, commit {commit[:7]}"
    monkeypatch.setenv("A_CI_RUN", "https://ci.example.com/7")
    assert link() == "https://ci.example.com/7"
    assert link("https://example.com/run") == "https://example.com/run"


def test_a_model_that_waits_for_datahub_is_not_built_after_ctrl_c(project, server, monkeypatch):
    answer, interrupt, noticed = server.answer, Gate.interrupt, threading.Event()
    judge, waiting, once = Gate._judge, threading.Event(), threading.Lock()

    def answer_after_ctrl_c(request):
        if not noticed.is_set() and waiting.wait(5):
            if once.acquire(blocking=False):  # Several requests come at once.
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            noticed.wait(5)
        return answer(request)

    monkeypatch.setattr(server, "answer", answer_after_ctrl_c)
    monkeypatch.setattr(Gate, "_judge", lambda *arguments: waiting.set() or judge(*arguments))
    monkeypatch.setattr(Gate, "interrupt", lambda gate: interrupt(gate) or noticed.set())
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    try:
        run = project.dbt("build", "-s", "clean", env={"DBT_GROUNDED": "warn"})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert "Nothing was written back" in run.output, run.output
    assert not project.tables()
    assert not any("schemaField" in request.path for request in server.requests)
