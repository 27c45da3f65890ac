"""Finds a dialect by any of its names."""

from dbt_grounded.common.names import nearest
from dbt_grounded.errors import SettingsError
from dbt_grounded.sql.dialects.engines import DIALECTS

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
