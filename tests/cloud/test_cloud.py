import json

import pytest

from tests.cloud.standin import HEAD, TOKEN, Job
from tests.manifests import Shop

CHECK, DEPLOY = 1, 2


@pytest.fixture
def shop(tmp_path, cloud):
    shop = Shop(tmp_path, allow=[{"classification": "pii", "models": ["stg"]}])
    shop.source("customers", "id, email #pii")
    shop.model("stg", "select id, email as contact from {{ source('raw', 'customers') }}")
    shop.model("clean", "select id from {{ ref('stg') }}")
    shop.model("leak", "select contact from {{ ref('stg') }}")
    cloud.jobs = {CHECK: Job([step(shop, "stg", "clean")]), DEPLOY: Job()}
    return shop


def step(shop, *compiled, ran=(), command="dbt compile"):
    manifest = json.loads((shop.write() / "target/manifest.json").read_bytes())
    for node in manifest["nodes"].values():
        if node["name"] not in compiled:
            del node["compiled_code"]
    results = [{"unique_id": f"model.shop.{name}", "status": "success"} for name in (*compiled, *ran)]
    files = {"manifest.json": manifest, "run_results.json": {"results": results}}
    return command, {name: json.dumps(content).encode() for name, content in files.items()}


def command(shop, *arguments):
    return shop.command("cloud", "--poll-interval", "0.001", *map(str, arguments))


def started(cloud):
    return [job for job, _ in cloud.triggers]


def test_a_pass_starts_the_deploy_job_at_the_verified_commit(shop, cloud, capsys):
    assert command(shop, "--job", CHECK, "--branch", "fix", "--then-job", DEPLOY, "--format", "json") == 0
    assert [model["name"] for model in json.loads(capsys.readouterr().out)["models"]] == ["stg", "clean"]
    assert started(cloud) == [CHECK, DEPLOY]
    assert cloud.triggers[0][1]["git_branch"] == "fix"
    assert cloud.triggers[1][1]["git_sha"] == HEAD


def test_a_leak_in_any_step_fails_with_labels_from_the_others(shop, cloud, capsys):
    leaking = step(shop, "leak")
    shop.model("leak", "select id from {{ ref('stg') }}")
    cloud.jobs[CHECK].steps = [step(shop, "stg"), leaking, step(shop, "leak"), ("dbt run-operation tidy", {})]
    assert command(shop, "--job", CHECK, "--then-job", DEPLOY) == 2
    assert "shop.raw.customers.email -> stg.contact -> leak.contact" in capsys.readouterr().out
    assert started(cloud) == [CHECK]


def test_a_model_gets_its_worst_verdict_though_a_clean_step_came_first(shop, cloud):
    leaking = step(shop, "stg", "leak")
    shop.model("leak", "select id from {{ ref('stg') }}")
    cloud.jobs[CHECK].steps = [step(shop, "stg", "leak"), step(shop), leaking]
    assert command(shop, "--job", CHECK) == 2


def test_the_branch_that_the_run_did_not_compile_is_checked_too(shop, cloud, capsys):
    shop.model(
        "leak",
        "select id{% if is_incremental() %}, contact{% endif %} from {{ ref('stg') }}",
        config={"materialized": "incremental"},
        compiled_code='select id from "shop"."main"."stg"',
    )
    shop.nodes["model.shop.stg"]["relation_name"] = '"shop"."main"."stg"'
    cloud.jobs[CHECK].steps = [step(shop, "stg", "leak")]
    assert command(shop, "--job", CHECK) == 2
    assert "stg.contact -> leak.contact" in capsys.readouterr().out


def test_a_run_that_never_saves_artifacts_is_not_waited_for_to_the_end(shop, cloud, capsys):
    assert command(shop, "--job", DEPLOY, "--timeout", 30) == 1
    assert "compiled no model" in capsys.readouterr().err


