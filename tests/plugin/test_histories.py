"""Histories that the random ones do not play. One project has them all, and only staging may hold emails."""

from tests.dbt_project import DbtProject, raw_catalog

CUSTOMERS = "{{ source('raw', 'customers') }}"
INCREMENTAL = "{{ config(materialized='incremental') }}"
VIEW_IN_BI = "{{ config(materialized='view', schema='bi') }}"
PLAIN, MASKED = f"select id, email as v from {CUSTOMERS}", f"select id, 'hidden' as v from {CUSTOMERS}"


def test_each_leak_is_refused(tmp_path):
    catalog = raw_catalog()
    catalog.table("shop.raw.people", "id, info.city")
    before = {
        "models/staging/declassified.sql": f"{INCREMENTAL} select id, reverse(email) as v from {CUSTOMERS}",
        "models/staging/history.sql": PLAIN,
        "models/staging/under_old_view.sql": MASKED,
        "models/old_view.sql": VIEW_IN_BI + "from {{ ref('under_old_view') }}",
    }
    settings = {"allow": [{"classification": "pii", "paths": ["models/staging"]}]}
    project = DbtProject(tmp_path, before, grounded=settings, catalog=catalog)
    project.query(
        "create table raw.people as select 1 id, {city: 'Oslo', email: 'a@example.com', size: 2} info"
    )
    assert project.dbt("run").success

    (tmp_path / "models/old_view.sql").unlink()
    project.configure(
        settings | {"declassify": [{"classification": "pii", "models": ["declassified"], "columns": ["v"]}]}
    )
    project.write(
        {
            "models/staging/declassified.sql": f"{INCREMENTAL} select id, email[-3:] v from {CUSTOMERS}",
            "models/staging/history.sql": MASKED + " union all select id, v from {{ this }}",
            "models/staging/under_old_view.sql": PLAIN,
            "models/old_rows.sql": "from {{ ref('declassified') }}",
            "models/copied_rows.sql": "from {{ ref('history') }}",
            "models/new_field.sql": "select info from raw.people",
            "models/harmless_field.sql": "select info.size from raw.people",
        }
    )
    run = project.dbt("run")
    refused = {name for name, status in run.statuses.items() if status != "success"}
    assert refused == {"under_old_view", "old_rows", "copied_rows", "new_field"}, run.output
    assert "Drop `shop.main_bi.old_view`" in run.message("under_old_view")
    assert "Drop the table first" in run.message("copied_rows")
    assert project.query("select distinct v from main_bi.old_view") == [("hidden",)]
    assert project.dbt("run", "-s", "copied_rows").statuses == {"copied_rows": "error"}
