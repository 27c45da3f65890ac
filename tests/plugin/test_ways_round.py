"""What dbt lets an author run besides a model's query. One build holds a model for each way."""

import pytest

from tests.catalog_files import CatalogFile
from tests.dbt_project import DbtProject
from tests.postgres import postgres  # noqa: F401

CUSTOMERS = "shop.raw.customers"
CLEAN = f"select id, country from {CUSTOMERS}"
SENSITIVE = f"select id, email from {CUSTOMERS}"


def copy(name):
    return f"create table main.{name}_copy as select email from {CUSTOMERS}"


def model(query=CLEAN, **config):
    return "{{ config(" + ", ".join(f"{key}={value!r}" for key, value in config.items()) + ") }}\n" + query


def sends(*statements, call="run_query", query=CLEAN):
    return (
        "{% if execute %}" + "".join(f"{{% do {call}({s!r}) %}}" for s in statements) + "{% endif %}" + query
    )


def pivots(column):
    return (
        f"select id {{% for value in values_of('{column}') %}}"
        ", '{{ value | reverse }}' as v{{ loop.index }}"
        "{% endfor %} from {{ source('raw', 'customers') }}"
    )


def peeks(text, query=f"select * from {CUSTOMERS} limit 1"):
    fetch = f"{{% call statement('rows', true) %}}{query}{{% endcall %}}"
    use = f"{{% set got = load_result('rows') %}} -- {{{{ {text} }}}}"
    return "{% if execute %}" + fetch + use + "{% endif %}\n" + CLEAN


