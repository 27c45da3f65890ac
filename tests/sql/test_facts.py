"""The details of an analysis that the fixtures' short form leaves out."""

import subprocess
import sys

import pytest

from dbt_grounded.common.names import Relation
from dbt_grounded.errors import SettingsError
from dbt_grounded.sql.analyse import analyse
from dbt_grounded.sql.dialects import dialect_named
from dbt_grounded.sql.facts import Context, Flow, is_scalar
from tests.sql.harness import all_flows, analysed, shape_of


def asked(sql, dialect):
    return [str(relation) for relation in analysed(sql, dialect).tables]


def test_each_reference_has_its_bucket_and_its_place():
    sql = """with l as (select * from shop.main.leads)
        select l."email", o.amout, r.reason, e.kind, o.status from l, orders o, refunds r, events e"""
    references = analysed(sql).references

    assert [(sql[r.offset : r.end], r.name, r.bucket) for r in references] == [
        ("shop.main.leads", "leads", "verified"),
        ('l."email"', "email", "local"),
        ("o.amout", "amout", "hallucinated"),
        ("r.reason", "reason", "orphaned"),
        ("e.kind", "kind", "unchecked"),
        ("o.status", "status", "verified"),
        ("l", "l", "local"),
        ("orders", "orders", "verified"),
        ("refunds", "refunds", "hallucinated"),
        ("events", "events", "verified"),
    ]
    assert (references[1].table, references[1].path) == (0, ("email",))


def test_a_mistake_says_where_it_looked_and_what_is_there():
    unknown, ambiguous = analysed("select l.emial, email from leads l, stores s").mistakes

    assert (unknown.scope, unknown.candidates) == (("l",), ("id", "email", "channel"))
    assert (ambiguous.scope, ambiguous.candidates) == (("l", "s"), ("l.email", "s.email"))


def test_offsets_count_characters_after_a_byte_order_mark_and_inside_unload():
    for sql, dialect in [
        ("\ufeffselect 'é😀',\r\n emial from leads", "duckdb"),
        ("unload ('select ''a'', emial from leads') to 's3://b'", "redshift"),
    ]:
        (mistake,) = analysed(sql, dialect).mistakes
        assert sql[mistake.reference.offset : mistake.reference.end] == "emial"


@pytest.mark.parametrize(
    ("dialect", "sql", "tables"),
    [
        (
            "snowflake",
            'select 1 from "Leads", raw.Orders, a.b.stores, LEADS',
            "shop.main.Leads shop.raw.Orders a.b.stores",
        ),
        ("mysql", "select 1 from leads, raw.orders", "main.leads raw.orders"),
        ("duckdb", "select 1 from lake.refunds", "shop.lake.refunds lake.main.refunds"),
        ("bigquery", "select 1 from `my-project.raw.events_*`", "my-project.raw.events_*"),
        ("tsql", "select 1 from other..leads", "other.dbo.leads"),
        ("snowflake", "use schema raw; select 1 from leads", "shop.raw.leads"),
        (
            "postgres",
            "with c as (select 1) select 1 from c, pg_catalog.pg_class, __dbt__cte__x",
            "shop.main.__dbt__cte__x",
        ),
    ],
)
def test_table_names_are_completed_as_the_dialect_does(dialect, sql, tables):
    assert asked(sql, dialect) == tables.split()


def test_a_flow_is_copied_through_renames_and_casts_and_nothing_else():
    sql = "with a as (select cast(email as text) as e from leads) select e, lower(e), max(e), mask(e) from a"

    assert [column.flows for column in analysed(sql).results[0].columns] == [
        (Flow(0, ("email",), copied=True),),
        (Flow(0, ("email",)),),
        (Flow(0, ("email",)),),
        (Flow(0, ("email",), masks=frozenset({"mask"})),),
    ]


@pytest.mark.parametrize(
    "call", ["substring(email from 1 for 1)", "sha2(email, 256)", "shop.util.hide(email)"]
)
def test_any_function_can_be_a_mask(call):
    masks = frozenset({"substring", "sha2", "util.hide"})
    (column,) = (
        analysed(f"select upper({call}) from leads", "postgres", masking_functions=masks).results[0].columns
    )

    assert [len(flow.masks) for flow in column.flows] == [1]


def test_a_struct_keeps_its_fields_for_the_next_model():
    (column,) = analysed("select {'who': email, 'home': address} as s from customers").results[0].columns
    who, home = column.fields

    assert (column.flows, who.flows) == ((), (Flow(0, ("email",), True),))
    assert [field.flows[0].path for field in home.fields] == [("address", "street"), ("address", "city")]


