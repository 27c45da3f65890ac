"""Whether write-back would be allowed, asked without writing."""

from typing import NamedTuple

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.server import ServerStore, Urn
from dbt_grounded.errors import CatalogError
from dbt_grounded.names import Relation

ME = "query groundedMe { me { corpUser { urn } } }"
PRIVILEGES = """query groundedPrivileges($input: GetGrantedPrivilegesInput!) {
  getGrantedPrivileges(input: $input) { privileges }
}"""


class _Me(Struct, rename="camel"):
    corp_user: Urn


class _Granted(Struct):
    privileges: list[str]


class Permission(NamedTuple):
    allowed: bool
    reason: str


def can_write(catalog: Catalog, relation: Relation) -> Permission:
    urn = catalog.own_urns([relation]).get(relation)
    if not isinstance(urn, str):
        return Permission(False, str(urn or f"{relation} is not a dataset in the catalog."))
    if not isinstance(catalog.store, ServerStore):
        return Permission(True, "With a catalog file, changes are saved for `datahub ingest`.")
    graphql = catalog.store.connection.graphql
    try:
        actor = graphql(ME, {}, _Me).corp_user.urn
        request = {"actorUrn": actor, "resourceSpec": {"resourceType": "DATASET", "resourceUrn": urn}}
        granted = graphql(PRIVILEGES, {"input": request}, _Granted).privileges
    except CatalogError as error:
        return Permission(False, str(error))
    allowed = "EDIT_ENTITY" in granted
    return Permission(
        allowed, f"{actor} {'has' if allowed else 'lacks'} the privilege `Edit Entity` on {urn}."
    )
