"""The semantic layer in the gates that have no plugin."""

from tests.cloud.conftest import cloud  # noqa: F401
from tests.cloud.standin import Job
from tests.cloud.test_cloud import step
from tests.lock.plain_dbt import OTHER_DBT, portable_project
from tests.lock.test_build import build, program, slow_on_dbt_core  # noqa: F401
from tests.semantic.definitions import LEAKING, MARTS, MARTS_MAY_HOLD, ON_THE_MODEL


def test_cloud_verifies_the_definitions_on_what_the_run_compiled(shop, cloud, capsys):  # noqa: F811
    shop.settings["allow"][0]["models"] = ["customers"]
    cloud.jobs = {1: Job([step(shop, "orders")]), 2: Job([step(shop, "customers")])}
    assert [shop.command("cloud", "--poll-interval", "0.001", "--job", job) for job in "12"] == [0, 2]
    assert "models: [semantic_model:customers]" in capsys.readouterr().out


@slow_on_dbt_core
def test_build_fails_for_a_definition_and_still_builds_the_models(tmp_path, build):  # noqa: F811
    files = MARTS | (ON_THE_MODEL if OTHER_DBT else LEAKING)
    project = portable_project(tmp_path, files, grounded={"allow": [MARTS_MAY_HOLD]})
    output = build(project, expect=2)
    refused = output.partition("Refused: ")[2]
    assert "semantic_model:customers" in refused
    assert ("metric:last_address" if OTHER_DBT else "saved_query:sales") in refused
    assert "customers" in project.tables()
