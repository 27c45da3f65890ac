"""The warehouse differs from the SQL and the catalog. One project plays every history at once.

Only `models/staging` may hold personal data, and every personal value contains `SECRET`.
"""

import os
import re
import shutil
from importlib.metadata import version
from types import SimpleNamespace

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject, PostgresProject
from tests.postgres import postgres  # noqa: F401

HAS_FUNCTIONS = not version("dbt-core").startswith(("1.9.", "1.10."))
PEOPLE = "{{ source('raw', 'people') }}"
INCREMENTAL = "{{ config(materialized='incremental', on_schema_change='append_new_columns') }}"
VIEW = "{{ config(materialized='view') }}"
RAW, MASKED = f"select id, email as x from {PEOPLE}", f"select id, cast('hidden' as text) as x from {PEOPLE}"
SNAPSHOT = """{{% snapshot stg_history %}}
{{{{ config(target_schema=target.schema, unique_key='id', strategy='check', check_cols=['id']) }}}}
{}
{{% endsnapshot %}}"""

# The columns that DataHub lists for each source, then the row that the warehouse has.
SOURCES = {
    "people": ("id, email #pii, country", "1 as id, 'SECRET' as email, 'GB' as country"),
    "gains_phone": ("id", "1 as id, 'SECRET' as phone"),
    "gains_in_yaml": ("id", "1 as id, 'SECRET' as extra"),
    "gains_in_ui": ("id", "1 as id, 'SECRET' as extra"),
    "gains_harmless": ("id", "1 as id, 'blue' as colour"),
    "renamed": ("id, colour", "1 as id, 'blue' as shade"),
    "notes": ("id, note, country", "1 as id, 'none' as note, 'GB' as country"),
    "reordered": ("id, email #pii, country", "1 as id, 'GB' as country, 'SECRET' as email"),
}
BEFORE = {
    "models/staging/stg_dropped.sql": INCREMENTAL + RAW,
    "snapshots/stg_history.sql": SNAPSHOT.format(RAW),
    "models/staging/stg_masked.sql": INCREMENTAL + RAW,
    "models/staging/stg_unselected.sql": RAW,
    "models/staging/stg_deleted.sql": RAW,
    "models/staging/stg_unmasked.sql": INCREMENTAL + MASKED,
    "models/existing_view.sql": VIEW + "select x from {{ ref('stg_unmasked') }}",
    "models/staging/stg_was_view.sql": VIEW + RAW,
    "models/staging/stg_stale.sql": MASKED,
}
EDITS = {
    "models/staging/stg_dropped.sql": INCREMENTAL + f"select id from {PEOPLE}",
    "snapshots/stg_history.sql": SNAPSHOT.format(f"select id from {PEOPLE}"),
    "models/staging/stg_masked.sql": INCREMENTAL + MASKED,
    "models/staging/stg_unselected.sql": MASKED,
    "models/staging/stg_unmasked.sql": INCREMENTAL + RAW,
    "models/staging/stg_was_view.sql": INCREMENTAL + MASKED,
}
CURED_BY_A_REBUILD = {
    "dropped_column": "select * from {{ ref('stg_dropped') }}",
    "old_rows": "select x from {{ ref('stg_masked') }}",
    "unselected_parent": "select x from {{ ref('stg_unselected') }}",
}
LEAKS = CURED_BY_A_REBUILD | {
    "new_phone": "select * from {{ source('raw', 'gains_phone') }}",
    "new_in_yaml": "select * from {{ source('raw', 'gains_in_yaml') }}",
    "new_in_ui": "select * from {{ source('raw', 'gains_in_ui') }}",
    "dropped_from_snapshot": "select * from {{ ref('stg_history') }}",
    "deleted_parent": "select x from main.stg_deleted",
    "union_of_stars": "select country from (select * from {{ source('raw', 'notes') }} "
    "union all select * from {{ source('raw', 'reordered') }}) as both_tables",
}
WARNED = {
    "lists_new_column": "select id, colour from {{ source('raw', 'gains_harmless') }}",
    "uses_new_name": "select id, shade from {{ source('raw', 'renamed') }}",
}
CLEAN = {
    "other_column": "select id from {{ ref('stg_masked') }}",
    "view_was_replaced": "select x from {{ ref('stg_was_view') }}",
    "reads_stale": "select x from {{ ref('stg_stale') }}",
}
FUNCTION = {
    "functions/contact_of.sql": "select email from raw.people where id = wanted",
    "functions/all.yml": {
        "functions": [
            {
                "name": "contact_of",
                "arguments": [{"name": "wanted", "data_type": "int"}],
                "returns": {"data_type": "text"},
            }
        ]
    },
    # dbt-duckdb has no functions of its own.
    "macros/function.sql": "{% macro duckdb__scalar_function_sql(relation) %}"
    "create or replace macro {{ relation }}(wanted) as ({{ model.compiled_code }}){% endmacro %}",
    "models/calls_function.sql": "select {{ function('contact_of') }}(1) as x",
}
MACROS = """{% macro copy(what, source='raw.people') %}
  {% do run_query('create table main.copy_of_' ~ what ~ ' as select ' ~ what ~ ' from ' ~ source) %}
  {% do run_query('commit') if target.type == 'postgres' %}
{% endmacro %}"""
ALLOW = {
    "allow": [
        {"classification": "pii", "paths": ["models/staging", "snapshots"]},
        {"classification": "pii", "models": ["contact_of"], "targets": ["*contact_of"]},
    ]
}


