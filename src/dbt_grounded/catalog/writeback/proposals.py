"""With a catalog file there is no server to write to, so changes go to a file for `datahub ingest`."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from dbt_grounded.catalog.file.snapshot import encode_proposals, proposal
from dbt_grounded.common.files import write_whole


def patch_proposal(urn: str, aspect_name: str, patch: object) -> dict[str, object]:
    aspect = {"value": msgspec.json.encode(patch).decode(), "contentType": "application/json-patch+json"}
    return proposal(urn, aspect_name, None) | {"changeType": "PATCH", "aspect": aspect}


def save_proposals(path: Path, proposals: Iterable[object]) -> None:
    write_whole(path, encode_proposals(proposals))
