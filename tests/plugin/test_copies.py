"""What the record keeps besides the project's own tables."""

from tests.dbt_project import DbtProject, raw_catalog

COPY = "create schema if not exists vault; create table vault.{} as select id, email as x from raw.customers"
MACRO = "{%% macro archive() %%}{%% do run_query('%s') %%}{%% endmacro %%}"


def test_what_a_hook_or_an_operation_copied_is_on_record(tmp_path):
    catalog = raw_catalog()
    for table in ("by_hook", "by_operation"):
        catalog.table(f"shop.vault.{table}", "id, x")
    files = {
        "models/copier.sql": f"{{{{ config(post_hook='{COPY.format('by_hook')}') }}}} select 1 as id",
        "macros/copy.sql": MACRO % COPY.format("by_operation"),
        "models/readers/a.sql": "select x from vault.by_hook",
        "models/readers/b.sql": "select x from vault.by_operation",
        "models/readers/ids.sql": "select id from vault.by_hook",
    }
    allow = [{"classification": "pii", "targets": ["vault.*"]}]
    project = DbtProject(tmp_path, files, grounded={"allow": allow}, catalog=catalog)
    assert project.dbt("run", "-s", "copier").success
    assert project.dbt("run-operation", "archive").success
    assert project.dbt("run", "-s", "readers").statuses == {"a": "error", "b": "error", "ids": "success"}
    assert project.tables() == {"copier", "ids"}


def test_an_installed_packages_view_is_recorded_after_a_full_parse(tmp_path):
    files = {
        "packages.yml": {"packages": [{"local": "dbt_packages/vendor"}]},
        "dbt_packages/vendor/dbt_project.yml": {"name": "vendor"},
        "dbt_packages/vendor/models/theirs.sql": "select email from raw.customers",
    }
    settings = {"allow": [{"classification": "pii", "packages": ["vendor"]}], "evidence": "evidence"}
    project = DbtProject(tmp_path, files, grounded=settings, models={"+materialized": "view"})
    run = project.dbt("build", "--no-partial-parse")
    assert run.success, run.output
    assert project.query("select table_name from grounded_record") == [("theirs",)]