def models(queries):
    return {f"models/{name}.sql": sql for name, sql in queries.items()}


def leaking(project, schema="main"):
    names = (name for name in project.tables(schema) if not name.startswith("stg_"))
    return {name for name in names if "SECRET" in str(project.query(f"select * from {schema}.{name}"))}


def start(request, directory):
    files = BEFORE | {"macros/copy.sql": MACROS}
    if request.param == "postgres":
        pytest.importorskip("dbt.adapters.postgres")
        project = PostgresProject(request.getfixturevalue("postgres"), directory, files)
    else:
        project = DbtProject(directory, files)
    database, catalog = getattr(project, "dbname", "shop"), CatalogFile(platform=request.param)
    for name, (columns, row) in SOURCES.items():
        project.query(f"create table raw.{name} as select {row}")
        catalog.table(f"{database}.raw.{name}", columns, edited="extra #pii" if name == "gains_in_ui" else ())
    catalog.table(f"{database}.main.stg_deleted", "id, x")
    catalog.table(f"{database}.main.stg_stale", "id, x #pii")
    catalog.write(directory / "catalog.json")
    tagged = {"gains_in_yaml": [{"name": "extra", "tags": ["pii"]}]}
    tables = [{"name": name, "columns": tagged.get(name, [])} for name in SOURCES]
    project.write({"models/sources.yml": {"sources": [{"name": "raw", "tables": tables}]}})
    project.configure(ALLOW)
    return project


@pytest.fixture(scope="module", params=["duckdb", "postgres"])
def history(request, tmp_path_factory):
    project = start(request, directory := tmp_path_factory.mktemp("drift"))
    first = project.dbt("build")
    assert first.success, first.output
    # As in a fresh checkout, nothing but the warehouse knows what the first build wrote.
    shutil.move(directory / "target", directory / "state")
    (directory / "models/staging/stg_deleted.sql").unlink()
    misspelt = {"misspelt": "select shape from {{ source('raw', 'renamed') }}"}
    project.write(EDITS | models(LEAKS | WARNED | CLEAN | misspelt) | (FUNCTION if HAS_FUNCTIONS else {}))
    second = project.dbt("build", "--exclude", "stg_unselected", "existing_view")
    return SimpleNamespace(
        project=project,
        run=second,
        leaking=leaking(project),
        log=(directory / "logs/dbt.log").read_text("utf-8"),
    )


