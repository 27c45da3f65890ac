"""Finds the tables that a BigQuery wildcard such as `events_*` matches."""

from functools import cached_property

from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.store import Store
from dbt_grounded.catalog.urns import parse_dataset
from dbt_grounded.common.names import Relation


def matches(wildcard: Relation, table: Relation) -> bool:
    wanted, found = wildcard.folded(), table.folded()
    return found[:2] == wanted[:2] and found.name.startswith(wanted.name[:-1]) and "*" not in found.name


class WildcardIndex:
    def __init__(self, store: Store, source: CatalogSource) -> None:
        self._store, self._source = store, source

    def matching(self, wildcard: Relation) -> list[Relation]:
        """The matches are named in the wildcard's own database, even if `databases` maps it to another."""
        mapped = {name.lower(): to for name, to in self._source.databases.items()}.get(
            wildcard.database.lower()
        )
        patterns = [wildcard, wildcard._replace(database=mapped or wildcard.database)]
        names = {table.name for table in self._tables for pattern in patterns if matches(pattern, table)}
        return [wildcard._replace(name=name) for name in sorted(names)]

    @cached_property
    def _tables(self) -> list[Relation]:
        """DataHub's search matches words and not prefixes, so only the full list is sure to have them all."""
        source = self._source
        names = (
            parse_dataset(urn, source.platform_instance)
            for platform in (*source.platforms, "dbt")
            for urn in self._store.list_urns("dataset", platform=platform)[0]
        )
        return [name.relation for name in names if name.env == source.env.upper()]
