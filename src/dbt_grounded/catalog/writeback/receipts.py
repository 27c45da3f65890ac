"""From relations to the URNs that may be written to, and from what happened there to receipts."""

from collections.abc import Callable, Mapping
from typing import Literal, TypeVar

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError

Status = Literal["written", "unchanged", "superseded", "proposed", "skipped", "failed"]
Outcomes = dict[str, tuple[Status, str]]
"""By URN: what happened, and the detail."""
Wish = TypeVar("Wish")


class Receipt(Struct, frozen=True):
    relation: Relation
    status: Status
    """`superseded`: a later build's entry stands. `proposed`: it is in a file for `datahub ingest`."""
    urn: str = ""
    detail: str = ""
    """What was written, the file that holds it, or why nothing was."""


def deliver(
    catalog: Catalog, wishes: Mapping[Relation, Wish], write: Callable[[dict[str, Wish]], Outcomes]
) -> list[Receipt]:
    """A write to an unknown URN would create a dataset, so only those that were seen are passed on."""
    targets = catalog.own_urns(list(wishes))
    by_urn = {urn: wishes[relation] for relation, urn in targets.items() if isinstance(urn, str)}
    try:
        outcomes = write(by_urn) if by_urn else {}
    except (CatalogError, OSError) as error:
        outcomes = {urn: ("failed", str(error)) for urn in by_urn}
    receipts = []
    for relation in wishes:
        target = targets.get(relation)
        if target is None:
            receipts.append(
                Receipt(relation, "skipped", detail=f"{relation} is not a dataset in the catalog.")
            )
        elif isinstance(target, CatalogError):
            receipts.append(Receipt(relation, "failed", detail=str(target)))
        else:
            status, detail = outcomes[target]
            receipts.append(Receipt(relation, status, target, detail))
    return receipts
