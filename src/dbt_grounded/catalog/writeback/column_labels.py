"""Adds tags and terms to columns and removes them again.

They go to `editableSchemaMetadata`, where people's edits go, so that ingestion keeps them. Each one that we
add has `OUR_CONTEXT` as its `context`, and we remove no other.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct

from dbt_grounded.catalog.aspects import EditableSchemaMetadata, Entity, FieldInfo, SchemaMetadata
from dbt_grounded.catalog.associations import field_associations, field_rows
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import Dataset, Label
from dbt_grounded.catalog.patch import pointer
from dbt_grounded.catalog.server.batch_get import VersionedEntity
from dbt_grounded.catalog.server.connection import Connection
from dbt_grounded.catalog.server.store import ServerStore
from dbt_grounded.catalog.urns import field_path, type_of
from dbt_grounded.catalog.writeback.editor import Editor, replacement, stamp
from dbt_grounded.catalog.writeback.proposals import patch_proposal, save_proposals
from dbt_grounded.catalog.writeback.receipts import Outcomes, Receipt, deliver
from dbt_grounded.common.names import FieldPath, Relation

OUR_CONTEXT = '{"source":"dbt-grounded"}'
_ASPECT = "editableSchemaMetadata"

Operation = dict[str, Any]


class ColumnLabel(Struct, frozen=True):
    relation: Relation
    path: FieldPath
    label: Label
    """A tag or term that came from the catalog. Any other is left out, and the receipt says so."""
    remove: bool = False


def edit_labels(catalog: Catalog, labels: Iterable[ColumnLabel], proposals_dir: Path) -> list[Receipt]:
    """Add the labels that are missing and remove those that are ours. Each relation gets one receipt."""
    by_relation = defaultdict(list)
    for label in labels:
        by_relation[label.relation].append(label)

    def write(by_urn: dict[str, list[ColumnLabel]]) -> Outcomes:
        left_out: dict[str, list[str]] = {}

        def plan(dataset: Entity) -> list[Operation]:
            operations, left_out[dataset.urn] = _patch(dataset, by_urn[dataset.urn], OUR_CONTEXT)
            return operations

        outcomes: Outcomes
        if isinstance(catalog.store, ServerStore):
            # The server's own patch would merge others' labels that differ only in who set them.
            editor = Editor(catalog.store, _ASPECT, _ingest, server_patches=False, also=["schemaMetadata"])
            outcomes = editor.edit(list(by_urn), plan)
        else:
            patches = {urn: plan(catalog.entity(urn)) for urn in by_urn}
            path = proposals_dir / "labels.json"
            _save(path, patches)
            outcomes = {urn: ("proposed", str(path)) if patches[urn] else ("unchanged", "") for urn in by_urn}
        for urn, reasons in left_out.items():
            status, detail = outcomes[urn]
            if reasons:
                outcomes[urn] = (
                    "skipped" if status == "unchanged" else status,
                    " ".join([detail, *reasons]).strip(),
                )
        return outcomes

    return deliver(catalog, by_relation, write)


def propose_labels(
    catalog: Catalog, suggestions: Iterable[tuple[Dataset, FieldPath, Label]], file: Path
) -> None:
    """Save labels for a person to review and ingest. They then are that person's, so we never remove them."""
    by_urn = defaultdict(list)
    for dataset, path, label in suggestions:
        # The columns are those of the first dataset in the group that has a schema.
        urn = next(
            each for each in (dataset.urn, *dataset.siblings) if catalog.entity(each)[SchemaMetadata].fields
        )
        by_urn[urn].append(ColumnLabel(dataset.relation, path, label))
    _save(file, {urn: _patch(catalog.entity(urn), labels, None)[0] for urn, labels in by_urn.items()})


def _save(file: Path, patches: dict[str, list[Operation]]) -> None:
    save_proposals(file, [patch_proposal(urn, _ASPECT, patch) for urn, patch in patches.items() if patch])


def _ingest(connection: Connection, dataset: VersionedEntity, patch: list[Operation]) -> None:
    """Write through the Rest.li route that ingestion uses. GraphQL's mutations could not set a `context`."""
    change = replacement(dataset, _ASPECT, patch)
    proposal = {
        "entityType": "dataset",
        "entityUrn": dataset.urn,
        "changeType": "UPSERT",
        "aspectName": _ASPECT,
        "aspect": {"value": json.dumps(change["value"]), "contentType": "application/json"},
        "headers": change["headers"],
    }
    connection.request(
        "POST", "/aspects?action=ingestProposal", {"proposal": proposal, "async": "false"}, Raw
    )


def _patch(
    dataset: Entity, labels: list[ColumnLabel], context: str | None
) -> tuple[list[Operation], list[str]]:
    """The operations, and the reasons why some labels cannot be added."""
    columns = {field_path(row.field_path) for row in dataset[SchemaMetadata].fields}
    spelling = {}
    present = set()
    for row, place in field_rows(dataset):
        spelling[field_path(row.field_path)] = row.field_path
        present |= {(field_path(row.field_path), each.urn) for each in field_associations(row, place)}
    unwanted = {(each.path, each.label.urn) for each in labels if each.remove}
    operations: list[Operation] = [
        {"op": "remove", "path": _pointer(row.field_path, urn)}
        for row in dataset[EditableSchemaMetadata].editable_schema_field_info
        for urn in _only_ours(row)
        if (field_path(row.field_path), urn) in unwanted
    ]
    reasons = []
    for wanted in (each for each in labels if not each.remove):
        urn = wanted.label.urn
        if wanted.path not in columns:
            reasons.append(f"DataHub has no column `{'.'.join(wanted.path)}` yet.")
        elif type_of(urn) not in ("tag", "glossaryTerm"):
            reasons.append(f"`{wanted.label.name}` is not a tag or term of the catalog.")
        elif (wanted.path, urn) not in present:
            present.add((wanted.path, urn))
            operations += _additions(spelling[wanted.path], urn, context)
    return operations, list(dict.fromkeys(reasons))


def _only_ours(row: FieldInfo) -> list[str]:
    """The labels of a column that we added and that nobody else added as well."""
    contexts = defaultdict(set)
    for tag in row.global_tags.tags if row.global_tags else ():
        contexts[tag.tag].add(tag.context)
    for term in row.glossary_terms.terms if row.glossary_terms else ():
        contexts[term.urn].add(term.context)
    return [urn for urn, found in contexts.items() if found == {OUR_CONTEXT}]


def _additions(column: str, urn: str, context: str | None) -> list[Operation]:
    is_tag = type_of(urn) == "tag"
    value = {"tag" if is_tag else "urn": urn} | ({"context": context} if context else {})
    operations: list[Operation] = [{"op": "add", "path": _pointer(column, urn), "value": value}]
    if not is_tag:  # A list of terms is not valid without it.
        path = pointer("editableSchemaFieldInfo", column, "glossaryTerms", "auditStamp")
        operations.append({"op": "add", "path": path, "value": stamp()})
    return operations


def _pointer(column: str, urn: str) -> str:
    array = ("globalTags", "tags") if type_of(urn) == "tag" else ("glossaryTerms", "terms")
    return pointer("editableSchemaFieldInfo", column, *array, urn)
