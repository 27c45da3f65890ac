"""The SQL that is sent to a database for a model."""

from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier


def runnable_sql(verifier: Verifier, trace: Trace) -> str:
    """The query of a full build, with its ephemeral parents inlined as dbt would."""
    ctes = [
        f"{table.relation.name} as (\n{_query(maker)}\n)"
        for table in upstream_tables(verifier, trace, only_ephemeral=True)
        if (maker := verifier.graph.maker(table))
    ]
    return f"with {', '.join(ctes)}\nselect * from (\n{_query(trace)}\n) model" if ctes else _query(trace)


def input_names(verifier: Verifier, trace: Trace) -> list[str]:
    """The stored tables that the query reads, spelled as it spells them."""
    makers = map(verifier.graph.maker, upstream_tables(verifier, trace, only_ephemeral=True))
    names = (
        script.sql[mention.offset : mention.end]
        for each in filter(None, (trace, *makers))
        for script in each.scripts[:1]
        for mention in script.analysis.references
        if mention.kind == "table" and mention.bucket == "verified" and mention.offset >= (script.body or 0)
        if not _is_ephemeral(script.inputs[mention.table])
    )
    return list(dict.fromkeys(names))


def upstream_tables(verifier: Verifier, trace: Trace, only_ephemeral: bool = False) -> list[Table]:
    """What a model reads, directly or not, parents first."""
    found: list[Table] = []
    seen = {trace.node.relation.folded()}
    stack = [(table, False) for table in trace.inputs]
    while stack:
        table, expanded = stack.pop()
        if expanded:
            found.append(table)
        elif table.relation.folded() not in seen and (_is_ephemeral(table) or not only_ephemeral):
            seen.add(table.relation.folded())
            maker = verifier.graph.maker(table)
            stack += [(table, True), *((parent, False) for parent in (maker.inputs if maker else ()))]
    return found


def _is_ephemeral(table: Table) -> bool:
    return bool(table.node and table.node.ephemeral)


def _query(trace: Trace) -> str:
    return next(iter(trace.compiled.queries), "")
