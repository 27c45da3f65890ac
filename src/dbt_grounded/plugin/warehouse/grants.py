"""Asks who may read an existing table, with the macro that dbt uses to apply `grants`."""

from typing import Any

from dbt_grounded.plugin.warehouse.schemas import Schemas
from dbt_grounded.project.access import gives_read

ADAPTERS_WITH_GRANTS = (
    "bigquery",
    "clickhouse",
    "databricks",
    "postgres",
    "redshift",
    "snowflake",
    "sqlserver",
    "trino",
)


def grantees(schemas: Schemas, relation: Any) -> tuple[str, ...]:
    """`relation` is the adapter's. Raises `WarehouseError`."""
    adapter = schemas.adapter

    def show() -> dict[str, list[str]]:
        sql = adapter.execute_macro("get_show_grant_sql", kwargs={"relation": relation})
        return dict(adapter.standardize_grants_dict(adapter.execute(sql, fetch=True)[1]))

    grants = schemas.ask(f"list the grants on {relation}", show)
    readers = (names for privilege, names in grants.items() if gives_read([privilege]))
    return tuple(dict.fromkeys(name for names in readers for name in names))
