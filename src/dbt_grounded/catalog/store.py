"""What a catalog file and a server have in common."""

from collections.abc import Sequence
from typing import Literal, Protocol

from dbt_grounded.catalog.aspects import Entity
from dbt_grounded.errors import CatalogError

Lookup = Literal["spellings", "fields", "jobs"]
"""What belongs to a dataset but is not named in its aspects: the datasets whose URNs differ from its own only
in letter case, the `schemaField` entities of its columns, and the data jobs that write it."""


class DeniedError(CatalogError):
    """The server works, but this token may not read this entity."""


class IncompleteLineageError(CatalogError):
    """Only a part of the lineage could be read."""

    def __init__(self, message: str, hops: dict[str, int]) -> None:
        super().__init__(message)
        self.hops = hops


class Store(Protocol):
    """`read` returns its failures. The other methods raise `CatalogError`.

    `needed=False` marks a request that is only made ahead of time, so a failure is not worth more requests.
    """

    description: str
    remote: bool

    def read(
        self, entity_type: str, urns: Sequence[str], *, needed: bool = True
    ) -> dict[str, Entity | CatalogError]:
        """Each entity, or why it cannot be read. An unknown URN is left out."""

    def look_up(self, lookup: Lookup, datasets: Sequence[str]) -> list[str]:
        """The URNs that belong to any of these datasets in this way."""

    def list_urns(
        self, entity_type: str, *, platform: str = "", text: str = "", limit: int | None = None
    ) -> tuple[list[str], int]:
        """Live entities, and at least how many there are. A file ignores `text` and `limit`."""

    def count_datasets(self) -> int: ...

    def models(self, unique_ids: Sequence[str]) -> list[str]:
        """The datasets whose `dbt_unique_id` is one of these."""

    def containing_terms(self) -> list[str]:
        """The glossary terms that contain other terms."""

    def defined_labels(self, limit: int | None = None) -> list[str] | None:
        """Every tag, term, glossary node and structured property. None if a server has more than `limit`."""

    def used_labels(self, *, needed: bool = True) -> set[str]:
        """The labels that are set on something, whether they are defined or not."""

    def downstream(self, urn: str) -> dict[str, int]:
        """Everything that lineage reaches from a dataset or a column, with the number of hops."""

    def interrupt(self) -> None:
        """Make no further request. Any thread may call this."""

    def notices(self) -> list[str]:
        """What a run should tell its user about the store. Never raises."""

    def snapshot_time(self) -> float | None:
        """When a snapshot was read from its server. None for any other store."""
