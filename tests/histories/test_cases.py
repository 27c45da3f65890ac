"""Faults that histories found, cut down. One project plays them all at once.

Only `models/staging` may hold personal data, and every personal value contains `@`.
"""

from types import SimpleNamespace

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject, PostgresProject
from tests.postgres import postgres  # noqa: F401

CUSTOMERS = "{{ source('raw', 'customers') }}"
CLEAN, RAW = f"select id, country from {CUSTOMERS}", f"select id, country, email from {CUSTOMERS}"
MASKED = f"select id, country, 'hidden' as email from {CUSTOMERS}"
VIEW = "{{ config(materialized='view') }}"


def incremental(on_schema_change):
    return f"{{{{ config(materialized='incremental', on_schema_change='{on_schema_change}') }}}}"


def star(parent):
    return f"select * from {{{{ ref('{parent}') }}}}"


def only_id(parent):
    return f"select id from {{{{ ref('{parent}') }}}}"


def country_of_union(parent):
    return f"select country from ({star(parent)} union all select * from {CUSTOMERS}) as unioned"


def with_alias(table):
    """Only an alias is named `email`, so the union's columns line up."""
    other = f"select id, email as contact, country from {CUSTOMERS}"
    return f"select country as email from (select * from {table} union all {other}) as unioned"


LINED_UP = f"select id, name, 'hidden' as email, country from {CUSTOMERS}"
SWAPPED = f"select id, name, country, 'hidden' as email from {CUSTOMERS}"
UNION = f"{star('stg_not_widened')} union all {star('stg_widened')}"
APPEND, SYNC = incremental("append_new_columns"), incremental("sync_all_columns")

# Each model's SQL in three builds. None leaves the model out of that build, and as it was.
MODELS = {
    "stg_gains_column": (CLEAN, RAW, None),
    "star_view": (VIEW + star("stg_gains_column"), None, None),
    "stg_above_views": (CLEAN, RAW, None),
    "stg_between": (VIEW + star("stg_above_views"), None, None),
    "view_of_view": (VIEW + star("stg_between"), None, None),
    "stg_appends_column": (APPEND + CLEAN, APPEND + RAW, None),
    "selected_view": (VIEW + star("stg_appends_column"), VIEW + star("stg_appends_column"), None),
    "stg_reordered": (LINED_UP, SWAPPED, None),
    "union_view": (VIEW + country_of_union("stg_reordered"), None, None),
    "stg_same_order": (LINED_UP, LINED_UP, None),
    "unmoved_view": (VIEW + country_of_union("stg_same_order"), None, None),
    "stg_mended_below": (CLEAN, RAW, None),
    "mended_view": (VIEW + star("stg_mended_below"), VIEW + only_id("stg_mended_below"), None),
    "stg_not_mended": (CLEAN, RAW, None),
    "failing_view": (
        VIEW + star("stg_not_mended"),
        VIEW + only_id("stg_not_mended") + " where no_such()",
        None,
    ),
    "stg_mended_between": (CLEAN, RAW, None),
    "stg_narrowed": (VIEW + star("stg_mended_between"), VIEW + only_id("stg_mended_between"), None),
    "harmless_view": (VIEW + star("stg_narrowed"), VIEW + only_id("stg_narrowed") + " where no_such()", None),
    "stg_synced": (SYNC + RAW, SYNC + CLEAN, SYNC + MASKED),
    "reads_synced": (None, None, star("stg_synced")),
    "stg_ignored": (incremental("ignore") + CLEAN, incremental("ignore") + RAW, APPEND + MASKED),
    "reads_ignored": (None, None, star("stg_ignored")),
    "stg_kept": (APPEND + RAW, APPEND + CLEAN, APPEND + MASKED),
    "reads_kept": (None, None, star("stg_kept")),
    "stg_loses_column": (RAW, CLEAN, None),
    "stg_broken_view": (VIEW + "select id, email from {{ ref('stg_loses_column') }}", None, None),
    "stg_below_broken_view": (star("stg_broken_view"), None, None),
    "reads_past_broken_view": (None, None, only_id("stg_below_broken_view")),
    "aliased_like_a_lost_column": (None, None, with_alias("{{ source('raw', 'moved') }}")),
    "stg_yet_to_gain": (f"select id, email as contact, country from {CUSTOMERS}", None, None),
    "aliased_like_a_coming_column": (None, None, with_alias("{{ ref('stg_yet_to_gain') }}")),
    "stg_widened": (RAW, f"select id, name, country, email from {CUSTOMERS}", None),
    "stg_not_widened": (MASKED, None, None),
    "stg_uneven_table": (UNION, None, None),
    "stg_uneven_view": (VIEW + UNION, None, None),
    "stg_below_uneven_view": (star("stg_uneven_view"), None, None),
    "id_of_uneven_table": (None, None, only_id("stg_uneven_table")),
    "id_past_uneven_view": (None, None, only_id("stg_below_uneven_view")),
    "all_of_uneven_table": (None, None, star("stg_uneven_table")),
    "all_of_uneven_view": (None, None, star("stg_uneven_view")),
    "reads_renamed": (None, None, "select * from {{ source('raw', 'renamed') }}"),
}
NEVER_BUILT = {
    "models/staging/stg_yet_to_gain.sql": f"select id, email as contact, country, email from {CUSTOMERS}"
}


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    catalog = CatalogFile()
    catalog.table("shop.raw.customers", "id, name, email #pii, country")
    catalog.table("shop.raw.renamed", "id")
    catalog.table("shop.raw.moved", "id, email #pii, country")
    renamed = {"name": "renamed", "columns": [{"name": "memo", "tags": ["pii"]}]}
    tables = [{"name": "customers"}, {"name": "moved"}, renamed]
    project = DbtProject(
        tmp_path_factory.mktemp("cases"),
        {"models/sources.yml": {"sources": [{"name": "raw", "tables": tables}]}},
        grounded={"allow": [{"classification": "pii", "paths": ["models/staging"]}]},
        catalog=catalog,
    )
    project.query("create table raw.renamed as select id, email as remark from raw.customers")
    project.query("create table raw.moved as select id, email as remark, country from raw.customers")
    runs = []
    for turn in range(3):
        built = {name: versions[turn] for name, versions in MODELS.items() if versions[turn]}
        folders = {name: "models/staging" if name.startswith("stg_") else "models" for name in built}
        project.write({f"{folders[name]}/{name}.sql": sql for name, sql in built.items()})
        runs.append(project.dbt("run", "-s", *built))
        project.write(NEVER_BUILT)
    assert runs[0].success, runs[0].output
    return SimpleNamespace(project=project, second=runs[1], third=runs[2])


