"""How each warehouse resolves names, as data. Importing this does not import sqlglot."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.common.names import nearest
from dbt_grounded.errors import SettingsError


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


Quirk = Literal[
    "alias qualifier",  # `alias.total` names a select alias, and `total.field` does not
    "aliases in from",  # a lateral function's arguments see select aliases
    "array spreads by alias",  # UNNEST with one name for an array of rows keeps each row whole
    "casts by name",  # a cast of a struct pairs fields by their names
    "dual",  # `dual` is a table with no columns
    "generators in select",  # `explode` and its kin may give several columns in a select list
    "in a table",  # `a IN name` may name a table
    "keys win",  # a USING column is never ambiguous with a later table's
    "metadata tables",  # `orders$files` describes `orders`
    "names survive aliases",  # a table keeps its own name beside its alias
    "nested columns",  # `tags.label` may be one column
    "numbered columns",  # `$1` is the first column
    "pivots take the join",  # after `a CROSS JOIN b`, PIVOT and UNPIVOT apply to both
    "right joins swap",  # RIGHT JOIN ... USING lists the right table first
    "row values",  # `VALUES ROW(1, 2)` is two columns
    "rows before columns",  # a table's name wins over a column of that name
    "scalars in from",  # any function may stand in FROM, and one column is that function's value
    "select assigns",  # `SELECT @a = b` sets a variable
    "semi joins keep both",  # the right table of a SEMI or ANTI join stays in scope
    "sorts by one output",  # ORDER BY prefers an output only as a whole term, and an alias or the only one
    "temporary in schema",  # a temporary table has a schema, and hides a table of its name there
    "time windows",  # `GROUP BY window(...)` makes a column `window`
    "twins agree",  # a subquery may give one value twice under one name
    "typed values",  # `VALUES('a Int8', (1))` names its columns
    "unnamed subqueries",  # a subquery with no alias is `unnamed_subquery`
    "unnest in select",  # `unnest` of a struct gives a column for each field
    "use names a database",  # `USE a` does not mean a schema
    "using settles names",  # no name is ambiguous among the tables up to the last USING
]
"""What only one or two engines do."""


class Dialect(Struct, frozen=True, kw_only=True):
    """The defaults are standard SQL, without regard to letter case."""

    grammar: str
    """sqlglot's name for it."""

    has_databases: bool = True
    catalog_dot_table: bool = False
    """`a.b` may be a catalog's table as well as a schema's."""
    reads_files: bool = False
    """A path may stand where a table does."""
    folds: Literal["upper", "lower", "never", None] = None
    """What happens to an unquoted name. None where case never matters."""

    aliases_in: frozenset[str] = words("order")
    """The clauses that see select aliases, or `subquery` for those in the select list. A real column wins."""
    outputs_first_in: frozenset[str] = words("order")
    """The clauses where a result column wins over an input column."""
    bare_aliases_only: bool = False
    """An alias must be the whole GROUP BY or ORDER BY term, not part of an expression."""
    aliases_anywhere: bool = False
    """Any expression can be named, and the name wins everywhere in the query."""

    whole_rows: bool = False
    """A table's name is a value."""
    dotted_fields: bool = False
    """`column.field` needs no parentheses."""
    methods: bool = False
    """`column.f()` passes the column to `f`."""
    json_arrows: bool = False
    """`a -> b` among a function's arguments may be a JSON path rather than a lambda."""
    paths_in_from: bool = False
    """`FROM t, t.items` unnests."""
    unnest: Literal["columns", "fields", "value"] = "columns"
    """An array of structs gives one column, a column for each field, or a row that is the struct."""
    implicit_lateral: bool = False
    skips_unused_ctes: bool = False
    """A CTE that nothing reads may hold any mistake."""
    forward_ctes: bool = False
    """A CTE may read a later one: under RECURSIVE, or always where aliases are `anywhere`."""
    first_column_wins: bool = False
    """Between two tables, or within one, a name is never ambiguous."""
    loose_stars: tuple[str, ...] = ()
    """The modifiers of a star that may name a column that is not there."""
    orders_by_any_branch: bool = True
    """ORDER BY after a set operation may repeat a branch's select item."""
    implicit_recursion: bool = False
    commas_bind_loosely: bool = False
    """In `a, b JOIN c ON ...` the condition cannot see `a`."""
    using_columns_first: bool = True
    using_hides_keys: bool = False
    """A USING column is left out of `t.*`."""
    renames_duplicates: bool = False
    """A subquery's second `id` is `id_1`."""
    needs_semicolons: bool = True

    unnamed: Literal["text", "duckdb", "function", "position"] = "text"
    """How a result column without an alias gets its name."""
    numbered: str = "_col{0}"
    """The name that goes by position: {0} counts from zero and {1} from one."""
    values_column: str = "column{1}"
    unpivot_values_first: bool = False

    date_part_at: dict[str, int] = {}
    """The functions that take a bare `day` or `month`, and where."""
    pseudo_columns: frozenset[str] = frozenset()
    """Every stored table has them."""
    pseudo_prefixes: tuple[str, ...] = ()
    niladic: frozenset[str] = frozenset()
    """Functions without parentheses and the like, beyond the standard's."""
    sequences: bool = False
    """`name.nextval` is a sequence."""
    system_schemas: frozenset[str] = frozenset()
    system_databases: frozenset[str] = frozenset()
    system_prefixes: tuple[str, ...] = ()
    """Of the system tables that need no schema."""

    quirks: tuple[Quirk, ...] = ()

    def has(self, quirk: Quirk) -> bool:
        return quirk in self.quirks


