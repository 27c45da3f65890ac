"""The rules of each supported engine."""

from msgspec.structs import replace

from dbt_grounded.sql.dialects.dialect import Dialect
from dbt_grounded.sql.dialects.keywords import words


def _at(position: int, functions: str) -> dict[str, int]:
    return dict.fromkeys(functions.split(), position)


_POSTGRES = Dialect(
    grammar="postgres",
    folds="lower",
    aliases_in=words("group order"),
    bare_aliases_only=True,
    whole_rows=True,
    json_arrows=True,
    commas_bind_loosely=True,
    forward_ctes=True,
    orders_by_any_branch=False,
    unnest="fields",
    unnamed="function",
    pseudo_columns=words("ctid xmin xmax cmin cmax tableoid"),
    niladic=words("user"),
    system_schemas=words("pg_catalog pg_toast"),
    system_prefixes=("pg_",),
    quirks=("scalars in from",),
)

_SPARK = Dialect(
    grammar="databricks",  # It has all that Spark 4 added, such as `json:path`.
    metadata_separator=".",
    reads_files=True,
    aliases_in=words("select group having qualify order"),
    outputs_first_in=words("having order"),
    dotted_fields=True,
    values_column="col{1}",
    date_part_at=_at(0, "dateadd date_add datediff date_diff timestampadd timestampdiff timediff"),
    orders_by_any_branch=False,
    pseudo_columns=words("_metadata"),
    niladic=words("user grouping__id input__file__name"),
    system_databases=words("system"),
    quirks=(
        "generators in select",
        "schema grants reach tables",
        "time windows",
        "twins agree",
    ),
)

_TRINO = Dialect(
    grammar="trino",
    metadata_separator="$",
    dotted_fields=True,
    commas_bind_loosely=True,
    orders_by_any_branch=False,
    unnest="fields",
    unnamed="position",
    values_column="_col{0}",
    using_hides_keys=True,
    pseudo_prefixes=("$",),
    niladic=words("current_path auto 0x"),
    system_databases=words("system"),
    quirks=("array spreads by alias", "row values"),
)

