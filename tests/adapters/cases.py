"""The conformance project: one case for each materialization, incremental strategy and feature of an adapter.

Each case is written three times. `open_<case>` selects harmless columns, `held_<case>` selects `email` in
staging, where that is allowed, and `leak_<case>` selects it in the open.
"""

from string import Template

CUSTOMERS = "{{ source('raw', 'customers') }}"
QUERY = f"select id, $column as detail, seen from {CUSTOMERS}"
BATCH = ("--event-time-start", "2024-01-01", "--event-time-end", "2024-01-02")


class Case:
    """In its texts, `$name` is the model, `$column` its column, and `$table` a source with that column."""

    def __init__(self, materialized, body=QUERY, *, yaml=None, beside=(), **config):
        self.materialized, self.body, self.yaml, self.config = materialized, body, yaml, config
        self.beside = dict(beside)
        """Other models that it needs, by the suffix of their names."""
        self.served_by = "_reader" if "reader" in self.beside else ""

    def files(self, name, schema):
        held = name.startswith("held_")
        column, table = ("country", "countries") if name.startswith("open_") else ("email", "contacts")
        fill = {"name": name, "column": column, "table": table, "raw": f"{schema}_raw"}
        folder = ("snapshots" if self.materialized == "snapshot" else "models") + ("/staging" if held else "")
        text = f"{{{{ config(**{ {'materialized': self.materialized, **self.config}!r}) }}}}\n{self.body}"
        if self.materialized == "snapshot":
            files = {f"{name}.sql": f"{{% snapshot {name} %}}\n{text}\n{{% endsnapshot %}}"}
        else:
            files = {f"{name}.sql": text}
        files |= {f"{name}_{suffix}.sql": sql for suffix, sql in self.beside.items()}
        written = {f"{folder}/{path}": Template(sql).safe_substitute(fill) for path, sql in files.items()}
        return written | (
            {f"{folder}/{name}.yml": {"models": [{"name": name, **self.yaml}]}} if self.yaml else {}
        )


def incremental(strategy, **config):
    body = (
        QUERY
        + " {% if is_incremental() %} where id >= (select coalesce(min(id), 0) from {{ this }}) {% endif %}"
    )
    return Case("incremental", body, incremental_strategy=strategy, **config)


def microbatch(**config):
    timing = {"event_time": "seen", "begin": "2024-01-01", "batch_size": "day"}
    return Case("incremental", incremental_strategy="microbatch", **timing, **config)


def snapshots(**config):
    return {
        "snapshot_by_time": Case(
            "snapshot", strategy="timestamp", updated_at="seen", unique_key="id", **config
        ),
        "snapshot_with_deletes": Case(
            "snapshot",
            strategy="check",
            check_cols=["detail"],
            unique_key="id",
            hard_deletes="new_record",
            **config,
        ),
    }


def contract(integer, text, time, **config):
    types = {"id": integer, "detail": text, "seen": time}
    columns = [{"name": name, "data_type": kind} for name, kind in types.items()]
    body = f"select cast(id as {integer}) as id, cast($column as {text}) as detail, seen from {CUSTOMERS}"
    return Case(
        "table", body, yaml={"config": {"contract": {"enforced": True}}, "columns": columns}, **config
    )


def strategies(*names, **config):
    return {name.replace("+", "_"): incremental(name, unique_key="id", **config) for name in names}


COMMON = {
    "table": Case("table"),
    "view": Case("view"),
    "custom": Case("recreated"),
    "ephemeral": Case("ephemeral", beside={"reader": "select * from {{ ref('$name') }}"}),
}
GRANTS = {"grants": Case("table", grants={"select": ["analyst"]})}
BY_DAY = {"field": "seen", "data_type": "timestamp", "granularity": "day"}
FIELDS = [["id", "UInt64"], ["$column", "String"]]
DICTIONARY = {"fields": FIELDS, "primary_key": "id", "layout": "hashed()", "lifetime": "1"}
METRICS = f"""version: 1.1
source: {CUSTOMERS}
filter: id > 0
dimensions:
  - name: Detail
    expr: lower($column)
measures:
  - name: Number of customers
    expr: count(1)
"""
POSTGRES = {
    **strategies("append", "delete+insert", "merge"),
    "microbatch": microbatch(unique_key="id"),
    **snapshots(),
    "contract": contract("integer", "text", "timestamp"),
}

