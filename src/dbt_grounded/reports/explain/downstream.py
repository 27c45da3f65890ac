"""Every copy of a column, with who can read it and who approved it.

The SQL shows the copies in the project, and DataHub's lineage those outside it.
"""

from collections.abc import Iterator

from dbt_grounded.catalog.downstream import Asset
from dbt_grounded.common.names import FieldPath, Relation, overlap
from dbt_grounded.findings import Verdict
from dbt_grounded.lineage.columns import flows_of, is_own, reads
from dbt_grounded.lineage.table import Place, Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.reports.copies import Copy, copies_in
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
    """The empty path stands for all of the table's columns."""
    reached = _Reached(start)
    # Every node is traced, since dbt's graph has no edge for a hard-coded name or a grant in another's hook.
    project = verifier.project
    ids = [node.id for node in project.ancestry(project.nodes) if node.runs_sql or node.kind == "seed"]
    verdicts = {each.id: each for each in verifier.with_custody(map(verifier.verdict, ids))}
    maker = verifier.graph.builder(start.table)
    own = [each for each in _copies(verdicts.get(maker.id if maker else "")) if not each.target]
    yield block(with_kinds(start), _custody(own, start.path))
    readers = 0
    for id_ in ids:
        if any(map(reached.within, (trace := verifier.trace(id_)).inputs)):
            copies = _copies(verdicts[id_])
            lines = [*_columns(trace, reached, copies), *_other_uses(trace, reached, copies)]
            if lines:
                readers += 1
                yield block(f"{trace.node.title} ({trace.node.file})", lines)
    if not readers:
        yield "No model reads it."
    yield from _beyond(verifier, reached)


def _copies(verdict: Verdict | None) -> list[Copy]:
    return list(copies_in(verdict)) if verdict else []


def _custody(copies: list[Copy], path: FieldPath, target: str = "", indent: str = "") -> Iterator[str]:
    """Who can read this field and who approved it. The empty path stands for every field."""
    matching = [
        each
        for each in copies
        if each.target.lower() == target.lower()
        and (each.column == "*" or overlap(path, tuple(each.column.lower().split("."))))
    ]
    is_one = len({(each.column, each.classification) for each in matching}) == 1
    lines = []
    for each in matching:
        about = "" if is_one else f" ({each.column}, {each.classification})"
        verb = "declassified by" if each.standing == "declassified" else "approved by"
        lines.append(f"{indent}readers{about}: {'; '.join(each.readers())}")
        lines += (f"{indent}{verb}{about}: {approver}" for approver in each.approvers())
    return iter(dict.fromkeys(lines))


def _columns(trace: Trace, reached: _Reached, copies: list[Copy]) -> Iterator[str]:
    results = [script.result for script in trace.scripts if script.result]
    paths = [path for result in results for output in result.columns for path in _leaves(output, ())]
    paths += [(name.lower(),) for name, _ in trace.node.added_columns]
    if trace.opaque or any(result.open for result in results):
        paths.append(())
    for path in dict.fromkeys(paths):
        if found := [read for read in reads(trace, path) if read.place in reached]:
            place = Place(trace.table, path)
            for relation in (trace.table.relation, *(each.relation for each in trace.node.exports)):
                reached.by_table.setdefault(relation.folded(), []).append(place)
            masked = ", masked" if all(read.masks for read in found) else ""
            yield f"{with_kinds(place)}, from {listed(str(read.place) for read in found)}{masked}"
            yield from _custody(copies, path, indent="  ")
            for export in trace.node.exports:
                yield f"exports it to {export.relation}"
                yield from _custody(copies, path, str(export.relation), "  ")


def _leaves(output: Output, above: FieldPath) -> list[FieldPath]:
    path = (*above, output.name.lower())
    return [leaf for field in output.fields for leaf in _leaves(field, path)] or [path]


def _other_uses(trace: Trace, reached: _Reached, copies: list[Copy]) -> Iterator[str]:
    lines: dict[str, dict[str, None]] = {}
    for script in trace.scripts:
        for use in script.analysis.uses:
            if (place := Place(script.inputs[use.flow.table], use.flow.path)) in reached:
                lines[f"{_USED_TO[use.kind]} by {place}"] = {}
        for result in script.analysis.results:
            is_elsewhere = result.target and not is_own(trace.node, script, result)
            for output in result.columns if is_elsewhere else ():
                for flow in flows_of(output):
                    if (place := Place(script.inputs[flow.table], flow.path)) in reached:
                        custody = _custody(copies, (output.name.lower(),), str(result.target), "  ")
                        lines.setdefault(f"fills {result.target} from {place}", {}).update(
                            dict.fromkeys(custody)
                        )
    for line, below in lines.items():
        yield from (line, *below)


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