NILADIC = words(
    "current_date current_time current_timestamp current_user current_role current_schema current_catalog"
    " session_user system_user localtime localtimestamp"
)

DATE_PARTS = words(
    "millennium millennia mil mils century centuries c cent cents decade decades dec decs"
    " year years y yy yyy yyyy yr yrs isoyear yearofweek yearofweekiso quarter quarters q qq qtr qtrs"
    " month months m mm mon mons week weeks w wk ww wy woy weekofyear isoweek iso_week isowk isoww"
    " weekiso week_iso weekofyeariso weekofyear_iso day days d dd dayofmonth dayofweek weekday dow dw"
    " dayofweekiso dayofweek_iso weekday_iso dow_iso dw_iso dayofyear yearday doy dy"
    " hour hours h hh hr hrs minute minutes mi min mins n second seconds s ss sec secs"
    " millisecond milliseconds ms msec msecs msecond mseconds millisec millisecs millisecon"
    " microsecond microseconds us usec usecs usecond useconds mcs microsec microsecs"
    " nanosecond nanoseconds ns nsec nsecs nanosec nanosecs nsecond nseconds"
    " epoch epoch_second epoch_seconds epoch_millisecond epoch_milliseconds epoch_microsecond"
    " epoch_microseconds epoch_nanosecond epoch_nanoseconds timezone timezone_hour timezone_minute"
    " tz tzh tzm tzoffset date time datetime timestamp sql_tsi_year sql_tsi_quarter sql_tsi_month"
    " sql_tsi_week sql_tsi_day sql_tsi_hour sql_tsi_minute sql_tsi_second"
)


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
    quirks=("generators in select", "time windows", "twins agree"),
)

_TRINO = Dialect(
    grammar="trino",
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
    quirks=("array spreads by alias", "metadata tables", "row values"),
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
        quirks=("rows before columns",),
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
        system_prefixes=("duckdb_", "sqlite_", "pg_", "pragma_"),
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
        system_prefixes=("sys",),
        quirks=("select assigns", "use names a database"),
    ),
}

_OTHER_NAMES = {
    "alloydb": "postgres",
    "azuresql": "tsql",
    "fabric": "tsql",
    "fabricspark": "spark",
    "glue": "spark",
    "googlesql": "bigquery",
    "greenplum": "postgres",
    "mariadb": "mysql",
    "motherduck": "duckdb",
    "mssql": "tsql",
    "postgresql": "postgres",
    "presto": "trino",
    "sparksql": "spark",
    "sqlserver": "tsql",
    "starburst": "trino",
    "synapse": "tsql",
    "timescaledb": "postgres",
    "transactsql": "tsql",
}


def dialect_named(name: str) -> str:
    """The name for `Context.dialect`, from a user's spelling or a dbt adapter's type."""
    plain = "".join(filter(str.isalnum, name.lower()))
    known = _OTHER_NAMES.get(plain, plain)
    if known in DIALECTS:
        return known
    close = nearest(plain, [*DIALECTS, *_OTHER_NAMES], limit=1)
    hint = f" Did you mean `{close[0]}`?" if close else ""
    raise SettingsError(f"Unknown SQL dialect `{name}`.{hint} The dialects are {', '.join(DIALECTS)}.")
