"""Whether write-back would be allowed, found out without changing anything."""

from typing import NamedTuple

from msgspec import Raw

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.server.connection import RefusedError
from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.catalog.writeback.editor import WRITE_PATH
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError

_ASPECT = "institutionalMemory"


class Permission(NamedTuple):
    allowed: bool
    reason: str


def can_write(catalog: Catalog, relation: Relation) -> Permission:
    urn = catalog.own_urns([relation]).get(relation)
    if not isinstance(urn, str):
        return Permission(False, str(urn or f"{relation} is not a dataset in the catalog."))
    if not isinstance(catalog.store, ServerStore):
        return Permission(True, "With a catalog file, changes are saved for `datahub ingest`.")
    try:
        _rehearse(catalog.store, urn)
    except CatalogError as error:
        status = error.status if isinstance(error, RefusedError) else None
        if status == 403:
            return Permission(False, f"The token lacks the privilege `Edit Entity` on {urn}.")
        if status != 412:
            return Permission(False, str(error))
    return Permission(True, f"The token may write to {urn}.")


def _rehearse(store: ServerStore, urn: str) -> None:
    """Send the links back as they are, on condition of a version that no aspect has."""
    dataset = store.read_aspects("dataset", [urn], [_ASPECT]).get(urn)
    if isinstance(dataset, CatalogError):
        raise dataset
    links: object = (dataset and dataset.aspects.get(_ASPECT)) or {"elements": []}
    body = [{"urn": urn, _ASPECT: {"value": links, "headers": {"If-Version-Match": "0"}}}]
    store.connection.request("POST", WRITE_PATH, body, Raw)
