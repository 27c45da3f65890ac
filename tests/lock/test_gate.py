"""The lock as dbt enforces it, with macros alone. Each model of one project stands for one kind of edit."""

import json
import re
import shutil
from importlib.metadata import version

import pytest
import yaml

from dbt_grounded.commands.lock.file import read_lock, write_lock
from dbt_grounded.commands.lock.fingerprint import seal
from tests.lock.plain_dbt import OTHER_DBT, install_declared, portable_project

CUSTOMERS = "{{ source('raw', 'customers') }}"
IDS = f"select id from {CUSTOMERS}"
FILES = {
    "models/untouched.sql": "select id, -- é\n{{ grounded.mask('email') }} as email\nfrom " + CUSTOMERS,
    "models/by_target.sql": "{{ config(alias='t_' ~ target.name, post_hook='select 1 ' ~ target.name) }}"
    + IDS,
    "models/edited.sql": IDS,
    "models/parent.sql": "{{ config(materialized='ephemeral') }}" + IDS,
    "models/middle.sql": "select * from {{ ref('parent') }}",
    "models/child.sql": "select * from {{ ref('middle') }}",
    "models/names_it.sql": "select * from main.edited",
    "models/calls_macro.sql": f"select {{{{ outer_column() }}}} as c from {CUSTOMERS}",
    "models/dispatches.sql": f"select {{{{ adapter.dispatch('chosen')() }}}} as c from {CUSTOMERS}",
    "models/calls_package.sql": f"select {{{{ helpers.column() }}}} as c from {CUSTOMERS}",
    "models/reads_variable.sql": f"select {{{{ var('column', 'id') }}}} as c from {CUSTOMERS}",
    "models/hooked.sql": IDS,
    "models/hook_macro.sql": '{{ config(post_hook="{{ tidy() }}") }}' + IDS,
    "models/headed.sql": IDS,
    "models/materialized.sql": IDS,
    "models/labelled.sql": IDS,
    "models/reads_orders.sql": "select id from {{ source('raw', 'orders') }}",
    "models/reads_seed.sql": "select * from {{ ref('codes') }}",
    "models/open/moved.sql": f"select email from {CUSTOMERS}",
    "models/tagged.sql": f"select email from {CUSTOMERS}",
    "models/schema.yml": {
        "models": [
            {
                "name": "untouched",
                "config": {"tags": ["daily"]},
                "columns": [
                    {"name": "id", "config": {"tags": ["Key", "a"], "meta": {"b": [1, "x"], "a": True}}},
                    {"name": "email", "description": "dbt 2 gives it the model's tag."},
                ],
            }
        ]
    },
    "seeds/codes.csv": "code\n1\n2\n",
    "snapshots/history.sql": "{% snapshot history %}\n"
    "{{ config(unique_key='id', strategy='check', check_cols='all') }}\n" + IDS + "\n{% endsnapshot %}",
    "macros/outer.sql": "{% macro outer_column() %}\n{{ inner_column() }}\n{% endmacro %}",
    "macros/inner.sql": "{% macro inner_column() %}id{% endmacro %}",
    "macros/chosen.sql": "{% macro default__chosen() %}id{% endmacro %}"
    "{% macro duckdb__chosen() %}name{% endmacro %}",
    "macros/tidy.sql": "{% macro tidy() %}select 1{% endmacro %}",
    "macros/unused.sql": "{% macro unused() %}1{% endmacro %}",
    "dbt_packages/helpers/dbt_project.yml": {"name": "helpers"},
    "dbt_packages/helpers/macros/column.sql": "{% macro column() %}id{% endmacro %}",
}
POLICY = {
    "rules": {"deprecated-input": False},
    "allow": [
        {"classification": "pii", "paths": ["models/open"]},
        {"classification": "pii", "tags": ["cleared"], "expires": "2999-01-01"},
    ],
}
MODELS = {
    "+materialized": "{{ 'table' if target.name == 'prod' else 'view' }}",
    "tagged": {"+tags": ["cleared"]},
    "hooked": {"+post-hook": "select 1 from {{ this }}"},
}
LOCK = "macros/grounded_lock.sql"