def test_steps_name_the_items_that_change_a_value():
    sql = """with a as (select email as e from leads), b as (select e from a), c as (select * from b)
        select lower(e) as contact from c"""
    (flow,) = analysed(sql, keep_steps=True).results[0].columns[0].flows

    assert flow.steps == ("email AS e", "lower(e) AS contact")


def test_uses_are_what_picks_and_orders_rows():
    analysis = analysed(
        """select tier, count(profile), first_name is null from customers c join orders on customer_id = c.id
        where email is not null group by 1, 3 having count(last_name) > 1 order by max(country)"""
    )

    assert {(use.kind, use.flow.path[0]) for use in analysis.uses} == {
        *(("join", "customer_id"), ("join", "id"), ("filter", "email"), ("filter", "last_name")),
        *(("group", "tier"), ("order", "country")),
    }


@pytest.mark.parametrize(
    ("sql", "pairs"),
    [
        (
            "leads l join stores s on l.id = store_id and s.email = l.email",
            [[("id", "store_id"), ("email", "email")]],
        ),
        ("leads join stores using (email)", [[("email", "email")]]),
        ("(select id as n from leads), stores where n = store_id", [[("id", "store_id")]]),
        ("leads join stores on id + 1 = store_id or id = store_id", []),
    ],
)
def test_joins_pair_equal_copied_columns(sql, pairs):
    joins = analysed(f"select 1 from {sql}").joins

    assert [[(a.path[0], b.path[0]) for a, b in join.pairs] for join in joins] == pairs
    assert all((a.table, b.table) == (0, 1) for join in joins for a, b in join.pairs)


def test_a_failure_has_its_place_and_the_tables_that_the_sql_seems_to_read():
    sql = 'with c as (select * from raw."leads" l, orders) select * from c join stores on 1 ?? )( 2'
    analysis = analysed(sql)

    assert analysis.failure.offset > sql.index("stores")
    assert [str(table) for table in analysis.tables] == [
        "shop.raw.leads",
        "shop.main.orders",
        "shop.main.stores",
    ]


@pytest.mark.parametrize("sql", ["select 1 from leads", "select ( from leads"])
@pytest.mark.parametrize("error", [KeyError("ours"), RecursionError()])
def test_what_shape_of_raises_passes_through(sql, error):
    def refuse(relation):
        raise error

    with pytest.raises(type(error)) as raised:
        analyse(sql, Context("duckdb"), refuse)
    assert raised.value is error


def test_shape_of_may_analyse_too():
    def nested(relation):
        assert not analysed("select id from leads").mistakes
        return shape_of(relation)

    sql = "select emial, email from leads"
    assert analyse(sql, Context("duckdb", "shop", "main"), nested) == analysed(sql)
    assert analysed(sql).tables == (Relation("shop", "main", "leads"),)


def test_sqlglot_says_nothing(caplog, capsys):
    analysed("alter table leads owner to etl; select profile -> '$..[' from customers")

    assert (caplog.records, capsys.readouterr().err) == ([], "")


def test_dialects_go_by_their_adapters_names_too():
    names = ["SQL Server", "fabric", "PostgreSQL", "athena", "DuckDB", "t-sql"]

    assert [dialect_named(name) for name in names] == ["tsql", "tsql", "postgres", "athena", "duckdb", "tsql"]
    with pytest.raises(SettingsError, match="Did you mean `snowflake`"):
        dialect_named("snowflak")


def test_settings_can_name_a_dialect_without_importing_sqlglot():
    code = "import sys, dbt_grounded.sql.dialects, dbt_grounded.sql.facts; sys.exit('sqlglot' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_result_says_whether_its_columns_are_new():
    sql = """alter table leads add column z text; alter table leads rename column email to e;
        create table t as select 1 as a; update leads set z = e"""
    results = analysed(sql).results

    assert [(r.columns[0].name, r.defines) for r in results] == [
        ("z", True),
        ("e", True),
        ("a", True),
        ("z", False),
    ]
    assert [flow.path for flow in results[-1].columns[0].flows] == [("email",)]


@pytest.mark.parametrize(
    ("native_type", "expected"),
    [
        ("VARCHAR(20)", True),
        ("decimal(9, 2)", True),
        ("JSON", False),
        ("text[]", False),
        ("struct<a:int>", False),
        ("", False),
    ],
)
def test_only_a_type_without_members_is_scalar(native_type, expected):
    assert is_scalar(native_type) is expected


