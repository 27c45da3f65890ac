"""Grants, masks and semantic definitions that are edited after locking."""

import pytest

from tests.lock.plain_dbt import OTHER_DBT, install_declared, portable_project
from tests.lock.test_gate import CUSTOMERS, reasons
from tests.semantic.definitions import FILE, LEAKING, MARTS, MARTS_MAY_HOLD, ON_THE_MODEL, layer

EMAILS = f"select email from {CUSTOMERS}"
POLICY = {
    "allow": [
        MARTS_MAY_HOLD,
        {"classification": "pii", "models": ["queue", "other_queue"], "readers": ["support", "support_dev"]},
        {"classification": "pii", "models": ["masked"], "masking_policy": True},
    ]
}


def properties(mask="masking policy hide", **grantees):
    column = {"name": "email", "data_type": "text", "constraints": [{"type": "custom", "expression": mask}]}
    models = [{"name": name, "config": {"grants": {"select": names}}} for name, names in grantees.items()]
    masked = {"name": "masked", "config": {"contract": {"enforced": True}}, "columns": [column]}
    return {"models/access.yml": {"models": [*models, masked]}}


@pytest.mark.skipif(bool(OTHER_DBT), reason="dbt 2 does not read this spec.")
@pytest.mark.slow
def test_what_widens_access_makes_the_lock_stale_and_other_roles_do_not(dbt, lock, tmp_path):
    files = dict.fromkeys(("models/queue.sql", "models/other_queue.sql", "models/masked.sql"), EMAILS)
    files |= MARTS | layer() | properties(queue=["support"], orders=["PUBLIC"])
    project = portable_project(tmp_path, files | {"seeds/codes.csv": "code\n1\n"}, grounded=POLICY)
    install_declared(project)
    assert lock(tmp_path) == 0

    project.write(properties(queue=["support_dev"], orders=["public", "anyone"], customers=["finance"]))
    run = dbt(tmp_path, "test", "--select", "grounded_lock", "--target", "dev")
    assert run.success, run.output

    project.write(LEAKING | properties("not null", customers=["public"], other_queue=["sales"]))
    project.configure(POLICY, seeds={"+grants": {"select": ["public"]}})
    run = dbt(tmp_path, "build")
    changed = "has changed since the lock was written"
    assert reasons(run) == {
        "codes": "it is not in the lock",
        "customers": "it is granted to public, which the lock has not verified",
        "other_queue": "it is granted to sales, which the lock has not verified",
        "masked": f"it {changed}",
        "semantic_model:customers": f"it {changed}",
        "metric:home_revenue": f"its ancestor `semantic_model:customers` {changed}",
        "metric:home_share": f"its ancestor `semantic_model:customers` {changed}",
        "saved_query:sales": f"it {changed}",
    }
    assert not project.tables()

    assert lock(tmp_path) == 2
    run = dbt(tmp_path, "build", "--select", "saved_query:sales")
    assert reasons(run)["saved_query:sales"].startswith("it failed: column `customer__contact` carries pii")


@pytest.mark.skipif(not OTHER_DBT, reason="It needs dbt 2.")
def test_dbt_2_sees_edits_to_the_semantic_layer_and_to_grants(dbt, lock, tmp_path):
    spec = ON_THE_MODEL[FILE].replace("contry", "country")
    policy = {"allow": [{"classification": "pii", "models": ["*"]}]}
    project = portable_project(tmp_path, MARTS | {FILE: spec}, grounded=policy)
    install_declared(project)
    assert dbt(tmp_path, "compile").success
    assert lock(tmp_path, "--manifest", tmp_path / "target/manifest.json") == 0
    run = dbt(tmp_path, "run", "--select", "customers")
    assert run.success, run.output

    granted = "config: {grants: {select: [public]}}\n    columns:"
    project.write({FILE: spec.replace("agg: count_distinct", "agg: min").replace("columns:", granted)})
    assert reasons(dbt(tmp_path, "run", "--select", "customers")) == {
        "customers": "it is granted to public, which the lock has not verified",
        "metric:addresses": "it has changed since the lock was written",
    }