@pytest.fixture(scope="module")
def original(tmp_path_factory, lock):
    project = portable_project(
        tmp_path_factory.mktemp("shop"), FILES, grounded=POLICY, models={"shop": MODELS}
    )
    install_declared(project)
    assert lock(project.directory) == 0
    shutil.copytree(project.directory, pristine := tmp_path_factory.mktemp("pristine") / "shop")
    return project, pristine


@pytest.fixture
def project(original):
    """Always in the same folder, so that dbt parses only what changed."""
    project, pristine = original
    yield project
    shutil.rmtree(project.directory)
    shutil.copytree(pristine, project.directory)


def reasons(run):
    return dict(
        re.findall(r"^ +(?!dbt-grounded)([\w.:-]+): ((?:its?|the|`vars).*)$", run.output, re.MULTILINE)
    )


def relock(project, change):
    """Edit the stored lock as time or a merge would."""
    file = project.directory / LOCK
    lock = read_lock(file)
    change(lock)
    write_lock(file, lock)


def test_one_lock_serves_other_targets_line_endings_and_harmless_edits(dbt, project):
    project.write(
        {
            "macros/unused.sql": "{% macro unused() %}2{% endmacro %}{% macro fresh() %}{% endmacro %}",
            "models/docs.yml": {
                "models": [{"name": "edited", "columns": [{"name": "id", "description": "A"}]}]
            },
        }
    )
    project.query("create table main.edited as select 1 as id")
    for folder in ("models", "macros", "seeds", "snapshots"):
        for file in (project.directory / folder).rglob("*.*"):
            file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    run = dbt(project.directory, "build", "--target", "dev")
    assert run.success, run.output
    assert project.query("select * from dev.untouched") == [(1, "***"), (2, "***")]


def test_each_kind_of_edit_stops_the_run_before_anything_is_written(dbt, project):
    sources = yaml.safe_load((project.directory / "models/sources.yml").read_bytes())
    sources["sources"][0]["tables"][1]["identifier"] = "customers"
    project.write(
        {
            "models/edited.sql": f"select email from {CUSTOMERS}",
            "models/parent.sql": f"{{{{ config(materialized='ephemeral') }}}} select email from {CUSTOMERS}",
            "models/added.sql": IDS,
            "tests/emails.sql": f"select email from {CUSTOMERS} where email is null",
            "macros/inner.sql": "{% macro inner_column() %}email{% endmacro %}",
            "macros/chosen.sql": FILES["macros/chosen.sql"].replace("name", "email"),
            "macros/tidy.sql": "{% macro tidy() %}select 2{% endmacro %}",
            "dbt_packages/helpers/macros/column.sql": "{% macro column() %}email{% endmacro %}",
            "models/labels.yml": {
                "models": [
                    {"name": "labelled", "columns": [{"name": "id", "config": {"meta": {"pii": True}}}]}
                ]
            },
            "models/sources.yml": sources,
            "seeds/codes.csv": "code,email\n1,a\n",
            "snapshots/history.sql": FILES["snapshots/history.sql"].replace("select id", "select *"),
        }
    )
    (project.directory / "models/open/moved.sql").rename(project.directory / "models/moved.sql")
    models = MODELS | {
        "tagged": {"+tags": []},
        "hooked": {"+post-hook": "create table copied as from raw.customers"},
        "headed": {"+sql_header": "create table copied as from raw.customers;"},
        "materialized": {"+materialized": "incremental"},
    }
    hooks = {"on-run-start": ["{{ grounded.enforce_lock() }}", "create table copied as from raw.customers"]}
    project.configure(POLICY, models={"shop": models}, vars={"column": "email"}, **hooks)

    run = dbt(project.directory, "build", "--exclude", "middle", "parent", "--store-failures")

    changed = "has changed since the lock was written"
    edited = ("edited", "hooked", "headed", "materialized", "labelled", "moved", "tagged", "history")
    expected = dict.fromkeys(edited, f"it {changed}") | {
        "added": "it is not in the lock",
        "emails": "it stores its failures and is not in the lock, "
        "which takes `store_failures` only from config",
        "child": f"its ancestor `parent` {changed}",
        "names_it": f"its ancestor `edited` {changed}",
        "reads_orders": f"its ancestor `raw.orders` {changed}",
        "reads_seed": f"its ancestor `codes` {changed}",
    }
    if not OTHER_DBT:
        expected |= {
            "calls_macro": "it depends on the macro `inner_column`, which has changed",
            "dispatches": "it depends on the macro `duckdb__chosen`, which has changed",
            "hook_macro": "it depends on the macro `tidy`, which has changed",
            "calls_package": "it depends on the package `helpers`, which has changed",
            "reads_variable": "it depends on the variable `column`, which has changed",
            "shop-on-run-start-1": "it is not in the lock",
        }
    assert reasons(run) == expected
    assert "Run `dbt-grounded lock`" in run.output
    assert not run.success
    assert not project.tables()


