"""Reads back from DataHub which run each dataset's entry names."""

import re
from collections.abc import Collection

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.writeback.links import PREFIX, read_entries
from dbt_grounded.errors import CatalogError
from dbt_grounded.reports.evidence.seal import RUN_ID

Stamp = tuple[str, str]
"""A run's id, and its manifest's hash."""

_STAMP = re.compile(rf"{PREFIX}.* evidence ({RUN_ID}) sha256:([0-9a-f]{{64}})")


def read_stamps(catalog: Catalog, urns: Collection[str]) -> dict[str, set[Stamp] | CatalogError]:
    """By URN. A catalog file has no stamps."""
    return {
        urn: labels
        if isinstance(labels, CatalogError)
        else {(match[1], match[2]) for match in map(_STAMP.match, labels) if match}
        for urn, labels in read_entries(catalog, urns).items()
    }
