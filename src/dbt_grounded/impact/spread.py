"""Finds the nodes whose verdict an edit can change, so that the others need not be checked again.

Most edits change one or two columns, and most of a model's descendants never read those.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence

from dbt_grounded.lineage.columns import flows_of
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier

Readers = Mapping[str, Sequence[str]]
"""By node id: the nodes that read it, through `ref()`, `source()` or a hard-coded name."""

_EVERYTHING = "*"
_ORDER = ","


def readers_of(verifier: Verifier, ids: Iterable[str], known: Readers | None = None) -> Readers:
    """`known`, with what these nodes read added to it."""
    readers = {id_: list(each) for id_, each in (known or {}).items()}
    for node in (verifier.project.nodes[id_] for id_ in ids):
        inputs = () if node.kind == "source" else verifier.trace(node.id).inputs
        read = (each for table in inputs for each in (table.node, verifier.graph.builder(table)) if each)
        for id_ in {*node.parents, *(each.id for each in read)} - {node.id}:
            readers.setdefault(id_, []).append(node.id)
    return readers


def affected_by(
    edited: Iterable[str], before: Callable[[str], Trace | None], after: Verifier, readers: Readers
) -> list[str]:
    """The edited nodes and each reader that uses something that changed, nearest first.

    `before` gives a node's trace from before the edit, or None for a new node.
    """
    nodes = after.project.nodes
    changed: dict[str, set[str]] = {}
    arriving: dict[str, dict[str, set[str]]] = {}
    queue = list(edited)
    for id_ in queue:
        old = before(id_) if id_ in nodes and nodes[id_].kind != "source" else None
        columns = _changed(old, after.trace(id_), after, arriving.get(id_, {})) if old else {_EVERYTHING}
        is_news = not columns <= changed.setdefault(id_, set())
        changed[id_] |= columns
        for reader in dict.fromkeys(readers.get(id_, ())) if is_news else ():
            if reader in nodes and _uses(before(reader), id_, changed[id_], after):
                arriving.setdefault(reader, {})[id_] = changed[id_]
                queue.append(reader)
    return [id_ for id_ in changed if id_ in nodes and nodes[id_].kind != "source"]


def _uses(reader: Trace | None, parent: str, columns: set[str], verifier: Verifier) -> bool:
    """A name counts wherever it is in the SQL: a new column can make another table's ambiguous."""
    if not reader or reader.opaque or not reader.scripts or _EVERYTHING in columns:
        return True
    names = columns - {_ORDER}
    for script in reader.scripts:
        text, analysis = script.sql.lower(), script.analysis
        if any(name in text or not name.isidentifier() for name in names):
            return True
        whole_rows = (each.table for each in analysis.references if each.kind == "column" and not each.path)
        for index in {*analysis.expanded, *whole_rows} - {-1}:
            if (node := verifier.graph.builder(script.inputs[index])) and node.id == parent:
                return True
    return False


def _changed(old: Trace, new: Trace, verifier: Verifier, arriving: Mapping[str, set[str]]) -> set[str]:
    """The columns that were added, removed or relabelled, or that are made from something else."""
    if _whole(old) != _whole(new) or not _is_plain(new):
        return {_EVERYTHING}
    was, now = _columns(old), _columns(new)
    changed = {name for name in was.keys() | now.keys() if was.get(name) != now.get(name)}
    for script in new.scripts:
        builders = map(verifier.graph.builder, script.inputs)
        ids = (node or table.node for node, table in zip(builders, script.inputs, strict=True))
        fresh = [arriving.get(node.id, set()) if node else set() for node in ids]
        for output in script.result.columns if script.result else ():
            for flow in flows_of(output):
                above = fresh[flow.table]
                if above and (not flow.path or flow.path[0] in above or _EVERYTHING in above):
                    changed.add(output.name.lower())
    return changed | ({_ORDER} if list(was) != list(now) else set())


def _is_plain(trace: Trace) -> bool:
    """Whether its table is exactly what its query returns, with no snapshot column, hook or numbered name."""
    results = [(script, result) for script in trace.scripts for result in script.analysis.results]
    return not (trace.opaque or trace.node.added_columns) and all(
        result is script.result
        and not result.open
        and all(trace.table.has(output.name) for output in result.columns)
        and len({output.name.lower() for output in result.columns}) == len(result.columns)
        for script, result in results
    )


def _whole(trace: Trace) -> object:
    """What every reader depends on, whichever columns it reads."""
    table, node = trace.table, trace.node
    unknown = [mistake.reference.name for _, mistake, _ in trace.mistakes("unknown-table")]
    is_open = not table.shape or table.shape.open
    unnamed = [each.unnamed for each in trace.inputs if each.unnamed]
    return node.relation, node.materialized, table.uncertainties, trace.opaque, is_open, unknown, unnamed


def _columns(trace: Trace) -> dict[str, set[object]]:
    table = trace.table
    columns: dict[str, set[object]] = {
        column.name.lower(): {column} for column in (table.shape.columns if table.shape else ())
    }
    for kind, taints in (("label", table.taints), ("suspect", table.suspects)):
        for path, taint in taints:
            facts = columns.setdefault(path[0] if path else _EVERYTHING, set())
            facts.add((kind, path, taint.classification, bool(taint.origin)))
    for script in trace.scripts:
        for output in script.result.columns if script.result else ():
            columns.setdefault(output.name.lower(), set()).update(
                (script.analysis.tables[flow.table], flow.path, flow.copied, flow.masks)
                for flow in flows_of(output)
            )
    return columns