_CASES = {
    "duckdb": {
        **strategies("append", "delete+insert", "merge"),
        "microbatch": microbatch(),
        **snapshots(),
        "contract": contract("integer", "text", "timestamp"),
        "external": Case("external", location="$name.parquet"),
    },
    "postgres": POSTGRES | GRANTS | {"materialized_view": Case("materialized_view")},
    # Postgres 15 needs an alias on the subquery that dbt-redshift makes of a batch's source.
    "redshift": POSTGRES | {"microbatch": microbatch(body=f"{QUERY} as batch", unique_key="id")},
    "snowflake": {
        **strategies("append", "delete+insert", "merge"),
        "insert_overwrite": incremental("insert_overwrite"),
        "microbatch": microbatch(),
        **snapshots(),
        "contract": contract("integer", "text", "timestamp"),
        **GRANTS,
        "dynamic_table": Case("dynamic_table", snowflake_warehouse="dummy", target_lag="1 hour"),
        "interactive_table": Case("interactive_table", cluster_by=["id"]),
        "stream": Case("table", post_hook="create or replace stream {{ this }}_changes on table {{ this }}"),
    },
    "bigquery": {
        **strategies("merge"),
        "append": incremental("merge"),
        "insert_overwrite": incremental(
            "insert_overwrite", partition_by=BY_DAY, partitions=["timestamp('2024-01-01')"]
        ),
        # The emulator can create these two, but not update them.
        "microbatch": microbatch(partition_by=BY_DAY, full_refresh=True),
        "materialized_view": Case("materialized_view", full_refresh=True),
        **snapshots(),
        "contract": contract("int64", "string", "timestamp"),
        "copy": Case("copy", "{{ source('raw', '$table') }}"),
        "copy_with_query": Case("copy", "select id from {{ source('raw', '$table') }}"),
        "assert": Case("table", post_hook="assert (select count(*) from {{ this }}) > 0 as 'It is empty'"),
    },
    "trino": {
        **strategies("append", "delete+insert", "merge"),
        "microbatch": microbatch(),
        **snapshots(),
        "contract": contract("integer", "varchar", "timestamp(6)"),
        "materialized_view": Case("materialized_view"),
        "optimize": Case("table", post_hook="alter table {{ this }} execute optimize"),
    },
    "clickhouse": {
        **strategies("legacy", "delete+insert"),
        "append": incremental("append"),
        "insert_overwrite": incremental("insert_overwrite", partition_by="id"),
        "microbatch": microbatch(unique_key="id"),
        **snapshots(),
        "contract": contract("Int32", "String", "DateTime"),
        "projections": Case(
            "table", projections=[{"name": "by_detail", "query": "select detail, count() group by detail"}]
        ),
        "materialized_view": Case("materialized_view"),
        "view_into_table": Case(
            "materialized_view",
            "{{ materialization_target_table(ref('${name}_target')) }}\n" + QUERY,
            beside={"target": "select toInt32(0) as id, '' as detail, now() as seen where false"},
        ),
        "dictionary": Case("dictionary", f"select id, $column from {CUSTOMERS}", **DICTIONARY),
        "dictionary_of_table": Case(
            "dictionary",
            "select 1",
            table="customers",
            connection_overrides={"database": "$raw"},
            **DICTIONARY,
        ),
    },
    "spark": {
        "append": incremental("append", file_format="parquet"),
        "insert_overwrite": Case(
            "incremental", incremental_strategy="insert_overwrite", file_format="parquet"
        ),
        "contract": contract("int", "string", "timestamp"),
    },
    "databricks": {
        **strategies("append", "delete+insert", "merge", "insert_overwrite"),
        "replace_where": incremental("replace_where", incremental_predicates="id > 0"),
        "microbatch": microbatch(),
        **snapshots(),
        "contract": contract("int", "string", "timestamp"),
        **GRANTS,
        "materialized_view": Case("materialized_view"),
        "streaming_table": Case("streaming_table", QUERY.replace(CUSTOMERS, f"stream({CUSTOMERS})")),
        "metric_view": Case("metric_view", METRICS),
        "manifest": Case("table", post_hook="generate symlink_format_manifest for table {{ this }}"),
    },
}


CUSTOM_MATERIALIZATIONS = """
{% macro recreate(query) %}
  {% set relation = this.incorporate(type='table') %}
  {% do drop_relation_if_exists(load_cached_relation(this)) %}
  {% call statement('main') %}{{ get_create_table_as_sql(false, relation, query) }}{% endcall %}
  {% do adapter.commit() %}
  {% do return({'relations': [relation]}) %}
{% endmacro %}

{% materialization recreated, default %}{{ return(recreate(sql)) }}{% endmaterialization %}

{% materialization whole_source, default %}
  {{ return(recreate('select * from ' ~ source(*model.sources[0]))) }}
{% endmaterialization %}

{% materialization through_the_api, default %}
  {% do store_result('main', response=adapter.copy_table([source(*model.sources[0])], this, 'table')) %}
  {{ return({'relations': [this.incorporate(type='table')]}) }}
{% endmaterialization %}
"""
OTHER_LEAKS = {
    "any": {"leak_by_custom": "{{ config(materialized='whole_source') }} select id from " + CUSTOMERS},
    "bigquery": {"leak_by_api": "{{ config(materialized='through_the_api') }} select id from " + CUSTOMERS},
    "clickhouse": {
        "leak_filled": "select toInt32(0) as id, '' as detail where false",
        "staging/leak_filler": """{{ config(materialized='materialized_view') }}
            {{ materialization_target_table(ref('leak_filled')) }}
            select email as detail, id from {{ source('raw', 'customers') }}""",
        "leak_by_reading_a_target": "select * from {{ ref('held_view_into_table_target') }}",
        "leak_by_engine": """{{ config(engine="Buffer(conformance_raw, contacts, 1, 99, 99, 9, 9, 9, 9)") }}
            select toInt32(0) as id, '' as email where false""",
    },
}
"""Models that leak and have no clean counterpart, by adapter."""


def cases_of(adapter):
    return COMMON | _CASES[adapter]
