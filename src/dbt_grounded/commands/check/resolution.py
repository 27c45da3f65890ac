"""How many of the project's tables the catalog has, and which setting would find the rest."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

import yaml
from msgspec.structs import replace

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.catalog.model import DatasetName
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.commands.check.outcome import ProbeOutcome
from dbt_grounded.commands.check.setup import Setup
from dbt_grounded.common.names import Relation
from dbt_grounded.errors import CatalogError
from dbt_grounded.lineage.classify import Classifier
from dbt_grounded.lineage.origins import Origins
from dbt_grounded.lineage.prefetch import prefetch
from dbt_grounded.project.model import Node
from dbt_grounded.reports.wording import listed

_MOST_EXAMINED = 5
_MOST_NEAR = 3
_MOST_TRIED = 6


def sources(setup: Setup) -> ProbeOutcome:
    nodes = [node for node in setup.project.nodes.values() if node.kind == "source"]
    return _resolve(setup, nodes, "A model that reads one of the others fails with `unknown-table`.")


def models(setup: Setup) -> ProbeOutcome:
    nodes = [node for node in _tables(setup) if node.kind != "source"]
    return _resolve(setup, nodes, "The others are still checked, without labels set on them in DataHub.")


def _resolve(setup: Setup, nodes: list[Node], consequence: str) -> ProbeOutcome:
    catalog = setup.catalog
    if not nodes:
        return ProbeOutcome("skip", "the project has none")
    missing = _missing(setup, catalog, nodes)
    summary = f"{len(nodes) - len(missing):,} of {len(nodes):,} resolve."
    if not missing:
        return ProbeOutcome("ok", summary)
    near = {node.relation: catalog.near_urns(node.relation)[:_MOST_NEAR] for node in _spread(missing)}
    details = [line for relation, names in near.items() for line in _search(catalog, relation, names)]
    if others := listed(str(node.relation) for node in missing if node.relation not in near):
        details.append(f"Also missing: {others}.")
    if fix := _best_fix(setup, missing, near):
        details.append(fix)
    elif any(name.relation.schema.lower() != rel.schema.lower() for rel in near for name in near[rel][:1]):
        details.append(
            "The schemas differ. A development model is matched by dbt's --state, or by DataHub's dbt source."
        )
    # The gate is useful before DataHub has the project's models, but not without its sources.
    fails = nodes[0].kind == "source" and (fix or len(missing) == len(nodes))
    return ProbeOutcome("fail" if fails else "warn", f"{summary} {consequence}", details)


def _tables(setup: Setup) -> list[Node]:
    kinds = ("source", "seed", "model", "snapshot")
    return [node for node in setup.project.nodes.values() if node.kind in kinds and not node.ephemeral]


def _missing(setup: Setup, catalog: Catalog, nodes: list[Node]) -> list[Node]:
    """The nodes for which the pipeline finds no dataset."""
    prefetch(catalog, nodes)
    origins = Origins(catalog, Classifier(setup.settings))
    missing = []
    for node in nodes:
        table = origins.table(node.relation, node)
        if table.uncertainties:
            raise CatalogError(table.uncertainties[0].reason)
        if not table.datasets:
            missing.append(node)
    return missing


def _spread(nodes: list[Node]) -> list[Node]:
    """A few nodes from as many schemas as possible, since each schema may fail for its own reason."""
    by_schema: dict[tuple[str, str], list[Node]] = {}
    for node in nodes:
        by_schema.setdefault(node.relation[:2], []).append(node)
    return list(filter(None, chain.from_iterable(zip_longest(*by_schema.values()))))[:_MOST_EXAMINED]


def _search(catalog: Catalog, relation: Relation, near: list[DatasetName]) -> Iterator[str]:
    yield str(relation)
    yield from (f"  tried {urn}" for urn in catalog.candidates(relation))
    yield from (f"  near  {name.urn}" for name in near)
    if not near:
        yield from (f"  like  {similar}" for similar in catalog.similar(relation))


def _best_fix(setup: Setup, missing: list[Node], near: dict[Relation, list[DatasetName]]) -> str:
    """Each proposal is tried on the whole project, and counts only if it loses nothing that resolves now."""
    catalog, tables = setup.catalog, _tables(setup)
    proposals = {
        yaml.safe_dump(change, default_flow_style=True, width=1000).strip(): change
        for relation, names in near.items()
        for name in names
        if (change := _change(catalog.source, relation, name))
    }
    unresolved = {node.id for node in _missing(setup, catalog, tables)} if proposals else set()
    best, most = "", 0
    for text, change in list(proposals.items())[:_MOST_TRIED]:
        trial = catalog.with_source(replace(catalog.source, **change))
        left = {node.id for node in _missing(setup, trial, tables)}
        if left <= unresolved and (gained := sum(node.id not in left for node in missing)) > most:
            best, most = text, gained
    return best and f"Fix: set `datahub: {best}` under `vars.grounded`, and {most:,} more will resolve."


def _change(source: CatalogSource, relation: Relation, name: DatasetName) -> dict[str, Any]:
    """The settings under which this relation would be that dataset."""
    if name.relation.schema.lower() != relation.schema.lower():
        return {}
    # Where tables have no database, what looks like one in a URN is the instance.
    instance = (
        name.platform_instance if relation.database else name.platform_instance or name.relation.database
    )
    wanted = {"platform_instance": instance, "env": name.env}
    if name.platform != "dbt":
        wanted["platform"] = name.platform
    change: dict[str, Any] = {key: value for key, value in wanted.items() if value != getattr(source, key)}
    if relation.database and name.relation.database.lower() != relation.database.lower():
        change["databases"] = source.databases | {relation.database: name.relation.database}
    return change
