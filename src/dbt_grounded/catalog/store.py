"""What a catalog file and a server have in common."""

from collections.abc import Sequence
from typing import Protocol

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.errors import CatalogError


class DeniedError(CatalogError):
    """The server works, but not on this entity for this token."""


class IncompleteLineageError(CatalogError):
    """Only a part of the lineage could be read."""

    def __init__(self, message: str, hops: dict[str, int]) -> None:
        super().__init__(message)
        self.hops = hops


class Store(Protocol):
    """Only `read` keeps its failures to itself. The other methods raise `CatalogError`."""

    description: str
    remote: bool

    def read(self, entity_type: str, urns: Sequence[str]) -> dict[str, Entity | CatalogError]:
        """Each entity, or why it cannot be read. An unknown URN is left out."""

    def may_have_columns(self, dataset: str) -> bool:
        """False where it is known for free that none of a dataset's columns is an entity of its own."""

    def list_urns(
        self, entity_type: str, *, platform: str = "", text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        """Live entities, and how many there are. `text` and `limit` only spare a server work."""

    def models(self, unique_ids: Sequence[str]) -> list[str]:
        """The datasets whose `dbt_unique_id` is one of these."""

    def containing_terms(self) -> list[str]:
        """The terms that have other terms as parts."""

    def used_labels(self) -> set[str]:
        """The tags, terms and properties that are set on something, defined or not."""

    def downstream(self, urn: str) -> dict[str, int]:
        """All that lineage reaches from a dataset or a column, and in how many hops."""

    def interrupt(self) -> None:
        """Make no further request. Any thread may say so."""

    def snapshot_time(self) -> float | None:
        """When the facts were read from a server, if they are a snapshot."""
