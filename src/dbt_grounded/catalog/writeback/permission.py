"""Whether write-back would be allowed, found out without changing anything."""

from typing import NamedTuple

from msgspec import Raw

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.server.connection import WRITE_PATH, RefusedError
from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError

_ASPECT = "institutionalMemory"
_PRIVILEGES = "query groundedPrivileges($urn: String!) { dataset(urn: $urn) { privileges { canEditLinks } } }"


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
        allowed = _may_edit_entity(catalog.store, urn) or _may_edit_links(catalog.store, urn)
    except CatalogError as error:
        return Permission(False, str(error))
    if not allowed:
        return Permission(False, f"The token lacks the privilege `Edit Links` or `Edit Entity` on {urn}.")
    return Permission(True, f"The token may write to {urn}.")


def _may_edit_links(store: ServerStore, urn: str) -> bool:
    dataset = store.connection.graphql(_PRIVILEGES, {"urn": urn}, dict[str, dict[str, bool | None] | None])
    return bool((dataset.get("privileges") or {}).get("canEditLinks"))


def _may_edit_entity(store: ServerStore, urn: str) -> bool:
    """Send the links back as they are, on condition of a version that no aspect has."""
    dataset = store.reader.read("dataset", [urn], [_ASPECT]).get(urn)
    if isinstance(dataset, CatalogError):
        raise dataset
    links: object = (dataset and dataset.aspects.get(_ASPECT)) or {"elements": []}
    body = [{"urn": urn, _ASPECT: {"value": links, "headers": {"If-Version-Match": "0"}}}]
    try:
        store.connection.request("POST", WRITE_PATH, body, Raw)
    except RefusedError as error:
        if error.status not in (403, 412):
            raise
        return error.status == 412
    return True