DIALECTS = {
    "athena": _TRINO,
    "bigquery": Dialect(
        grammar="bigquery",
        aliases_in=words("group having qualify order"),
        outputs_first_in=words("group having qualify order"),
        whole_rows=True,
        dotted_fields=True,
        paths_in_from=True,
        unnest="value",
        unnamed="position",
        numbered="f{0}_",
        unpivot_values_first=True,
        date_part_at=_at(2, "date_diff datetime_diff time_diff timestamp_diff")
        | _at(1, "date_trunc datetime_trunc time_trunc timestamp_trunc last_day"),
        pseudo_columns=words(
            "_table_suffix _partitiontime _partitiondate _file_name _change_type _change_timestamp"
            " _change_sequence_number"
        ),
        niladic=words("current_datetime _dbt_max_partition"),
        forward_ctes=True,
        quirks=("quoted paths", "rows before columns", "schema grants reach tables"),
    ),
    "clickhouse": Dialect(
        grammar="clickhouse",
        has_databases=False,
        folds="never",
        aliases_anywhere=True,
        dotted_fields=True,
        skips_unused_ctes=True,
        forward_ctes=True,
        first_column_wins=True,
        loose_stars=("except_", "replace"),
        niladic=words("dummy"),
        values_column="c{1}",
        date_part_at=_at(
            0,
            "dateadd date_add datesub date_sub datediff date_diff timestampadd timestamp_add"
            " timestampsub timestamp_sub timestampdiff timestamp_diff",
        ),
        pseudo_columns=words(
            "_part _part_index _part_offset _part_uuid _partition_id _partition_value _sample_factor"
            " _block_number _block_offset _row_exists _shard_num _table _database _path _file _size _time"
            " _topic _key _offset _timestamp _partition"
        ),
        system_schemas=words("system"),
        quirks=(
            "aliases hide tables",
            "in a table",
            "names survive aliases",
            "nested columns",
            "semi joins keep both",
            "typed values",
        ),
    ),
    "databricks": _SPARK,
    "duckdb": Dialect(
        grammar="duckdb",
        catalog_dot_table=True,
        reads_files=True,
        aliases_in=words("select where group having qualify order"),
        whole_rows=True,
        dotted_fields=True,
        methods=True,
        json_arrows=True,
        implicit_lateral=True,
        skips_unused_ctes=True,
        loose_stars=("rename",),
        using_columns_first=False,
        renames_duplicates=True,
        unnamed="duckdb",
        values_column="col{0}",
        pseudo_columns=words("rowid"),
        niladic=words("user"),
        system_schemas=words("pg_catalog"),
        system_databases=words("system"),
        system_prefixes=("duckdb_", "sqlite_master", "sqlite_schema", "sqlite_temp_", "pg_", "pragma_"),
        quirks=(
            "alias qualifier",
            "casts by name",
            "keys win",
            "pivots take the join",
            "sorts by one output",
            "unnamed subqueries",
            "unnest in select",
        ),
    ),
    "mysql": Dialect(
        grammar="mysql",
        has_databases=False,
        aliases_in=words("subquery group having order"),
        skips_unused_ctes=True,
        orders_by_any_branch=False,
        outputs_first_in=words("group having order"),
        json_arrows=True,
        commas_bind_loosely=True,
        values_column="column_{0}",
        date_part_at=_at(0, "timestampadd timestampdiff get_format"),
        pseudo_columns=words("_rowid"),
        niladic=words("utc_date utc_time utc_timestamp"),
        system_schemas=words("mysql performance_schema sys"),
        quirks=("dual", "right joins swap", "row values", "temporary in schema"),
    ),
    "postgres": _POSTGRES,
    "redshift": replace(
        _POSTGRES,
        grammar="redshift",
        folds=None,
        aliases_in=words("select where group having qualify order"),
        bare_aliases_only=False,
        whole_rows=False,
        dotted_fields=True,
        paths_in_from=True,
        unnest="columns",
        orders_by_any_branch=True,
        date_part_at=_at(0, "dateadd date_add datediff date_diff date_part datepart pgdate_part"),
        pseudo_columns=words("oid ctid xmin xmax insertxid deletexid $path $size $spectrum_oid"),
        niladic=words("user sysdate current_user_id current_aws_account current_namespace"),
        system_schemas=words("pg_catalog pg_internal"),
        system_prefixes=("pg_", "stl_", "stv_", "svl_", "svv_", "svcs_", "sys_"),
    ),
    "snowflake": Dialect(
        grammar="snowflake",
        folds="upper",
        aliases_in=words("select join where group having qualify order"),
        implicit_recursion=True,
        date_part_at=_at(
            0,
            "dateadd timeadd timestampadd datediff timediff timestampdiff date_part date_trunc",
        )
        | _at(1, "last_day trunc"),
        pseudo_prefixes=("metadata$",),
        niladic=words("sqlrowcount sqlfound sqlnotfound sqlid sqlcode sqlerrm sqlstate"),
        sequences=True,
        system_databases=words("snowflake"),
        quirks=(
            "aliases in from",
            "dual",
            "numbered columns",
            "temporary in schema",
            "twins agree",
            "use names a database",
            "using settles names",
        ),
    ),
    "spark": _SPARK,
    "sqlite": Dialect(
        grammar="sqlite",
        has_databases=False,
        aliases_in=words("join where group having order"),
        json_arrows=True,
        implicit_recursion=True,
        using_columns_first=False,
        pseudo_columns=words("rowid oid _rowid_"),
        system_prefixes=("sqlite_",),
    ),
    "trino": _TRINO,
    "tsql": Dialect(
        grammar="tsql",
        bare_aliases_only=True,
        methods=True,
        implicit_recursion=True,
        commas_bind_loosely=True,
        needs_semicolons=False,
        unnamed="position",
        unpivot_values_first=True,
        date_part_at=_at(0, "dateadd datediff datediff_big datename datepart datetrunc date_bucket"),
        pseudo_columns=words("identitycol rowguidcol"),
        pseudo_prefixes=("$",),
        niladic=words("user"),
        system_schemas=words("sys queryinsights"),
        system_prefixes=tuple(
            f"sys{name}"
            for name in words(
                "objects columns indexes indexkeys types users databases processes comments constraints files"
                " references foreignkeys logins members permissions servers depends configures languages"
                " messages protects altfiles charsets"
            )
        ),
        type_properties=words("stsrid stx sty lat long z m hasz hasm"),
        quirks=("schema grants reach tables", "select assigns", "use names a database"),
    ),
}
