"""The semantic layer as real dbt parses and builds it."""

import json
import shutil
from importlib.metadata import version

import pytest

from dbt_grounded.commands.main import run
from tests.dbt_project import DbtProject
from tests.semantic.definitions import FILE, LEAKING, MARTS, MARTS_MAY_HOLD, ON_THE_MODEL, layer

OPENED = """
models:
  - name: customers
    access: public
    config: {grants: {select: [public]}}
exposures:
  - {name: campaign, type: dashboard, owner: {name: Growth}, depends_on: ["ref('customers')"]}
"""
PERMITTED = [
    MARTS_MAY_HOLD,
    {"classification": "pii", "models": ["semantic_model:customers"], "reason": "Support", "owner": "care"},
    {"classification": "pii", "models": ["saved_query:sales"], "targets": ["open.sales_by_contact"]},
]


def command(project, capsys, *arguments):
    capsys.readouterr()
    status = run([*map(str, arguments), "--project-dir", str(project.directory)])
    return status, capsys.readouterr().out


def test_one_pull_request_opens_a_mart_in_five_ways_and_each_is_named(tmp_path, capsys):
    project = DbtProject(tmp_path, MARTS | layer(), grounded={"allow": [MARTS_MAY_HOLD]})
    first = project.dbt("build")
    assert first.success, first.output
    assert first.statuses["grounded_metric_home_share"] == "pass"
    production = shutil.copytree(tmp_path / "target", tmp_path / "production")

    project.write(LEAKING)
    refused = project.dbt("build")
    assert refused.statuses["grounded_semantic_model_customers"] == "fail", refused.output
    assert "column `contact` carries pii" in refused.message("grounded_semantic_model_customers")
    assert f"{FILE}:10:16" in refused.message("grounded_semantic_model_customers")
    assert refused.statuses["sales"] == "error"
    assert "`customer__contact` carries pii into `shop.open.sales_by_contact`" in refused.message("sales")

    project.write({"models/marts/opened.yml": OPENED})
    assert project.dbt("compile").success
    status, out = command(project, capsys, "verify", "--format", "json")
    errors = {(m["name"], f["rule"], f["name"]) for m in json.loads(out)["models"] for f in m["findings"]}
    assert (status, errors) == (
        2,
        {
            ("customers", "sensitive-access", "public"),
            ("semantic_model:customers", "sensitive-output", "contact"),
            ("saved_query:sales", "sensitive-output", "customer__contact"),
        },
    )

    # Even where the policy permits all of it, a person has to look.
    project.configure({"allow": [PERMITTED[0] | {"readers": ["public"]}, *PERMITTED[1:]]})
    assert command(project, capsys, "verify")[0] == 0
    status, out = command(project, capsys, "impact", "--strict", "--state", production)
    assert status == 2
    assert "REVIEW_REQUIRED" in out
    (widens,) = (line for line in out.splitlines() if "Access widens" in line)
    for part in (
        "customers is granted to public",
        "customers becomes public",
        "semantic_model:customers serves contact (pii)",
        "saved_query:sales is exported to shop.open.sales_by_contact",
        "the exposure campaign is new",
    ):
        assert part in widens


@pytest.mark.skipif(not version("dbt-core").startswith("1.12"), reason="This spec came with dbt 1.12.")
def test_the_spec_that_is_written_on_the_model(tmp_path):
    project = DbtProject(tmp_path, MARTS | ON_THE_MODEL, grounded={"allow": [MARTS_MAY_HOLD]})
    built = project.dbt("build")
    models = project.artifact("grounded/report.json")["models"]
    assert {(m["name"], f["rule"], f["name"]) for m in models for f in m["findings"]} == {
        ("semantic_model:customers", "sensitive-output", "contact"),
        ("semantic_model:customers", "unknown-column", "contry"),
        ("metric:last_address", "sensitive-output", "last_address"),
    }, built.output
