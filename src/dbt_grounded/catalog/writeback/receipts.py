"""Finds the dataset that each change goes to, and reports what happened to it as a receipt."""

from collections.abc import Callable, Mapping
from typing import Literal, TypeVar

from msgspec import Struct

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError

ReceiptStatus = Literal["written", "unchanged", "superseded", "proposed", "skipped", "failed"]
Outcomes = dict[str, tuple[ReceiptStatus, str]]
"""By URN: what happened, and the detail."""
Change = TypeVar("Change")


class Receipt(Struct, frozen=True):
    relation: Relation
    status: ReceiptStatus
    """`superseded`: a later build's entry stands. `proposed`: it is in a file for `datahub ingest`."""
    urn: str = ""
    detail: str = ""
    """What was written, the file that holds it, or why nothing was."""


def deliver(
    catalog: Catalog, changes: Mapping[Relation, Change], write: Callable[[dict[str, Change]], Outcomes]
) -> list[Receipt]:
    """A write to an unknown URN would create a dataset, so only those that were seen are passed on."""
    targets = catalog.own_urns(list(changes))
    by_urn = {urn: changes[relation] for relation, urn in targets.items() if isinstance(urn, str)}
    try:
        outcomes = write(by_urn) if by_urn else {}
    except (CatalogError, OSError) as error:
        outcomes = {urn: ("failed", str(error)) for urn in by_urn}
    receipts = []
    for relation in changes:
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
