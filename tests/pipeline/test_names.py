import pytest

from dbt_grounded.common.names import nearest

COLUMNS = "id customer_id email data_source grace_period sla_applied_at total_amount FirstName tier"


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("emial", "email"),
        ("cust_id", "customer_id"),
        ("user_email", "email"),
        ("first_name", "FirstName"),
        ("amount_total", "total_amount"),
        ("amt", "total_amount"),
        ("race", None),
        ("day", None),
        ("customer_name", None),
        ("_", None),
    ],
)
def test_only_a_near_name_is_suggested(slip, meant):
    assert nearest(slip, COLUMNS.split(), limit=1) == ([meant] if meant else [])
