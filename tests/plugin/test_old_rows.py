"""Today's labels and approvals apply to the rows that earlier builds wrote. Only staging may hold them."""

import shutil

import pytest

from tests.dbt_project import DbtProject

INCREMENTAL = "{{ config(materialized='incremental') }}"
BACKUP = "{{ config(pre_hook='create or replace table main.backup as select * from {{ this }}') }}"
ALLOW = {"allow": [{"classification": "pii", "paths": ["models/staging"]}]}


def column(expression, table="raw.customers"):
    return f"select id, {expression} as v from {table}"


def ref(name):
    return f"{{{{ ref('{name}') }}}}"


def labelled(*models):
    return {"models": [{"name": name, "columns": [{"name": "v", "tags": ["pii"]}]} for name in models]}


def declassifying(*models):
    return ALLOW | {"declassify": [{"classification": "pii", "models": list(models), "columns": ["v"]}]}


def sources(*tables):
    return {"sources": [{"name": "raw", "schema": "raw", "tables": list(tables)}]}


BEFORE = {
    "withdrawn": INCREMENTAL + column("email[-3:]"),
    "approved": INCREMENTAL + column("email[-3:]"),
    "old_name": column("email[-3:]"),
    "below_renamed": INCREMENTAL + column("v", ref("old_name")),
    "labelled_late": column("name"),
    "below_late": INCREMENTAL + column("v", ref("labelled_late")),
    "beside_late": INCREMENTAL + column("name"),
    "masked_late": column("country"),
    "below_masked": INCREMENTAL + column("v", ref("masked_late")),
    "mislabelled": INCREMENTAL + column("ordered_at", "raw.orders"),
    "below_mislabelled": INCREMENTAL + column("v", ref("mislabelled")),
    "masked_and_unlabelled": INCREMENTAL + column("customer_id", "raw.orders"),
    "from_retired": INCREMENTAL + column("total", "{{ source('raw', 'orders') }}"),
    "backed_up": column("email"),
}
AFTER = {
    "withdrawn": INCREMENTAL + column("'x'"),
    "approved": INCREMENTAL + column("email[-2:]"),
    "new_name": column("email[-3:]"),
    "below_renamed": INCREMENTAL + column("v", ref("new_name")),
    "below_late": INCREMENTAL + column("'x'", ref("labelled_late")),
    "masked_late": column("mask(country)"),
    "masked_and_unlabelled": INCREMENTAL + column("0", "raw.orders"),
    "from_retired": INCREMENTAL + column("0"),
    "backed_up": BACKUP + "select id from raw.customers",
}
MAY_BE_READ = {
    "withdrawn": False,
    "approved": True,
    "below_renamed": True,
    "below_late": False,
    "beside_late": True,
    "below_masked": False,
    "mislabelled": True,
    "below_mislabelled": True,
    "masked_and_unlabelled": False,
    "from_retired": False,
}


def staging(models):
    return {f"models/staging/{name}.sql": sql for name, sql in models.items()}


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("old_rows")
    yaml = {
        "models/labels.yml": labelled("mislabelled", "masked_and_unlabelled"),
        "models/sources.yml": sources({"name": "orders", "columns": [{"name": "total", "tags": ["pii"]}]}),
    }
    settings = declassifying("withdrawn", "approved", "old_name")
    project = DbtProject(folder, staging(BEFORE) | yaml, grounded=settings)
    project.query("create macro mask(value) as 'hidden'")
    first = project.dbt("run")
    assert first.success, first.output

    (folder / "models/staging/old_name.sql").unlink()
    project.configure(declassifying("approved", "new_name") | {"masking_functions": ["mask"]})
    project.write(
        staging(AFTER)
        | {f"models/reads_{name}.sql": f"select v from {ref(name)}" for name in MAY_BE_READ}
        | {"models/labels.yml": labelled("labelled_late", "masked_late")}
        | {"models/sources.yml": sources({"name": "customers"})}
    )
    return project, project.dbt("run")


@pytest.mark.parametrize("name", MAY_BE_READ)
def test_a_reader_of_the_old_rows(history, name):
    project, run = history

    assert run.statuses[name] == "success"
    assert (f"reads_{name}" in project.tables()) == MAY_BE_READ[name], run.message(f"reads_{name}")
    assert ("An earlier build left it" in run.message(f"reads_{name}")) != MAY_BE_READ[name]


def test_a_pre_hook_reads_the_table_as_it_was(history):
    project, run = history

    assert "column `v` carries pii into `shop.main.backup`" in run.message("backed_up")
    assert "backup" not in project.tables()


def test_favor_state_passes_over_an_old_development_table(tmp_path):
    project = DbtProject(tmp_path, staging({"people": column("email")}), grounded=ALLOW)
    assert project.dbt("run", "-t", "dev").success
    project.write(staging({"people": column("'x'")}) | {"models/mart.sql": f"from {ref('people')}"})
    assert project.dbt("run").success
    state = shutil.copytree(tmp_path / "target", tmp_path / "state")
    deferred = ("run", "-t", "dev", "-s", "mart", "--defer", "--state", state)

    assert project.dbt(*deferred).statuses == {"mart": "error"}
    assert project.dbt(*deferred, "--favor-state").success
    assert project.query("select distinct v from dev.mart") == [("x",)]
