"""The conformance project on each adapter. Its steps share their builds, so it is one test."""

import pytest

from dbt_grounded import verify
from tests.adapters.cases import BATCH, CUSTOM_MATERIALIZATIONS, OTHER_LEAKS, cases_of
from tests.adapters.harness import Shop

SOURCES = {
    "customers": "id, email #pii, country, seen",
    "contacts": "id, email #pii",
    "countries": "id, country",
}
CREATE_TABLE_AS = """
{% macro create_table_as(temporary, relation, compiled_code, language='sql') %}
  {{ return(dbt.create_table_as(temporary, relation, compiled_code, language, **kwargs)) }}
{% endmacro %}
"""


def write_cases(shop, prefix):
    """Returns the models that serve each case's column."""
    cases = {f"{prefix}_{name}": case for name, case in cases_of(shop.adapter).items()}
    for name, case in cases.items():
        shop.write(case.files(name, shop.schema))
    return {name + case.served_by for name, case in cases.items()}


@pytest.mark.slow
def test_a_clean_project_is_green_and_leaking_rows_never_appear(worker, tmp_path):
    shop = Shop(worker, tmp_path, "conformance", SOURCES)
    shop.write({"seeds/codes.csv": "code,title\nGB,Britain\n", "macros/custom.sql": CUSTOM_MATERIALIZATIONS})
    write_cases(shop, "open")
    held = write_cases(shop, "held")

    # The first build creates each table, and the second updates it.
    shop.build(*BATCH).assert_green()
    shop.build(*BATCH).assert_green()
    assert shop.personal_tables("_staging") >= held
    warned = {model.name: model.status for model in verify(tmp_path).models if model.findings}
    assert warned == {"open_custom": "warn", "held_custom": "warn"}

    # With these, dbt's own statements come from the project's macros.
    copies = "\n".join(shop.builtin_materializations()).replace("\n", "\r\n")
    shop.write({"macros/copies.sql": copies, "macros/create_table_as.sql": CREATE_TABLE_AS})
    shop.build(*BATCH).assert_green()
    shop.remove("macros/copies.sql", "macros/create_table_as.sql")

    others = OTHER_LEAKS["any"] | OTHER_LEAKS.get(shop.adapter, {})
    shop.write({f"models/{path}.sql": sql for path, sql in others.items()})
    leaking = write_cases(shop, "leak") | {path for path in others if not path.startswith("staging/")}
    refused = shop.build(*BATCH, "--select", "leak_*")
    assert not refused.success
    assert set().union(*refused.findings.values()) == {"sensitive-output"}, refused.output
    assert shop.personal_tables() == set()
    assert {
        model.name for model in verify(tmp_path, select="leak_*").models if model.blocked
    } >= refused.failed

    # The cases are real: without the gate, each one leaks.
    unchecked = shop.build(*BATCH, "--select", "leak_*", env={"DBT_GROUNDED": "off"})
    assert shop.personal_tables() >= leaking, unchecked.output
