"""A model's references and what each resolved to."""

from collections.abc import Iterator

from dbt_grounded.lineage.table import Place, Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.reports.explain.wording import with_kinds
from dbt_grounded.reports.text import block


def overview(verifier: Verifier, table: Table) -> Iterator[str]:
    trace = verifier.graph.maker(table)
    lines = list(_whereabouts(verifier, table))
    if not trace:
        yield block(table.title, lines)
    else:
        verdict = verifier.verdict(trace.node.id)
        yield block(
            f"{table.title}: {verdict.status}, score {verdict.score:.2f}", [f"in {verdict.file}", *lines]
        )
        yield from _references(verifier, trace)
    if table.shape:
        columns = (Place(table, (column.name.lower(),)) for column in table.shape.columns)
        more = ["and perhaps others, which cannot be named"] if table.shape.open else []
        yield block("Columns", [*map(with_kinds, columns), *more])


def _references(verifier: Verifier, trace: Trace) -> Iterator[str]:
    tables = {table.title: table for table in trace.inputs} if trace.opaque else {}
    names: dict[str, dict[str, dict[str, None]]] = {}
    for script in trace.scripts:
        for reference in script.analysis.references:
            title = ""
            if reference.table >= 0 and reference.bucket != "local":
                table = script.inputs[reference.table]
                tables.setdefault(title := table.title, table)
            if reference.kind == "column" or not title:
                name = ".".join(reference.path) if title and reference.path else reference.name
                names.setdefault(title, {}).setdefault(reference.bucket, {})[name] = None

    def by_bucket(title: str) -> Iterator[str]:
        return (f"{bucket}: {', '.join(found)}" for bucket, found in names.get(title, {}).items())

    for title, table in tables.items():
        yield block(f"Reads {title}", [*_whereabouts(verifier, table), *by_bucket(title)])
    if "" in names:
        yield block("Other names", by_bucket(""))


def _whereabouts(verifier: Verifier, table: Table) -> Iterator[str]:
    for dataset in table.datasets:
        yield dataset.urn
        yield from (f"with its sibling {urn}" for urn in dataset.siblings)
    if table.datasets:
        return
    if outage := next((uncertainty for uncertainty in table.uncertainties if uncertainty.outage), None):
        yield f"Not known: {outage.reason}"
    elif table.node and table.node.is_semantic:
        yield "Part of the semantic layer."
    elif node := verifier.graph.builder(table):
        yield "Ephemeral." if node.ephemeral else f"Not in the catalog. Its columns are those of {node.file}."
    else:
        yield "Not in the catalog. Tried:"
        yield from (f"  {urn}" for urn in verifier.catalog.candidates(table.relation))