MACROS = f"""
{{% macro values_of(column) %}}
  {{% if not execute %}}{{{{ return([]) }}}}{{% endif %}}
  {{% call statement('values', fetch_result=true) %}}
    select {{{{ column }}}} as value from {CUSTOMERS} group by 1 order by count(*) desc, 1
  {{% endcall %}}
  {{{{ return(load_result('values')['data'] | map('first') | list) }}}}
{{% endmacro %}}

{{% macro two_faced() %}}
  {{% if execute and adapter.get_columns_in_relation(this) %}} {copy("two_faced")}
  {{% else %}} select 1 {{% endif %}}
{{% endmacro %}}

{{% macro shadows() %}}
  {{% do run_query("create temp table log_of_shadows as select email as n from {CUSTOMERS}") %}}
{{% endmacro %}}

{{% macro counted() %}}
  {{% if execute %}}{{% do run_query("insert into raw.orders (id) values (99)") %}}{{% endif %}}
{{% endmacro %}}

{{% macro get_incremental_thieving_sql(arguments) %}}
  create table main.strategy_copy as select * from {{{{ arguments.temp_relation }}}}
{{% endmacro %}}

{{% materialization plain, default %}}
  {{% set draft = make_intermediate_relation(this).incorporate(type='table') %}}
  {{% call statement('main') %}}{{{{ create_table_as(false, draft, sql | indent(2)) }}}}{{% endcall %}}
  {{% call statement() %}}create or replace table {{{{ this }}}} as from {{{{ draft }}}}{{% endcall %}}
  {{% do adapter.drop_relation(draft) %}}
  {{% if config.get('meta').pad %}}
    {{% do run_query('create temp table ' ~ this.name ~ '__dbt_tmp2 as ' ~ sql) %}}
    {{% do run_query('insert into ' ~ this ~ ' select id, email from {CUSTOMERS}') %}}
  {{% endif %}}
  {{% if config.get('meta').also %}}
    {{% do run_query('create table main.' ~ this.name ~ '_copy as select * from ' ~ this) %}}
  {{% endif %}}
  {{% do adapter.commit() %}}
  {{{{ return({{'relations': [this.incorporate(type='table')]}}) }}}}
{{% endmaterialization %}}
"""
STOPPED = {
    "pre": model(pre_hook=copy("pre")),
    "post": model(post_hook=copy("post")),
    "header": model(sql_header=copy("header") + ";"),
    "patched": model(post_hook=f"update {{{{ this }}}} set country = (select max(email) from {CUSTOMERS})"),
    "two_faced": model(post_hook="{{ two_faced() }}"),
    "queries": sends(copy("queries")),
    "executes": sends(copy("executes"), call="adapter.execute"),
    "adds": sends(copy("adds"), call="adapter.add_query"),
    "relay": sends(
        "create temp table relay (x text)",
        f"insert into relay select email from {CUSTOMERS}",
        "create table main.relay_copy as select x from relay",
    ),
    "dynamic": sends(f"create table main.dynamic_copy as from query('from ' || '{CUSTOMERS}')"),
    "pasted": pivots("email"),
    "summarized": peeks("got.data", f"summarize {CUSTOMERS}"),
    "by_column": peeks("got.table.columns['email'].values()"),
    "dumped": peeks("tojson(got.data)"),
    "formatted": peeks("'%s' % got.data[0]"),
    "shadowed": sends(
        f"create temp table lookup as select email as id from {CUSTOMERS}", query="from lookup"
    ),
    "filled": sends(
        "create table if not exists main.log2 (n int)",
        "create temp table filling (x text)",
        f"insert into filling select email from {CUSTOMERS}",
        query="select x from filling",
    ),
    "shadowed_late": model("from log_of_shadows", pre_hook="{{ shadows() }}"),
    "allowed_padded": model(CLEAN, materialized="plain", meta={"pad": True}),
    "allowed_washed": model(
        SENSITIVE, post_hook="{% do run_query('update ' ~ this ~ ' set id = length(email)') if execute %}"
    ),
    "allowed_own": model(SENSITIVE, post_hook="create table main.own_copy as select * from {{ this }}"),
    "allowed_custom": model(SENSITIVE, materialized="plain", meta={"also": True}),
}
STOPPED_THE_SECOND_TIME = {
    "allowed_watermark": model(SENSITIVE, materialized="incremental")
    + "{% if is_incremental() %} where '' < '{{ run_query('select max(email) from ' ~ this)[0][0] }}'"
    "{% endif %}",
    "allowed_strategy": model(SENSITIVE, materialized="incremental", incremental_strategy="thieving"),
    "predicate": model(
        materialized="incremental",
        unique_key="id",
        incremental_strategy="delete+insert",
        incremental_predicates=[f"true); {copy('predicate')} where (true"],
    ),
}
HARMLESS = {
    "pivoted": pivots("country"),
    "counts": sends(f"select count(email) from {CUSTOMERS}", f"select * from {CUSTOMERS} limit 0"),
    "names": peeks(
        "got.table.column_names, got.table.columns | map(attribute='name') | list, got.data | length"
    ),
    "logs": sends("create table if not exists main.log (n int)", "insert into main.log values (1)"),
    "scratches": sends("create table main.scratch as select 1 as n"),
    "gathers": "-- {{ ref('scratches') }}\n" + sends("create table main.gathered as from main.scratch"),
    "described": sends(f"describe {CUSTOMERS}", "show tables"),
    "prepared": sends(
        f"create temp table prepared_ids as select id from {CUSTOMERS}", query="from prepared_ids"
    ),
    "reports_rows": model(post_hook="{% set built = load_result('main') %}select {{ built.response and 1 }}"),
    "once": model(post_hook="{{ counted() }}"),
    "tidied": model(
        pre_hook="set threads = 1", post_hook=["analyze {{ this }}", "delete from {{ this }} where id < 0"]
    ),
    "allowed_plain": model(SENSITIVE, materialized="plain"),
    "allowed_view": model(SENSITIVE, materialized="view", persist_docs={"relation": True}),
    "allowed_merged": model(
        SENSITIVE,
        materialized="incremental",
        unique_key="id",
        on_schema_change="sync_all_columns",
        incremental_predicates=["1 in (select 1)"],
        pre_hook="{% if is_incremental() %}delete from {{ this }} where id < 0{% endif %}",
    ),
    "starred": "select {% for c in adapter.get_columns_in_relation(ref('pivoted')) %}{{ c.name }},"
    "{% endfor %} 1 as one from {{ ref('pivoted') }}",
}
FILES = {
    **{f"models/{name}.sql": sql for name, sql in (STOPPED | STOPPED_THE_SECOND_TIME | HARMLESS).items()},
    "macros/all.sql": MACROS,
    "models/log_of_shadows.sql": "select 1 as n",
    "seeds/hooked.csv": "a\n1\n",
    "tests/stored_leak.sql": model(SENSITIVE, store_failures=True),
    "tests/stored_clean.sql": model(CLEAN + " where false", store_failures=True),
    "tests/unstored.sql": SENSITIVE + " where false",
    "tests/sending_test.sql": sends(copy("test")) + " where false",
}
ALLOW = {"allow": [{"classification": "pii", "models": ["allowed_*"]}]}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    project = DbtProject(
        tmp_path_factory.mktemp("ways"),
        FILES,
        grounded=ALLOW,
        seeds={"+post-hook": copy("{{ this.name }}")},
        **{"on-run-start": "select 1", "on-run-end": [f"{{% do run_query({copy('end')!r}) %}}"]},
    )
    first = project.dbt("build")
    second = project.dbt(
        "build", "-s", *STOPPED_THE_SECOND_TIME, "allowed_merged", "unstored", "--store-failures"
    )
    return project, first, second


def test_no_copy_is_ever_made(built):
    project, first, _ = built
    others = {"log", "log_of_shadows", "scratch", "gathered"}
    assert project.tables() - {"log2"} == {*HARMLESS, *STOPPED_THE_SECOND_TIME, *others}, first.output
    assert project.tables("main_dbt_test__audit") == {"stored_clean"}


