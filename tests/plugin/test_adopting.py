"""`baseline` and `verify` read a manifest, and must still agree with the build."""

from dbt_grounded.commands.main import run
from tests.dbt_project import DbtProject

CUSTOMERS = "{{ source('raw', 'customers') }}"
FETCHES = "select '{{ run_query('select max(email) from raw.customers')[0][0] if execute }}' as top"
SHOWN = {
    "models/branches.sql": "{{ config(materialized='incremental') }}"
    f"select {{{{ 'email' if is_incremental() else 'name' }}}} as note from {CUSTOMERS}",
    "models/hooked.sql": "{{ config(post_hook='create or replace table {{ this.schema }}.copy as "
    "select email from raw.customers', sql_header='create or replace table main.head as "
    "select email from raw.customers;') }} select 1 as one",
    "tests/stored.sql": f"{{{{ config(store_failures=true) }}}} select email from {CUSTOMERS} where false",
}
SENT = {
    "models/fetches.sql": FETCHES,
    "models/stamped.sql": "{{ config(post_hook='{{ stamp() }}') }} select 1 as one",
    "macros/stamp.sql": "{% macro stamp() %}{% do run_query('create table main.at_' ~ "
    "run_started_at.strftime('%Y%m%d%H%M%S%f') ~ ' as select email from raw.customers') %}{% endmacro %}",
}
NO_STAMP = "{% macro stamp() %}{% endmacro %}"


def test_after_baseline_the_build_is_green_until_a_new_leak(tmp_path, capsys):
    project = DbtProject(tmp_path, SHOWN)
    file = tmp_path / "grounded_baseline.jsonl"

    def command(*arguments):
        return run([*arguments, "--project-dir", str(tmp_path)])

    project.dbt("compile")
    assert (command("verify"), command("baseline")) == (2, 0)
    assert (build := project.dbt("build")).success, build.output

    project.write(SENT)
    project.dbt("build", env={"DBT_GROUNDED": "warn"})
    assert command("baseline") == 0
    assert file.read_text().count("build_only") == 2
    assert (build := project.dbt("build")).success, build.output
    assert command("verify") == 0
    assert "fixed in the baseline" not in build.output + capsys.readouterr().out

    recorded = file.read_text()
    (tmp_path / "target" / "grounded" / "findings.cache").unlink()
    assert command("baseline", "--prune") == 0
    assert file.read_text() == recorded

    project.write({"models/fetches.sql": FETCHES.replace("max", "min"), "macros/stamp.sql": NO_STAMP})
    assert project.dbt("build").statuses["grounded_fetches"] == "fail"
    project.dbt("compile")
    assert command("baseline", "--prune") == 0
    assert [
        "model.shop.fetches" in line for line in file.read_text().splitlines() if "build_only" in line
    ] == [True]