def test_a_stale_lock_stops_only_what_is_selected_and_only_commands_that_write(dbt, project):
    project.write({"models/edited.sql": f"select email from {CUSTOMERS}"})
    assert dbt(project.directory, "run", "--select", "untouched").success
    assert dbt(project.directory, "compile", "--select", "edited").success
    assert not dbt(project.directory, "test", "--select", "grounded_lock", "--store-failures").success
    rows = project.query("select model from main_dbt_test__audit.grounded_lock")
    assert sorted(rows) == [("edited",), ("names_it",)]

    assert not dbt(project.directory, "run", "--select", "edited", env={"DBT_GROUNDED": "of"}).success
    assert project.tables() == {"untouched"}
    run = dbt(project.directory, "build", "-s", "edited", "grounded_lock", env={"DBT_GROUNDED": "warn"})
    assert run.success, run.output
    assert "NOTHING IS STOPPED" in run.output
    assert "edited" in reasons(run)
    run = dbt(project.directory, "run", "--select", "edited", env={"DBT_GROUNDED": "off"})
    assert run.success
    assert "NOTHING IS CHECKED" in run.output


def test_a_failure_an_expiry_and_a_bad_merge_each_stop_their_model(dbt, lock, project, tmp_path):
    hostile = "\"it's {{ '{{ 1 }} {% if %} {# \\\\' }}\""
    project.write({"models/leak.sql": f"select email as {hostile} from {CUSTOMERS}"})
    assert dbt(project.directory, "parse").success
    shutil.copy(project.directory / "target/manifest.json", tmp_path)
    assert lock(project.directory) == 2

    def age(lock):
        line = lock["model.shop.tagged"]
        assert line["expires"] == "2999-01-01"
        line["expires"] = "2020-01-01"
        line["seal"] = seal(line, ["source.shop.raw.customers"], lock)
        # As if another branch had given `middle` other columns.
        line = lock["model.shop.middle"]
        line["facts"] = "0" * 16
        line["seal"] = seal(line, ["model.shop.parent"], lock)

    relock(project, age)
    found = reasons(dbt(project.directory, "run"))
    assert found.pop("leak").startswith("it failed: column `it's {{ 1 }} {% if %} {# \\` carries pii")
    assert found == {
        "tagged": "it passed by an `allow` or `declassify` entry that expired on 2020-01-01",
        "child": "it was locked with other parents, macros or policy than the lock now has",
    }
    modified = dbt(project.directory, "ls", "--select", "state:modified", "--state", tmp_path)
    assert modified.success
    assert not re.search(r"^(shop|grounded)\.", modified.output, re.MULTILINE)


def test_a_macro_that_overrides_one_of_dbts_concerns_every_model(dbt, lock, project):
    if OTHER_DBT:
        run = dbt(project.directory, "run", "--select", "edited")
        assert "EDITS TO THEM ARE NOT CHECKED" in run.output
        return
    override = "{% macro source(a, b) %}{{ return(builtins.source(a, b)) }}{% endmacro %}"
    project.write({"macros/source.sql": override})
    found = reasons(dbt(project.directory, "run", "--select", "edited"))
    assert found == {"edited": "it depends on the new macro `source`, which may override another"}