@pytest.mark.parametrize(
    ("dialect", "sql", "tables"),
    [
        ("duckdb", "select id, count(*) from leads where exists (select * from orders)", ""),
        ("duckdb", "select email from leads join stores using (email)", ""),
        ("duckdb", "insert into archive (key) select id from leads", ""),
        (
            "duckdb",
            "merge into archive using leads on key = id when matched then update set note = email",
            "",
        ),
        ("duckdb", "with l as (select * from leads) select id from l, orders", "leads"),
        ("duckdb", "select l.* exclude (email) from leads l, orders", "leads"),
        ("duckdb", "select * from leads join stores using (email)", "leads stores"),
        ("duckdb", "from leads", "leads"),
        ("duckdb", "select max(columns('e.*')) from leads", "leads"),
        ("duckdb", "select to_json(l) from leads l, orders", "leads"),
        ("duckdb", "select #2 from leads", "leads"),
        ("duckdb", "select 1 from leads natural join stores, orders", "leads stores"),
        ("duckdb", "select b from leads l(a, b)", "leads"),
        ("duckdb", "select id from leads unpivot (v for k in (channel))", "leads"),
        ("duckdb", "pivot leads on channel in ('a') using max(id)", "leads"),
        ("duckdb", "insert into archive select id, email, channel from leads", "archive"),
        ("duckdb", "copy leads to 'f.csv'", "leads"),
        ("postgres", "select l.to_json from leads l", "leads"),
        ("postgres", "create table t (like leads)", "leads"),
        ("postgres", "delete from leads returning *", "leads"),
        ("postgres", "alter table leads rename to t", "leads"),
        ("snowflake", "create table t clone leads", "leads"),
        ("snowflake", "select l.$2, hash(o.*) from leads l, orders o", "leads orders"),
        ("snowflake", "alter table leads swap with archive", "leads archive"),
        (
            "spark",
            "merge into archive using leads on key = id when not matched then insert *",
            "archive leads",
        ),
        ("spark", "select email from table_changes('leads', 1)", "leads"),
        ("trino", 'select 1 from "leads$files"', "leads"),
        ("clickhouse", "select id in stores from leads", "stores"),
    ],
)
def test_tables_whose_full_column_list_matters_are_expanded(dialect, sql, tables):
    analysis = analysed(sql, dialect)

    assert not analysis.failure
    assert [analysis.tables[index].name for index in analysis.expanded] == tables.split()


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("duckdb", "select contact_of(id) from leads"),
        ("duckdb", 'select "shop"."main"."Contact_Of"(id) from leads'),
        ("duckdb", "select shop.contact_of(id) from leads"),
        ("duckdb", "select id.contact_of() from leads"),
        ("duckdb", "select f.x from leads, main.contact_of(id) f"),
        ("postgres", "select x from leads, lateral shop.main.contact_of(id) f(x)"),
        ("postgres", "select upper(main.contact_of(id)) from leads"),
        ("snowflake", "select f.x from leads, table(shop.main.contact_of(id)) f"),
        ("snowflake", "select identifier('main.contact_of')(id) from leads"),
        ("bigquery", "select `shop.main.contact_of`(id) from leads"),
        ("bigquery", "select `shop`.`main`.`contact_of`(id) from leads"),
        ("bigquery", "select f.x from leads, `shop.main.contact_of`(id) f"),
        ("databricks", "select `shop`.`main`.`contact_of`(id) from leads"),
        ("tsql", "select f.x from leads cross apply main.contact_of(id) f"),
    ],
)
def test_a_reading_function_returns_its_relations_whole_row(dialect, sql):
    analysis = analysed(sql, dialect, reading_functions=frozenset({Relation("shop", "main", "contact_of")}))
    flows = all_flows(analysis.results[0].columns[0])

    assert {(analysis.tables[f.table].name.lower(), f.path) for f in flows} == {
        ("leads", ("id",)),
        ("contact_of", ()),
    }
    assert (analysis.mistakes, analysis.gaps) == ((), ())


def test_a_function_of_the_same_name_in_another_schema_reads_nothing():
    functions = frozenset({Relation("shop", "main", "contact_of")})

    assert analysed("select other.contact_of()", "postgres", reading_functions=functions).tables == ()
    assert (
        analysed("select contact_of()", "postgres", reading_functions=functions).results[0].columns[0].flows
    )
