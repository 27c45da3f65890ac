"""Grants, masks and semantic definitions that are edited after locking."""

from tests.lock.plain_dbt import install_declared, portable_project
from tests.lock.test_gate import CUSTOMERS, reasons
from tests.semantic.definitions import LEAKING, MARTS, MARTS_MAY_HOLD, layer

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
