"""Which tables and views exist, and what the adapter calls them."""

import threading
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.project.warehouse import WarehouseError

Result = TypeVar("Result")


def schema_of(relation: Relation) -> Relation:
    return Relation(relation.database.lower(), relation.schema.lower(), "")


class Schemas:
    """Each schema is listed once, before the run writes to it.

    dbt's own cache is not consulted after that, because it lacks a table while that is being swapped.
    `entries` are dbt's nodes and sources, by the tables that they name.
    """

    def __init__(
        self, adapter: Any, connection: SideConnection, entries: Iterable[tuple[Relation, Any]]
    ) -> None:
        self.adapter, self._connection = adapter, connection
        self._entries: dict[Relation, Any] = {}
        for relation, entry in entries:
            self._entries.setdefault(relation.folded(), entry)
            self._entries.setdefault(schema_of(relation), entry)
        self._listings: dict[Relation, dict[str, list[Any]]] = {}
        self._failures: dict[Relation, str] = {}
        self._lock = threading.Lock()

    def find(self, relation: Relation) -> Any:
        """The adapter's relation, if it existed when its schema was listed."""
        matches = self.listing(relation).get(relation.name.lower(), [None])
        return next((each for each in matches if each and each.identifier == relation.name), matches[0])

    def exists_now(self, relation: Relation) -> bool:
        schema = self.named(relation).without_identifier()
        listed = self.ask(f"find {relation}", lambda: self.adapter.list_relations_without_caching(schema))
        return any(each.identifier.lower() == relation.name.lower() for each in listed)

    def listing(self, relation: Relation) -> dict[str, list[Any]]:
        """The relations in this one's schema, by name in lower case."""
        schema = schema_of(relation)
        if schema not in self._listings:
            with self._lock:
                if schema in self._failures:
                    raise WarehouseError(self._failures[schema])
                try:
                    if schema not in self._listings:
                        self._listings[schema] = self._list(relation) if relation.schema else {}
                except WarehouseError as error:
                    self._failures[schema] = str(error)
                    raise
        return self._listings[schema]

    def named(self, relation: Relation) -> Any:
        """An adapter's relation of this name, quoted as the project quotes it. It need not exist."""
        adapter = self.adapter
        if entry := self._entries.get(relation.folded()):
            return adapter.Relation.create_from(adapter.config, entry)
        if entry := self._entries.get(schema_of(relation)):
            return adapter.Relation.create_from(adapter.config, entry).replace_path(identifier=relation.name)
        database = relation.database or adapter.config.credentials.database
        return adapter.Relation.create(
            database, relation.schema, relation.name, quote_policy=adapter.config.quoting
        )

    def ask(self, purpose: str, work: Callable[[], Result]) -> Result:
        """Do `work` on the gate's own connection."""
        try:
            return self._connection.run(work)
        except Exception as error:  # Each adapter's driver has its own exceptions.
            cause = " ".join(str(getattr(error, "msg", error)).split())[:300]
            raise WarehouseError(f"Could not {purpose}: {cause}") from None

    def _list(self, relation: Relation) -> dict[str, list[Any]]:
        adapter = self.adapter

        def relations() -> list[Any]:
            schema = self.named(relation).without_identifier()
            if (schema.database, schema.schema) in adapter.cache:
                return list(adapter.cache.get_relations(schema.database, schema.schema))
            # Adding it to dbt's cache would hide from macros the tables that a hook creates later.
            return list(adapter.list_relations_without_caching(schema))

        listing: dict[str, list[Any]] = {}
        for each in self.ask(f"list the schema {relation._replace(name='')}", relations):
            if each.type != "function":
                listing.setdefault(each.identifier.lower(), []).append(each)
        return listing