@pytest.fixture
def project(history):
    """For more commands after the history. Outside CI they run on DuckDB only, to keep the suite quick."""
    if isinstance(history.project, PostgresProject) and not os.environ.get("CI"):
        pytest.skip("CI is not set")
    return history.project


def test_no_open_table_or_view_has_a_personal_value(history):
    assert history.leaking == set()


@pytest.mark.parametrize("name", [*LEAKS, *["calls_function"] * HAS_FUNCTIONS])
def test_the_leak_is_refused(history, name):
    assert history.run.statuses[name] == "error", history.run.output
    assert "error[sensitive-output]" in history.run.message(f"grounded_{name}")


def test_many_tables_are_described_in_bulk(history):
    if isinstance(history.project, PostgresProject):
        asked = history.log.split("On dbt-grounded: ")[1:]
        assert sum("table_database" in query[:600] for query in asked) == 1
        assert sum(bool(re.search(r"table_name = 'gains_\w+'", query[:900])) for query in asked) < 4
    else:
        assert "duckdb_columns" not in history.log


def test_old_rows_call_for_a_full_refresh(history):
    assert history.run.statuses["stg_masked"] == "success"
    assert "--full-refresh" in history.run.message("grounded_old_rows")


def test_a_model_is_refused_for_what_an_existing_view_would_serve(history):
    assert history.run.statuses["stg_unmasked"] == "error"
    assert "existing_view" in history.run.message("grounded_stg_unmasked")
    assert history.project.query("select x from main.existing_view") == [("hidden",)]


@pytest.mark.parametrize("name", WARNED)
def test_a_column_that_only_the_warehouse_has_is_a_warning(history, name):
    assert history.run.statuses[name] == "success", history.run.output
    assert "warn[uncatalogued-column]" in history.run.message(f"grounded_{name}")


def test_a_column_that_the_warehouse_lacks_too_is_an_error(history):
    assert "error[unknown-column]" in history.run.message("grounded_misspelt")


@pytest.mark.parametrize("name", CLEAN)
def test_it_raises_no_alarm(history, name):
    assert history.run.statuses[f"grounded_{name}"] == "pass", history.run.message(f"grounded_{name}")
    assert history.run.statuses[name] == "success"


def test_a_label_on_a_masked_column_is_stale(history):
    assert "warn[stale-label]" in history.run.message("grounded_stg_stale")


def test_an_operation_may_not_copy_personal_data(project):
    run = project.dbt("run-operation", "copy", "--args", {"what": "x", "source": "main.stg_masked"})
    assert not run.success
    assert "carries pii into" in run.output
    assert project.dbt("run-operation", "copy", "--args", {"what": "country"}).success
    assert {name for name in project.tables() if name.startswith("copy_")} == {"copy_of_country"}


def test_a_clone_is_judged_by_its_sql_and_by_what_its_source_holds(project):
    """Policy no longer allows two of the models, and one of those has been masked since it was built."""
    project.configure({"allow": [{"classification": "pii", "models": ["stg_masked"]}]})
    dev = ("--state", project.directory / "state", "--target", "dev")
    clones = {
        "stg_masked": "success",
        "stg_stale": "success",
        "stg_unselected": "error",
        "stg_unmasked": "error",
    }
    run = project.dbt("clone", "-s", *clones, *dev)
    assert run.statuses == clones, run.output
    assert project.tables("dev") == {"stg_masked", "stg_stale"}
    run = project.dbt("run", "-s", "old_rows", "other_column", "--target", "dev")
    project.configure(ALLOW)
    assert run.statuses == {"old_rows": "error", "other_column": "success"}, run.output
    assert not leaking(project, "dev")


def test_a_rebuild_clears_the_record(project):
    rebuilt = project.dbt("run", "--full-refresh", "-s", "stg_dropped", "stg_masked", "stg_unselected")
    run = project.dbt("run", "-s", *CURED_BY_A_REBUILD)
    assert rebuilt.success and run.success, run.output
    assert not leaking(project)
    rows = project.query("select count(*) from main.grounded_record where table_name = 'stg_masked'")
    assert rows == [(1,)]
