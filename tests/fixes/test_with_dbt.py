"""The fixed files build, and the rows show that nothing leaks."""

from dbt_grounded.commands.main import run
from tests.dbt_project import DbtProject

FILES = {
    "models/base.sql": "{{ config(materialized='ephemeral') }}\n"
    "select id, contry, email from {{ source('raw', 'customers') }}",
    "models/people.sql": "{{- config(materialized='incremental') -}}\n\n"
    "select\n  id,\n  email,\n  {% for n in 'ab' %}upper(countri) as {{ n }}, {% endfor %}1 as one\n"
    "from {{ ref('base') }}\n"
    "{% if is_incremental() %}where id > (select max(id) from {{ this }}) and countri > ''{% endif %}\n",
    "models/copy.sql": "select * from {{ ref('people') }}",
    "snapshots/history.sql": "{% snapshot history %}\n"
    "{{ config(target_schema='main', unique_key='id', strategy='check', check_cols='all') }}\n"
    "select id, totla from {{ source('raw', 'orders') }}\n{% endsnapshot %}\n",
}


def test_ephemeral_incremental_and_snapshot_files_are_fixed(tmp_path):
    project = DbtProject(tmp_path, FILES, grounded={"masking_functions": ["mask_email"]})
    (tmp_path / "models/people.sql").write_bytes(FILES["models/people.sql"].replace("\n", "\r\n").encode())
    project.query("create macro mask_email(address) as 'hidden'")
    assert project.dbt("compile").success

    assert run(["verify", "--fix", "--unsafe-fixes", "--project-dir", str(tmp_path)]) == 0

    expected = (
        FILES["models/people.sql"]
        .replace("countri", "country")
        .replace("email", "mask_email(email) as email")
    )
    assert (tmp_path / "models/people.sql").read_bytes() == expected.replace("\n", "\r\n").encode()
    built = project.dbt("build")
    assert built.success, built.output
    assert project.query("select email, a from copy order by id") == [("hidden", "GB"), ("hidden", "SE")]
    assert project.query("select sum(total) from history") == [(30,)]