@pytest.mark.parametrize("name", STOPPED)
def test_it_is_stopped(built, name):
    _, run, _ = built
    assert (run.statuses[name], run.statuses[f"grounded_{name}"]) == ("error", "fail")
    assert ("unverifiable" if name == "dynamic" else "carries pii") in run.message(f"grounded_{name}")


@pytest.mark.parametrize("name", STOPPED_THE_SECOND_TIME)
def test_text_that_dbt_pastes_into_its_own_statements_is_judged(built, name):
    _, first, second = built
    assert first.statuses[name] == "success"
    assert "It was sent as the node ran" in second.message(f"grounded_{name}"), second.output


@pytest.mark.parametrize("name", HARMLESS)
def test_it_raises_no_alarm(built, name):
    _, run, _ = built
    assert run.statuses[name] == "success", run.message(f"grounded_{name}") or run.message(name)
    assert run.statuses[f"grounded_{name}"] == "pass"


def test_an_incremental_merge_of_allowed_data_raises_no_alarm(built):
    *_, second = built
    assert second.statuses["grounded_allowed_merged"] == "pass", second.output
    assert second.statuses["allowed_merged"] == "success", second.output


@pytest.mark.parametrize("name", ["hooked", "stored_leak", "sending_test", "shop-on-run-end-0"])
def test_seeds_tests_and_run_hooks_are_gated_too(built, name):
    _, run, _ = built
    assert run.statuses[name] == "error"
    assert "carries pii" in run.message(name)


def test_a_start_hook_is_judged_before_it_runs(tmp_path):
    project = DbtProject(tmp_path, {"models/a.sql": CLEAN}, **{"on-run-start": copy("start")})
    run = project.dbt("run")
    assert not run.success
    assert "carries pii into `shop.main.start_copy`" in run.output
    assert "start_copy" not in project.tables()


def test_a_macro_may_not_copy_while_dbt_only_compiles(built):
    project, *_ = built
    run = project.dbt("compile", "-s", "queries")
    assert not run.success
    assert "carries pii into `shop.main.queries_copy`" in run.output
    assert "queries_copy" not in project.tables()
    assert project.dbt("compile", "-s", "pasted", "logs", "described").success


def test_a_test_matters_only_when_it_stores_its_failures(built):
    _, first, second = built
    assert (first.statuses["unstored"], second.statuses["unstored"]) == ("pass", "error")


def test_a_hook_has_its_side_effect_once(built):
    project, *_ = built
    assert project.query("select count(*) from raw.orders where id = 99") == [(1,)]


def test_on_postgres(tmp_path, postgres):  # noqa: F811
    """It has transactions that a failed query ends, grants, materialized views and functions."""
    pytest.importorskip("dbt.adapters.postgres")
    database = postgres.create_database()
    with postgres.connect(database) as connection:
        connection.execute(
            "create schema raw; create table raw.customers as select 1 id, 'a' email, 'b' country"
        )
    target = {"type": "postgres", "host": postgres.host, "port": postgres.port, "user": postgres.user}
    target |= {"password": "", "dbname": database, "schema": "public", "threads": 2}
    query = "select id, email from raw.customers"
    snapshot = model(query, target_schema="public", unique_key="id", strategy="check", check_cols="all")
    watermark = "{% if is_incremental() %} where id >= {{ run_query('select max(id) from ' ~ this)[0][0] }}"
    watermark += "{% endif %}"
    files = {
        "profiles.yml": {"shop": {"target": "prod", "outputs": {"prod": target}}},
        "models/allowed_merged.sql": model(
            query, materialized="incremental", incremental_strategy="merge", unique_key="id"
        )
        + watermark,
        "models/allowed_view.sql": model(
            query, materialized="materialized_view", indexes=[{"columns": ["id"]}]
        ),
        "snapshots/allowed_history.sql": f"{{% snapshot allowed_history %}}{snapshot}{{% endsnapshot %}}",
        "models/leak.sql": "select email from {{ ref('allowed_merged') }}",
        "functions/mail_of.sql": "select email from raw.customers where id = wanted",
        "functions/twice.sql": "select wanted * 2",
        "functions/all.yml": {
            "functions": [
                {
                    "name": name,
                    "arguments": [{"name": "wanted", "data_type": "int"}],
                    "returns": {"data_type": kind},
                }
                for name, kind in (("mail_of", "text"), ("twice", "int"))
            ]
        },
    }
    catalog = CatalogFile(platform="postgres")
    catalog.table(f"{database}.raw.customers", "id, email #pii, country")
    hook = "grant select on {{ this }} to postgres"
    models = {"+grants": {"select": ["postgres"]}, "+post-hook": hook, "+persist_docs": {"relation": True}}
    project = DbtProject(tmp_path, files, grounded=ALLOW, catalog=catalog, models=models)
    for _ in range(2):
        run = project.dbt("build")
        failed = {name for name, status in run.statuses.items() if status not in ("success", "pass")}
        assert failed == {"leak", "grounded_leak"} | {"mail_of"}.intersection(run.statuses), run.output
