"""The query that is kept for a view which a script creates."""

import pytest

from tests.sql.harness import all_flows, analysed, personal

CASES = """
duckdb     | create or replace view v as select email from customers | shop.main.v | email
duckdb     | create view bi.v (a, "B c") as select id, email from customers; select 1 | shop.bi.v | B c
duckdb     | create view v as with c as (from customers) select email as e from c -- note | shop.main.v | e
postgres   | create materialized view v as select email from customers with no data | shop.main.v | email
postgres   | create view v with (security_barrier = true) as (select email from customers) | shop.main.v | email
postgres   | create view v as select email from customers with local check option | shop.main.v | email
redshift   | create view v as select email from main.customers with no schema binding | shop.main.v | email
snowflake  | create secure view v (a comment 'as') copy grants as select email from customers | shop.main.v | a
snowflake  | create dynamic table v target_lag = '1 day' warehouse = w as select email from customers | shop.main.v | email
bigquery   | create view `p.d.v` (a options(description='x')) as select email from customers | p.d.v | a
databricks | create view v tblproperties ('a' = 'b') as select email from customers | shop.main.v | email
databricks | alter view v as select email from customers | shop.main.v | email
tsql       | create or alter view v with schemabinding as select email from customers | shop.main.v | email
trino      | create view v security invoker as select email from customers | shop.main.v | email
"""  # noqa: E501


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_the_kept_query_serves_what_the_view_serves(case):
    dialect, sql, name, column = map(str.strip, case.split("|"))
    (view,) = analysed(sql, dialect).views
    kept = analysed(view.query, dialect)

    assert str(view.relation) == name
    assert view.is_materialized == ("materialized" in sql or "dynamic" in sql)
    assert (kept.failure, kept.gaps, kept.mistakes) == (None, (), ())
    (result,) = kept.results
    assert [each.name for each in result.columns if personal(kept, all_flows(each))] == [column]


@pytest.mark.parametrize("kind", ["temporary view", "table"])
def test_nothing_is_kept_of_what_does_not_go_on_reading(kind):
    assert analysed(f"create {kind} v as select email from customers").views == ()
