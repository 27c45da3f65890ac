"""Compares runs with their hashes in DataHub, which rewriting the folder does not change.

A dataset shows only its latest run. Each run records the entry that it replaced, which forms a chain.
"""

from collections.abc import Collection

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.errors import CatalogError
from dbt_grounded.reports.evidence import bundle
from dbt_grounded.reports.evidence.replay import read
from dbt_grounded.reports.evidence.seal import Run
from dbt_grounded.reports.evidence.stamps import Stamp, read_stamps


def objections(runs: Collection[Run], datahub: Catalog) -> dict[str, str]:
    """By id: why DataHub does not vouch for a run. `runs` are intact. Raises when it cannot be read."""
    datasets = {run.id: _marked(run) for run in runs}
    current: dict[str, set[Stamp]] = {}
    for urn, stamps in read_stamps(datahub, set().union(*datasets.values())).items():
        if isinstance(stamps, CatalogError):
            raise stamps
        current[urn] = stamps
    unproven = {(run.id, run.sha256): run for run in runs}
    vouched = list(set().union(*current.values()))
    for stamp in vouched:
        if (run := unproven.pop(stamp, None)) and run.kind == bundle.KIND:
            vouched += read(run, bundle.RUN, bundle.Circumstances).follows
    hashes = dict(vouched)
    return {
        id_: _why(hashes.get(id_), datasets[id_], [s for urn in datasets[id_] for s in current.get(urn, ())])
        for id_, _ in unproven
    }


def _why(published: str | None, datasets: set[str], latest: list[Stamp]) -> str:
    if published:
        return f"rewritten: DataHub was given sha256:{published}"
    if not datasets:
        return "unconfirmed: it wrote nothing to DataHub"
    if not latest:
        return "unconfirmed: its datasets name no run in DataHub"
    return (
        f"unconfirmed: DataHub now names the run {max(latest)[0]}; "
        "verify a folder that holds every run from this one to that"
    )


def _marked(run: Run) -> set[str]:
    receipts = read(run, bundle.RECEIPTS, list[bundle.StoredReceipt]) if run.kind == bundle.KIND else []
    return {each.urn for each in receipts if each.status in ("written", "unchanged", "proposed")}