def test_no_open_table_or_view_has_a_personal_value(played):
    open_tables = [name for name in played.project.tables() if not name.startswith("stg_")]
    assert [name for name in open_tables if "@" in str(played.project.query(f"from {name}"))] == []


@pytest.mark.parametrize(
    ("model", "view"),
    [
        ("stg_gains_column", "star_view"),
        ("stg_above_views", "view_of_view"),
        ("stg_appends_column", "selected_view"),
        ("stg_reordered", "union_view"),
    ],
)
def test_a_model_is_refused_for_what_its_new_columns_do_to_a_view(played, model, view):
    assert f"the existing view `shop.main.{view}` would serve pii" in played.second.message(model)


@pytest.mark.parametrize("model", ["stg_same_order", "stg_mended_below", "mended_view"])
def test_a_view_that_stays_clean_stops_nothing(played, model):
    assert played.second.statuses[model] == "success"


def test_a_view_that_the_run_failed_to_mend_is_dropped_only_if_it_serves_the_data(played):
    assert {"failing_view", "harmless_view"} & played.project.tables() == {"harmless_view"}
    assert "The view shop.main.failing_view was not rebuilt" in played.second.output


@pytest.mark.parametrize("model", ["reads_synced", "reads_ignored"])
def test_a_column_that_dbt_dropped_or_never_added_starts_out_empty(played, model):
    assert played.third.statuses[model] == "success"


@pytest.mark.parametrize("model", ["aliased_like_a_lost_column", "aliased_like_a_coming_column"])
def test_an_alias_adds_no_column_to_a_table(played, model):
    assert played.third.statuses[model] == "success", played.third.message(model)


def test_a_broken_view_among_the_ancestors_stops_nothing(played):
    assert played.third.statuses["reads_past_broken_view"] == "success", played.third.output


@pytest.mark.parametrize("model", ["id_of_uneven_table", "id_past_uneven_view"])
def test_a_union_that_no_longer_lines_up_spreads_no_label(played, model):
    assert played.third.statuses[model] == "success", played.third.message(model)


@pytest.mark.parametrize(
    "model", ["reads_kept", "reads_renamed", "all_of_uneven_table", "all_of_uneven_view"]
)
def test_the_leak_is_refused(played, model):
    assert "carries pii" in played.third.message(model)


def test_on_postgres_a_view_that_the_run_failed_to_mend_is_dropped(tmp_path, postgres):  # noqa: F811
    allow = {"allow": [{"classification": "pii", "models": ["stg"]}]}
    files = {
        "models/stg.sql": APPEND + MASKED.replace("'hidden'", "''::text"),
        "models/mart.sql": VIEW + star("stg"),
    }
    project = PostgresProject(postgres, tmp_path, files, grounded=allow)
    catalog = CatalogFile(platform="postgres")
    catalog.table(f"{project.dbname}.raw.customers", "id, name, email #pii, country")
    catalog.write(tmp_path / "catalog.json")
    assert project.dbt("run").success
    project.write(
        {"models/stg.sql": APPEND + RAW, "models/mart.sql": VIEW + only_id("stg") + " where no_such()"}
    )
    assert project.dbt("run").statuses == {"stg": "success", "mart": "error"}
    assert project.tables() == {"stg"}
