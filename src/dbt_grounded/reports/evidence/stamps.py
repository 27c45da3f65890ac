"""Reads back from DataHub which run each dataset's entry names."""

import re
from collections.abc import Collection

from dbt_grounded.catalog.aspects import InstitutionalMemory
from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.writeback.links import PREFIX
from dbt_grounded.errors import CatalogError
from dbt_grounded.reports.evidence.seal import RUN_ID

Stamp = tuple[str, str]
"""A run's id, and its manifest's hash."""

_STAMP = re.compile(rf"{PREFIX}.* evidence ({RUN_ID}) sha256:([0-9a-f]{{64}})")


def read_stamps(catalog: Catalog, urns: Collection[str]) -> dict[str, set[Stamp] | CatalogError]:
    """By URN. A catalog file is no witness, and has none."""
    from dbt_grounded.catalog.server.store import ServerStore

    if not isinstance(catalog.store, ServerStore):
        return {}
    found: dict[str, set[Stamp] | CatalogError] = {}
    for urn, dataset in catalog.store.read_aspects("dataset", sorted(urns), ["institutionalMemory"]).items():
        if isinstance(dataset, CatalogError):
            found[urn] = dataset
        else:
            labels = (str(link.get("description", "")) for link in dataset[InstitutionalMemory].elements)
            found[urn] = {(match[1], match[2]) for match in map(_STAMP.match, labels) if match}
    return found
