"""What a GRANT statement gives to whom."""

import pytest

from tests.sql.harness import analysed

CASES = """
postgres   | grant select, insert on leads, raw."Orders" to a, group b with grant option | select,insert shop.main.leads a,b; select,insert shop.raw.Orders a,b
postgres   | grant all privileges on table leads to public | all shop.main.leads public
postgres   | grant select (id, Email), delete on leads to a | select shop.main.leads a id,email; delete shop.main.leads a
postgres   | grant select on all tables in schema raw, marts to a | select shop.raw. a; select shop.marts. a
postgres   | alter default privileges for role etl in schema raw grant select on tables to a | select shop.raw. a
postgres   | alter default privileges grant select on tables to a | select shop.. a
postgres   | alter default privileges revoke grant option for select on tables from a |
postgres   | grant all on schema raw to a; grant admins to a; grant usage on sequence s to a |
postgres   | grant execute on function f(int) to a; revoke select on leads from a |
redshift   | grant select for tables in schema raw to role a | select shop.raw. a
snowflake  | grant select on future views in schema lake.raw to role a | select lake.raw. a
snowflake  | grant select on all dynamic tables in database lake to database role lake.a | select lake.. lake.a
snowflake  | grant select on materialized view main.v to share s | select shop.main.v s
snowflake  | grant ownership on table identifier('raw.t') to role a copy current grants | ownership shop.raw.t a
snowflake  | grant usage on warehouse w to role a; grant role a to user b; grant all on database d to a |
bigquery   | grant `roles/bigquery.dataViewer` on table `p.d.t` to "allUsers", "user:a@b.c" | roles/bigquery.dataviewer p.d.t allUsers,user:a@b.c
bigquery   | grant `roles/viewer` on schema my-project.d to 'group:g' | roles/viewer my-project.d. group:g
databricks | grant use schema, select on schema raw to `account users` | use_schema,select shop.raw. account_users
databricks | grant select on catalog lake to a | select lake.. a
tsql       | grant select on object::main.leads (email) to [a b] as dbo | select shop.main.leads a_b email
tsql       | grant select on schema::raw to a | select shop.raw. a
tsql       | grant select to public | select shop.. public
mysql      | grant select on raw.* to 'a'@'%' | select .raw. a@%
clickhouse | grant on cluster c select(id) on *.* to a | select .. a id
postgres   | create publication p for table only leads (id, email) where (id > 1), raw.t with (publish = 'insert') | select shop.main.leads p id,email; select shop.raw.t p
postgres   | create publication p for all tables | select shop.. p
postgres   | alter publication p add tables in schema raw, marts, table leads | select shop.raw. p; select shop.marts. p; select shop.main.leads p
postgres   | create publication p; alter publication p drop table leads; alter publication p set (publish = 'insert') |
redshift   | alter datashare d add all tables in schema raw; alter datashare d add schema marts | select shop.raw. d
databricks | alter share s add table raw.t partition (y = 1) as a.b with history | select shop.raw.t s
databricks | alter share s add materialized view v; alter share s add schema lake.raw | select shop.main.v s; select lake.raw. s
snowflake  | create share s; alter share s add accounts = a, b; alter share s set comment = 'table' |
postgres   | alter table if exists only "shop"."raw"."t" owner to a; alter view v owner to current_user | ownership shop.raw.t a
postgres   | alter schema raw owner to a; alter function f() owner to a; alter publication p owner to a |
databricks | alter table raw.t set owner to `a b` | ownership shop.raw.t a_b
trino      | grant select on lake.raw.t to user a | select lake.raw.t a
"""  # noqa: E501


def described(grant):
    parts = (
        ",".join(grant.privileges),
        ".".join(grant.on),
        ",".join(grant.grantees),
        ",".join(grant.columns),
    )
    return " ".join(part.replace(" ", "_") for part in parts if part)


@pytest.mark.parametrize("case", CASES.strip().splitlines())
def test_grants(case):
    dialect, sql, expected = map(str.strip, case.split("|"))
    analysis = analysed(sql, dialect)

    assert "; ".join(map(described, analysis.grants)) == expected
    assert (analysis.failure, analysis.gaps, analysis.mistakes) == (None, (), ())
