"""Adding tags and terms to columns, where people add them in the UI, so that ingestion keeps them."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from dbt_grounded.catalog.aspects import Entity, SchemaMetadata
from dbt_grounded.catalog.associations import field_associations, field_rows
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Label
from dbt_grounded.catalog.patch import pointer
from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.catalog.urns import field_path, type_of
from dbt_grounded.catalog.writeback.editor import Editor, stamp
from dbt_grounded.catalog.writeback.proposals import patch_proposal, save_proposals
from dbt_grounded.catalog.writeback.receipts import Outcomes, Receipt, deliver
from dbt_grounded.common.names import FieldPath, Relation

_ASPECT = "editableSchemaMetadata"


class ColumnLabel(Struct, frozen=True):
    relation: Relation
    path: FieldPath
    label: Label
    """A tag or term that came from the catalog. Any other is left out, and the receipt says so."""


def add_labels(catalog: Catalog, labels: Iterable[ColumnLabel], proposals_dir: Path) -> list[Receipt]:
    """Add the labels that are missing, and change nothing else. There is one receipt a relation."""
    wishes = defaultdict(list)
    for label in labels:
        wishes[label.relation].append(label)

    def write(by_urn: dict[str, list[ColumnLabel]]) -> Outcomes:
        left_out: dict[str, list[str]] = {}

        def plan(dataset: Entity) -> list[dict[str, Any]]:
            operations, left_out[dataset.urn] = _patch(dataset, by_urn[dataset.urn])
            return operations

        outcomes: Outcomes
        if isinstance(catalog.store, ServerStore):
            # The server's own patch would merge others' labels that differ only in who set them.
            editor = Editor(catalog.store, _ASPECT, server_patches=False, also=["schemaMetadata"])
            outcomes = editor.edit(list(by_urn), plan)
        else:
            datasets = catalog.store.read("dataset", list(by_urn)).values()
            patches = {each.urn: plan(each) for each in datasets if isinstance(each, Entity)}
            path = proposals_dir / "labels.json"
            save_proposals(
                path, [patch_proposal(urn, _ASPECT, each) for urn, each in patches.items() if each]
            )
            outcomes = {urn: ("proposed", str(path)) if patches[urn] else ("unchanged", "") for urn in by_urn}
        for urn, reasons in left_out.items():
            status, detail = outcomes[urn]
            if reasons:
                outcomes[urn] = (
                    "skipped" if status == "unchanged" else status,
                    " ".join([detail, *reasons]).strip(),
                )
        return outcomes

    return deliver(catalog, wishes, write)


def _patch(dataset: Entity, wishes: list[ColumnLabel]) -> tuple[list[dict[str, Any]], list[str]]:
    """The operations, and why any wish has none."""
    columns = {field_path(row.field_path) for row in dataset[SchemaMetadata].fields}
    spelling = {}
    present = set()
    for row, place in field_rows(dataset):
        spelling[field_path(row.field_path)] = row.field_path
        present |= {(field_path(row.field_path), mark.urn) for mark in field_associations(row, place)}
    operations: list[dict[str, Any]] = []
    reasons = []
    for wish in wishes:
        urn = wish.label.urn
        if wish.path not in columns:
            reasons.append(f"DataHub has no column `{'.'.join(wish.path)}` yet.")
        elif type_of(urn) not in ("tag", "glossaryTerm"):
            reasons.append(f"`{wish.label.name}` is not a tag or term of the catalog.")
        elif (wish.path, urn) not in present:
            present.add((wish.path, urn))
            row_path = ("editableSchemaFieldInfo", spelling[wish.path])
            if type_of(urn) == "tag":
                operations.append(_add(pointer(*row_path, "globalTags", "tags", urn), {"tag": urn}))
            else:
                operations.append(_add(pointer(*row_path, "glossaryTerms", "terms", urn), {"urn": urn}))
                operations.append(_add(pointer(*row_path, "glossaryTerms", "auditStamp"), stamp()))
    return operations, list(dict.fromkeys(reasons))


def _add(path: str, value: object) -> dict[str, Any]:
    return {"op": "add", "path": path, "value": value}
