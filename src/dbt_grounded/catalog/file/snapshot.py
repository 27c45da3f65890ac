"""Snapshots: DataHub's own file format, with one record that says what the file is."""

import json
from collections.abc import Iterable, Mapping

import msgspec
from msgspec import Raw, Struct

from dbt_grounded.catalog.aspects import READ, Entity
from dbt_grounded.catalog.urns import type_of
from dbt_grounded.errors import CatalogError

VERSION = 1
HEADER_URN = "urn:li:dataFlow:(dbt-grounded,snapshot,PROD)"


class Header(Struct):
    version: int
    time: float
    """Seconds since 1970."""
    unreadable: str = "{}"
    """As JSON: why each URN or search failed. Without it, a denied label would read as no label."""


class _FlowInfo(Struct, rename="camel"):
    custom_properties: Header


def proposal(urn: str, aspect_name: str, aspect: object) -> dict[str, object]:
    return {
        "entityType": type_of(urn),
        "entityUrn": urn,
        "changeType": "UPSERT",
        "aspectName": aspect_name,
        "aspect": {"json": aspect},
    }


def encode_proposals(proposals: Iterable[object]) -> bytes:
    """One proposal on each line, so that a file can be reviewed as a diff."""
    lines = (msgspec.json.format(msgspec.json.encode(each), indent=0) for each in proposals)
    return b"[\n" + b",\n".join(lines) + b"\n]\n"


def write_snapshot(entities: Iterable[Entity], unreadable: Mapping[str, str], time: float) -> bytes:
    header = {"version": str(VERSION), "time": str(int(time)), "unreadable": json.dumps(unreadable)}
    proposals = [
        proposal(HEADER_URN, "dataFlowInfo", {"name": "snapshot", "customProperties": header}),
        # Soft-deleted, so that nobody sees it if the file is ingested.
        proposal(HEADER_URN, "status", {"removed": True}),
    ]
    for entity in sorted(entities, key=lambda entity: entity.urn):
        names = [name for name in READ.get(type_of(entity.urn), ()) if name in entity.aspects]
        proposals += [proposal(entity.urn, name, entity.aspects[name]) for name in names]
        if entity.aspects and not names:
            proposals.append(proposal(entity.urn, "status", {"removed": False}))
    return encode_proposals(proposals)


def read_header(aspects: Mapping[str, Raw]) -> Header:
    header = msgspec.json.decode(aspects["dataFlowInfo"], type=_FlowInfo, strict=False).custom_properties
    if header.version > VERSION:
        raise CatalogError(
            f"The catalog snapshot has version {header.version}, and this release reads up to {VERSION}. "
            "Upgrade dbt-grounded."
        )
    return header
