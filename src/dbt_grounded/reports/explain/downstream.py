"""All that a column reaches: in the project, by its SQL, and beyond it, by DataHub's lineage."""

from collections.abc import Iterator

from dbt_grounded.catalog.downstream import Asset
from dbt_grounded.common.names import FieldPath, Relation, overlap
from dbt_grounded.lineage.columns import is_own, reads
from dbt_grounded.lineage.table import Place, Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.reports.explain.wording import with_kinds
from dbt_grounded.reports.text import block
from dbt_grounded.reports.wording import listed
from dbt_grounded.sql.facts import Output

_USED_TO = {"filter": "filters", "join": "joins", "group": "groups", "order": "orders"}


class _Reached:
    def __init__(self, start: Place) -> None:
        self.by_table: dict[Relation, list[Place]] = {start.table.relation.folded(): [start]}

    def within(self, table: Table) -> list[Place]:
        return self.by_table.get(table.relation.folded(), [])

    def __contains__(self, read: Place) -> bool:
        return any(overlap(place.path, read.path) for place in self.within(read.table))


def downstream(verifier: Verifier, start: Place) -> Iterator[str]:
    """With the empty path, all that any of the table's columns reaches."""
    reached = _Reached(start)
    yield block(with_kinds(start))
    readers = 0
    # Every node is asked, since a hard-coded name is no edge of dbt's graph.
    for node in verifier.project.ancestry(verifier.project.nodes):
        if node.runs_sql and any(map(reached.within, (trace := verifier.trace(node.id)).inputs)):
            lines = [*_columns(trace, reached), *_other_uses(trace, reached)]
            if lines:
                readers += 1
                yield block(f"{node.title} ({node.file})", dict.fromkeys(lines))
    if not readers:
        yield "No model reads it."
    yield from _beyond(verifier, reached)


def _columns(trace: Trace, reached: _Reached) -> Iterator[str]:
    results = [script.result for script in trace.scripts if script.result]
    paths = [path for result in results for output in result.columns for path in _leaves(output, ())]
    paths += [(name.lower(),) for name, _ in trace.node.added_columns]
    if trace.opaque or any(result.open for result in results):
        paths.append(())
    for path in dict.fromkeys(paths):
        if found := [read for read in reads(trace, path) if read.place in reached]:
            place = Place(trace.table, path)
            reached.by_table.setdefault(trace.table.relation.folded(), []).append(place)
            masked = ", masked" if all(read.masks for read in found) else ""
            yield f"{with_kinds(place)}, from {listed(str(read.place) for read in found)}{masked}"


def _leaves(output: Output, above: FieldPath) -> list[FieldPath]:
    path = (*above, output.name.lower())
    return [leaf for field in output.fields for leaf in _leaves(field, path)] or [path]


def _other_uses(trace: Trace, reached: _Reached) -> Iterator[str]:
    for script in trace.scripts:
        uses = [(f"{_USED_TO[use.kind]} by", use.flow) for use in script.analysis.uses]
        for result in script.analysis.results:
            if result.target and not is_own(trace.node, script, result):
                uses += (
                    (f"fills {result.target} from", flow) for each in result.columns for flow in each.flows
                )
        for verb, flow in uses:
            if (place := Place(script.inputs[flow.table], flow.path)) in reached:
                yield f"{verb} {place}"


def _beyond(verifier: Verifier, reached: _Reached) -> Iterator[str]:
    tables = [places[0].table for places in reached.by_table.values()]
    tables += (trace.table for trace in verifier.graph.traces.values())
    ours = {urn for table in tables for each in table.datasets for urn in (each.urn, *each.siblings)}
    assets: dict[str, Asset] = {}
    gaps: dict[str, None] = {}
    covered: set[str] = set()
    for places in reached.by_table.values():
        for dataset in places[0].table.datasets:
            if dataset.urn not in covered:
                answer = verifier.catalog.downstream(dataset, (place.path for place in places if place.path))
                gaps.update(dict.fromkeys(answer.gaps))
                covered.update(asset.urn for asset in answer.assets)
                assets |= {a.urn: a for a in answer.assets if a.columns or a.urn not in assets}
    for heading, traced in (("DataHub traces it to", True), ("In DataHub, these read its tables", False)):
        if found := [a for a in assets.values() if a.urn not in ours and bool(a.columns) == traced]:
            yield block(heading, map(_asset, found))
    if gaps:
        yield block("DataHub's lineage is incomplete", gaps)


def _asset(asset: Asset) -> str:
    owners = f", owned by {', '.join(asset.owners)}" if asset.owners else ""
    return f"{asset.kind} {asset.name} ({asset.platform}){owners}"
