"""One project with every kind of node, built once and then asked about."""

from importlib.metadata import version

import pytest

from tests.dbt_project import DbtProject

CUSTOMERS, ORDERS = "{{ source('raw', 'customers') }}", "{{ source('raw', 'orders') }}"
MICROBATCH = (
    "{{ config(materialized='incremental', incremental_strategy='microbatch', event_time='ordered_at',"
    " begin='2024-01-01', batch_size='day') }}"
)
SNAPSHOT = """{{% snapshot {name} %}}
{{{{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }}}}
select id, {column} from {{{{ ref('stg_customers') }}}}
{{% endsnapshot %}}"""
PYTHON = "def model(dbt, session):\n    return dbt.ref('{}')\n"
FILES = {
    "models/staging/stg_customers.sql": f"select id, email as mail, country from {CUSTOMERS}",
    "models/clean.sql": "select id, country from {{ ref('stg_customers') }}",
    "models/leak.sql": """{{ config(on_error='continue', pre_hook="create table hook_ran (n int)") }}
select id,
    lower(mail) as contact
from {{ ref('stg_customers') }}""",
    "models/below_leak.sql": "select id from {{ ref('leak') }}",
    "models/misspelt.sql": f"select totl from {ORDERS}",
    "models/passing.sql": "{{ config(materialized='ephemeral') }} select * from {{ ref('stg_customers') }}",
    "models/through_ephemeral.sql": "with rows as (select * from {{ ref('passing') }}) select id from rows",
    "models/leak_through_ephemeral.sql": "select mail from {{ ref('passing') }}",
    "models/wrong.sql": f"{{{{ config(materialized='ephemeral') }}}} select id, nme from {CUSTOMERS}",
    "models/reads_wrong.sql": "select id from {{ ref('wrong') }}",
    "models/growing.sql": f"""{{{{ config(materialized='incremental', unique_key='id') }}}}
select id, total from {ORDERS}
{{% if is_incremental() %}}
where id > {{{{ run_query('select max(id) from ' ~ this)[0][0] if execute }}}}
{{% endif %}}""",
    "models/leaks_later.sql": """{{ config(materialized='incremental') }}
select id, {{ 'mail' if is_incremental() else 'country' }} as note from {{ ref('stg_customers') }}""",
    "models/people_v1.sql": "select id from {{ ref('stg_customers') }}",
    "models/people_v2.sql": "select id, mail from {{ ref('stg_customers') }}",
    "models/versions.yml": {"models": [{"name": "people", "versions": [{"v": 1}, {"v": 2}]}]},
    "models/py_clean.py": PYTHON.format("clean"),
    "models/py_sensitive.py": PYTHON.format("stg_customers"),
    "models/from_seed.sql": "select code from {{ ref('countries') }}",
    "models/others.yml": {
        "exposures": [
            {"name": "board", "type": "dashboard", "owner": {"name": "a"}, "depends_on": ["ref('clean')"]}
        ],
        "unit_tests": [
            {
                "name": "lowers",
                "model": "clean",
                "given": [{"input": "ref('stg_customers')", "rows": [{"id": 1, "mail": "a"}]}],
                "expect": {"rows": [{"id": 1}]},
            }
        ],
        "sources": [
            {
                "name": "fresh",
                "schema": "raw",
                "loaded_at_field": "ordered_at",
                "freshness": {"warn_after": {"count": 1, "period": "day"}},
                "tables": [{"name": "orders"}],
            }
        ],
    },
    "seeds/countries.csv": "code,label\nGB,Britain\n",
    "snapshots/history.sql": SNAPSHOT.format(name="history", column="country"),
    "snapshots/leaky_history.sql": SNAPSHOT.format(name="leaky_history", column="mail"),
    "packages.yml": {"packages": [{"local": "extra"}]},
    "dbt_packages/extra/dbt_project.yml": {"name": "extra"},
    "dbt_packages/extra/models/staging/packaged.sql": "select email from shop.raw.customers",
}
ALLOW = {"allow": [{"classification": "pii", "paths": ["models/staging"]}]}
BUILT = {
    "stg_customers",
    "clean",
    "through_ephemeral",
    "growing",
    "people_v1",
    "py_clean",
    "from_seed",
    "history",
}
REFUSED = {
    "leak",
    "misspelt",
    "leak_through_ephemeral",
    "reads_wrong",
    "leaks_later",
    "people_v2",
    "py_sensitive",
    "leaky_history",
    "packaged",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = DbtProject(tmp_path_factory.mktemp("build"), FILES, grounded=ALLOW)
    run = project.dbt("build")
    names = ("run_results.json", "manifest.json", "grounded/report.json")
    return project, run, project.tables(), {name: project.artifact(name) for name in names}


def test_only_what_passes_is_written(built):
    _, run, tables, _ = built
    assert not run.success
    assert tables == BUILT | {"countries"}, run.output
    assert {name for name, status in run.statuses.items() if status == "error"} == REFUSED
    assert run.statuses["below_leak"] == run.statuses["grounded_below_leak"] == "skipped"
    assert "Traceback" not in run.output


def test_each_model_has_a_test_that_tells_its_verdict(built):
    _, run, _, _ = built
    expected = dict.fromkeys(BUILT | {"passing"}, "pass") | dict.fromkeys(REFUSED | {"wrong"}, "fail")
    assert {name: run.statuses[f"grounded_{name}"] for name in expected} == expected | {"py_clean": "warn"}
    assert "FAIL 1 grounded_leak " in run.output
    assert "WARN 1 grounded_py_clean " in run.output


def test_the_message_gives_the_line_and_the_path(built):
    _, run, _, _ = built
    message = run.message("grounded_leak")
    assert "models/leak.sql:3:" in message
    assert "shop.raw.customers.email -> stg_customers.mail -> leak.contact" in message
    assert run.output.count("-> leak.contact") == 1
    assert "`total`" in run.message("grounded_misspelt")
    assert "ephemeral model `wrong`" in run.message("grounded_reads_wrong")


def test_the_artifacts_hold_the_tests_and_the_report(built):
    *_, artifacts = built
    results = {each["unique_id"]: each for each in artifacts["run_results.json"]["results"]}
    assert results["test.shop.grounded_leak"]["status"] == "fail"
    manifest = artifacts["manifest.json"]
    assert set(results) <= {*manifest["nodes"], *manifest["unit_tests"], *manifest["exposures"]}
    assert manifest["parent_map"]["test.shop.grounded_leak"] == ["model.shop.leak"]
    report = artifacts["grounded/report.json"]
    assert report["status"] == "fail"
    assert {model["name"] for model in report["models"]} == BUILT | REFUSED | {"passing", "wrong"}


def test_dbt_test_answers_without_building(built):
    project, first, tables, _ = built
    run = project.dbt("test")
    expected = {name: status for name, status in first.statuses.items() if name.startswith("grounded_")}
    assert run.statuses == expected | {"grounded_below_leak": "pass", "lowers": "pass"}, run.output
    assert project.tables() == tables


def test_a_second_run_of_incremental_models_and_snapshots_passes(built):
    project, *_ = built
    run = project.dbt("build", "-s", "growing", "history")
    assert run.success, run.output


@pytest.mark.parametrize(
    ("command", "model"),
    [
        ("run -s leak", "leak"),
        ("build -s leak --exclude grounded_leak --no-write-json --threads 1", "leak"),
        ("snapshot -s leaky_history", "leaky_history"),
        ("run -s reads_wrong", "reads_wrong"),
    ],
)
def test_without_its_test_a_model_is_still_refused(built, command, model):
    project, *_ = built
    run = project.dbt(*command.split())
    assert not run.success
    assert run.statuses == {model: "error"}
    assert "--> " in run.message(model)
    assert not project.tables() & {model, "hook_ran"}


def test_fail_fast_still_answers_the_test(built):
    project, *_ = built
    run = project.dbt("build", "-s", "leak+", "--fail-fast")
    assert (run.statuses["leak"], run.statuses["grounded_leak"]) == ("error", "fail")
    assert project.artifact("grounded/report.json")["status"] == "fail"


def test_a_warning_fails_only_under_warn_error(built):
    project, *_ = built
    run = project.dbt("run", "-s", "py_clean")
    assert run.success
    assert "warn[unverifiable]" in run.output
    run = project.dbt("build", "-s", "py_clean", "--warn-error")
    assert run.statuses == {"py_clean": "error", "grounded_py_clean": "fail"}


def test_source_freshness_works(built):
    project, *_ = built
    assert project.dbt("source", "freshness").statuses == {"orders": "warn"}


def test_ls_lists_the_tests(built):
    project, *_ = built
    run = project.dbt("ls", "-s", "leak", "people", "--output", "name", "--resource-type", "test")
    assert sorted(run.result) == ["grounded_leak", "grounded_people_v1", "grounded_people_v2"]


def test_refs_that_dbt_wraps_in_subqueries_are_followed(tmp_path):
    files = {
        "models/events.sql": "{{ config(event_time='ordered_at') }} select o.*, email "
        f"from {ORDERS} as o join {CUSTOMERS} as c on c.id = customer_id",
        "models/daily.sql": MICROBATCH + "select id, ordered_at from {{ ref('events') }}",
        "models/daily_leak.sql": MICROBATCH + "select email, ordered_at from {{ ref('events') }}",
        "models/one_batch_leaks.sql": MICROBATCH
        + "select {{ 'email' if model.batch and model.batch.id == '20240102' else 'id::text' }} as x, "
        "ordered_at from {{ ref('events') }}",
        "macros/microbatch.sql": "{% macro get_incremental_microbatch_sql(arguments) %}"
        "{{ return(get_incremental_append_sql(arguments)) }}{% endmacro %}",
    }
    project = DbtProject(
        tmp_path,
        files,
        grounded={"allow": [{"classification": "pii", "models": ["events"]}]},
        flags={"require_batched_execution_for_custom_microbatch_strategy": True},
    )
    days = ("--event-time-start", "2024-01-01", "--event-time-end", "2024-01-03")
    run = project.dbt("build", *days)
    tests = [run.statuses[f"grounded_{name}"] for name in ("daily", "daily_leak", "one_batch_leaks")]
    assert tests == ["pass", "fail", "fail"], run.output
    assert project.query("select count(*) from daily") == [(2,)]
    assert project.query("select x from one_batch_leaks") == [("1",)]
    run = project.dbt("build", "--empty", "--exclude", "one_batch_leaks", *days)
    assert (run.statuses["grounded_daily"], run.statuses["grounded_daily_leak"]) == ("pass", "fail")
    if not version("dbt-core").startswith("1.9."):
        run = project.dbt("build", "-s", "daily", "daily_leak", "--sample", "2 days")
        assert (run.statuses["grounded_daily"], run.statuses["grounded_daily_leak"]) == ("pass", "fail")
    assert "daily_leak" not in project.tables()