def test_a_model_that_ran_and_left_no_sql_is_unverified(shop, cloud, capsys):
    cloud.jobs[CHECK].steps = [step(shop, "stg", ran=["leak"], command="dbt build")]
    assert command(shop, "--job", CHECK) == 2
    assert "1 unverified" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda shop, job: setattr(job, "outcome", 20), "Run 1 failed: Database Error"),
        (lambda shop, job: setattr(job, "outcome", 30), "Run 1 was cancelled"),
        (lambda shop, job: setattr(job, "outcome", 3), "run 1 is still running"),
        (lambda shop, job: setattr(job, "steps", [step(shop)]), "compiled no model"),
        (lambda shop, job: setattr(job, "commit", None), "names no commit"),
        (lambda shop, job: job.steps.append(("dbt build", {})), "left no manifest"),
        (
            lambda shop, job: job.steps.append(("dbt build", {"manifest.json": b"<html>"})),
            "not a dbt manifest",
        ),
        (lambda shop, job: shop.project.update(name="other"), "is that of `other`"),
    ],
)
def test_a_run_that_proves_nothing_is_not_a_pass(shop, cloud, capsys, change, cause):
    change(shop, cloud.jobs[CHECK])
    timeout = 0.5 if "still" in cause else 60
    assert command(shop, "--job", CHECK, "--then-job", DEPLOY, "--timeout", timeout) == 1
    assert cause in capsys.readouterr().err
    assert started(cloud) == [CHECK]


def test_an_existing_run_is_found_by_id_or_by_commit_across_pages(shop, cloud, capsys):
    for commit in ["beef" * 10, *[HEAD] * 150]:
        cloud.start(CHECK, commit)
    assert command(shop, "--job", CHECK, "--latest", "--commit", "beef", "--then-job", DEPLOY) == 0
    assert cloud.triggers == [(DEPLOY, {"cause": "dbt-grounded verified run 1", "git_sha": "beef" * 10})]
    assert command(shop, "--run", 2) == 0
    assert command(shop, "--run", 2, "--commit", "beef") == 1
    assert command(shop, "--job", CHECK, "--latest", "--commit", "f00d") == 1
    assert "no recent run of f00d" in capsys.readouterr().err


def test_reads_outlast_outages_and_all_requests_outlast_the_rate_limit(shop, cloud):
    cloud.faults = [429] * 2
    assert command(shop, "--job", CHECK) == 0
    cloud.faults = [503, 0, 429]
    assert command(shop, "--run", 1) == 0
    assert started(cloud) == [CHECK]


@pytest.mark.parametrize(
    ("faults", "arguments", "cause"),
    [
        ([502], ["--job", CHECK], "may have started anyway"),
        ([0], ["--job", CHECK], "may have started anyway"),
        ([503] * 50, ["--run", 1, "--timeout", 0.5], "still fails with HTTP 503"),
        ([429], ["--job", CHECK, "--timeout", 100], "rate limit"),
        ([401], ["--job", CHECK], "Check DBT_CLOUD_API_TOKEN"),
        ([403], ["--job", CHECK], "needs the right to run jobs"),
        ([200], ["--job", CHECK], "does not answer as dbt Cloud does"),
        ([], ["--job", 99], "Check --account"),
        ([], ["--job", CHECK, "--run", 1], "either --job"),
    ],
)
def test_a_failure_names_its_cause_and_never_the_token(shop, cloud, capsys, faults, arguments, cause):
    cloud.faults, cloud.retry_after = list(faults), 300
    assert command(shop, *arguments) == 1
    out, err = capsys.readouterr()
    assert cause in err
    assert TOKEN not in out + err
    assert not cloud.triggers


@pytest.mark.parametrize("token", ["", "two\nlines"])
def test_the_token_must_be_in_the_environment(shop, monkeypatch, capsys, token):
    monkeypatch.setenv("DBT_CLOUD_API_TOKEN", token)
    assert command(shop, "--job", CHECK) == 1
    assert capsys.readouterr().err.startswith("Error: Set DBT_CLOUD_API_TOKEN")


def test_the_token_goes_only_over_https_or_to_this_machine(shop, cloud, capsys):
    assert command(shop, "--job", CHECK, "--host", cloud.url.replace("http", "ftp")) == 1
    assert "must be https" in capsys.readouterr().err
