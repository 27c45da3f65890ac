"""What a change does to who can read the data, and to what was declassified."""

import re
from collections.abc import Iterator

from dbt_grounded.lineage.columns import reads
from dbt_grounded.lineage.grants import access_given_by
from dbt_grounded.lineage.steps import with_steps
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.project import Project

_ACCESS = ("private", "protected", "public")
_LAYOUT = re.compile(r"('(?:[^']|'')*')|\s+|--[^\n]*|/\*.*?\*/", re.DOTALL)


def widened(was: Trace | None, now: Trace) -> Iterator[str]:
    """A new model widens access only if it holds sensitive data, and is then reviewed for that."""
    if now.node.is_semantic:
        yield from _semantic_layer(was, now)
    if not was and now.node.kind != "operation":
        return
    known = (
        {(each.grantee.lower(), each.on.name.lower(), each.columns) for each in access_given_by(was)}
        if was
        else set()
    )
    for access in access_given_by(now):
        if (access.grantee.lower(), access.on.name.lower(), access.columns) not in known:
            yield f"{access.on.name or access.on} is granted to {access.grantee}"
    if was and _rank(now.node.access) > _rank(was.node.access):
        yield f"{now.node.title} becomes {now.node.access}"
    for column in sorted(was.masked_columns - now.masked_columns) if was else ():
        if now.table.has(column):
            yield f"{now.node.title}.{column} loses its masking policy"


def new_exposures(before: Project, after: Project) -> Iterator[str]:
    for id_, exposure in after.exposures.items():
        known = before.exposures[id_].parents if id_ in before.exposures else None
        if known is None:
            yield f"the exposure {exposure.name} is new"
        elif not set(exposure.parents) <= set(known):
            yield f"the exposure {exposure.name} reads more"


def redefined(before: Verifier, after: Verifier, id_: str) -> Iterator[str]:
    """The declassified columns that are new, or whose expression or origins are not what was approved."""
    now = _declassified(after, id_)
    was = _declassified(before, id_) if now and id_ in before.project.nodes else {}
    return (column for column, definition in now.items() if was.get(column) != definition)


def _semantic_layer(was: Trace | None, now: Trace) -> Iterator[str]:
    known = _served(was) if was else {}
    for (verb, column, classification), origins in _served(now).items():
        if not origins <= known.get((verb, column, classification), set()):
            yield f"{now.node.title} {verb} {column} ({classification})"
    exported = {export.declared.lower() for export in was.node.exports} if was else set()
    for export in now.node.exports:
        if export.declared.lower() not in exported:
            yield f"{now.node.title} is exported to {export.relation}"


def _served(trace: Trace) -> dict[tuple[str, str, str], set[str]]:
    """The origins of each sensitive column that it returns, and of each that a metric is filtered by."""
    found = [("serves", path, taint) for path, taint in trace.table.taints]
    for script in trace.scripts if trace.node.kind == "metric" else ():
        for use in script.analysis.uses:
            used = script.inputs[use.flow.table].taints.around(use.flow.path)
            found += (("is filtered by", path, taint) for path, taint in used)
    served: dict[tuple[str, str, str], set[str]] = {}
    for verb, path, taint in found:
        key = (verb, ".".join(path) or "*", taint.classification)
        served.setdefault(key, set()).update(taint.origin_keys())
    return served


def _declassified(verifier: Verifier, id_: str) -> dict[str, object]:
    table = verifier.trace(id_).table
    return {
        ".".join(path): (taint.origin_keys(), _expressions(verifier, id_, path))
        for path, taint, _ in table.declassified
    }


def _expressions(verifier: Verifier, id_: str, path: tuple[str, ...]) -> set[tuple[str, ...]]:
    """Every expression that the sensitive data passes through, also in the models above."""
    found, queue = set(), [(id_, path)]
    for model, at in queue:
        for read in reads(with_steps(verifier.trace(model), verifier.graph.context), at):
            if read.place.table.taints.around(read.place.path):
                found.add(tuple(_LAYOUT.sub(r"\1", step) for step in read.steps))
                maker = verifier.graph.builder(read.place.table)
                if maker and (maker.id, read.place.path) not in queue:
                    queue.append((maker.id, read.place.path))
    return found - {()}


def _rank(access: str) -> int:
    return _ACCESS.index(access if access in _ACCESS else "protected")
