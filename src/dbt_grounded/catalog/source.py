"""Where a catalog is, and how a warehouse's names appear in it."""

from pathlib import Path

from msgspec import Struct


class CatalogSource(Struct, frozen=True, kw_only=True):
    platform: str
    platform_instance: str = ""
    env: str = "PROD"
    databases: dict[str, str] = {}
    """Maps a development database's name to its name in the catalog."""
    file: Path | None = None
    """DataHub's own file format: a file or a folder of them. It wins over a server."""
    server: str = ""
    """When it is empty, DATAHUB_GMS_URL or ~/.datahubenv is used."""
    timeout: float = 8.0
    """Seconds that one request to the server may take."""

    @property
    def platforms(self) -> tuple[str, ...]:
        """A dbt recipe's `target_platform` is free text, and some people give it the dialect's name."""
        return {"hive": ("hive", "spark"), "mssql": ("mssql", "tsql")}.get(self.platform, (self.platform,))


_PLATFORMS = {
    "sqlserver": "mssql",
    "tsql": "mssql",
    "synapse": "mssql",
    "spark": "hive",
    "spark2": "hive",
    "postgresql": "postgres",
}


def platform_of(adapter_or_dialect: str) -> str:
    """DataHub's id for a dbt adapter or a SQL dialect. Most share their name with it."""
    name = adapter_or_dialect.lower()
    return _PLATFORMS.get(name, name)