def test_a_wider_policy_an_old_lock_a_conflict_and_no_lock_each_stop_everything(dbt, project):
    def reason(**settings):
        given = json.dumps({"grounded": {"catalog_file": "catalog.json", **POLICY, **settings}})
        run = dbt(project.directory, "run", "--select", "edited", "--vars", given)
        assert run.success == (not reasons(run)), run.output
        return reasons(run).get("edited")

    assert reason(allow=[{"classification": "pii"}]) == "the policy in `vars.grounded` has changed"
    limits = {"lock": {"max_age_days": 7}, "write_back": False}
    relock(project, lambda lock: lock.update(checked="2020-01-01"))
    assert reason(**limits) == "the lock was not checked against DataHub in the last 7 days"
    file = project.directory / LOCK
    file.write_text(file.read_text("utf-8").replace('"policy"', '<<<<<<< HEAD\n"policy"'), "utf-8")
    assert "merge conflict" in reason(**limits)
    file.unlink()
    assert "there is no lock" in reason(**limits)
    assert not project.tables()


def test_a_retry_is_gated_too(dbt, project):
    project.query("alter table raw.customers rename id to gone")
    assert not dbt(project.directory, "run", "--select", "edited").success
    project.write({"models/edited.sql": f"select email from {CUSTOMERS}"})
    assert "edited" in reasons(dbt(project.directory, "retry"))
    assert not project.tables()


@pytest.mark.skipif(bool(OTHER_DBT), reason="dbt 2 takes a column's tags only from its config")
def test_a_top_level_column_tag_counts_even_if_the_model_has_it_too(dbt, project):
    schema = yaml.safe_load((project.directory / "models/schema.yml").read_bytes())
    schema["models"][0]["columns"][1]["tags"] = ["daily"]
    project.write({"models/schema.yml": schema})
    assert "untouched" in reasons(dbt(project.directory, "run", "--select", "untouched"))


def test_settings_scoped_to_the_project_turn_the_gate_on(dbt, project):
    settings = {"grounded": {"catalog_file": "catalog.json", **POLICY}}
    project.configure(False, models={"shop": MODELS}, vars={"shop": settings})
    project.write({"models/edited.sql": f"select email from {CUSTOMERS}"})
    run = dbt(project.directory, "run", "--select", "edited")
    assert reasons(run) == {"edited": "it has changed since the lock was written"}
    assert not project.tables()


def test_a_labelled_seed_is_stopped_and_the_lock_reads_dbts_catalog(dbt, lock, project):
    # A column has had a `config` since dbt 1.10, and dbt 2 takes nothing else.
    tags = {"tags": ["pii"]} if version("dbt-core").startswith("1.9.") else {"config": {"tags": ["pii"]}}
    labelled = {"name": "people", "columns": [{"name": "email", **tags}]}
    columns = {name: {"name": name, "index": n} for n, name in enumerate(("id", "ssn"))}
    orders = {"metadata": {"database": "shop", "schema": "raw", "name": "orders"}, "columns": columns}
    project.write(
        {
            "seeds/people.csv": "email\nada@example.com\n",
            "seeds/people.yml": {"seeds": [labelled]},
            "models/reads_orders.sql": "select * from {{ source('raw', 'orders') }}",
            "target/catalog.json": json.dumps({"sources": {"source.shop.raw.orders": orders}}),
        }
    )
    assert lock(project.directory) == 2
    found = reasons(dbt(project.directory, "build"))
    assert found.keys() == {"people", "reads_orders"}
    assert "`ssn`" in found["reads_orders"]
    assert not project.tables()


def test_the_plugin_wins_over_a_stale_lock(project):
    project.write({"models/edited.sql": f"select id + 1 as next from {CUSTOMERS}"})
    run = project.dbt("build", "--select", "edited", "grounded_lock")
    assert run.success, run.output
    assert run.statuses["grounded_lock"] == run.statuses["grounded_edited"] == "pass"


def test_a_project_that_wants_only_the_mask_is_not_gated(dbt, project):
    (project.directory / LOCK).unlink()
    project.configure(False)
    calls = ("'null', 0", "'id', 0", r"""'id', "it's \\" """)
    replacements = ", ".join(f"{{{{ grounded.mask({call}) }}}}" for call in calls)
    project.write({"models/edited.sql": f"select {replacements} from {CUSTOMERS} limit 1"})
    run = dbt(project.directory, "build", "--select", "edited", "package:grounded")
    assert run.success, run.output
    assert project.tables() == {"edited"}
    assert project.query("from edited") == [(None, 0, "it's \\")]
