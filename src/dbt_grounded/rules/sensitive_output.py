"""A labelled column reaches an output that `allow` does not cover.

Any expression passes a label on, hashes and comparisons too. Counting, testing for NULL, filtering, joining,
grouping and ordering do not; a `strict` classification forbids the last four as well. Labels follow a column
through every model, rename and hook.

A semantic model's dimensions, entities and measures are outputs too. The semantic layer has readers of its
own, so an entry must name it, as in `models: [semantic_model:customers]`. An export needs `targets`.

Bad:   select lower(email) as contact from {{ ref('stg_customers') }}
Good:  select {{ grounded.mask('email') }} as contact from {{ ref('stg_customers') }}

Settings: `classifications`, `masking_functions`, `allow`.
"""

from collections.abc import Callable, Container, Iterator
from functools import cache, partial
from sys import intern

from msgspec.structs import replace

from dbt_grounded.findings import Finding
from dbt_grounded.lineage.table import in_any_run
from dbt_grounded.lineage.trace import Arrival, Trace
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.rules.subject import Subject, either


def check(subject: Subject) -> Iterator[Finding]:
    masks = cache(partial(masks_for, subject.settings, subject.project, node=subject.trace.node))
    return findings_of(subject.trace, subject.project.nodes, masks)


def findings_of(
    trace: Trace, known: Container[str] = (), masks: Callable[[str], str] = lambda _: ""
) -> Iterator[Finding]:
    """`known` are the ids of the project's nodes. `masks` names the ways to mask a classification."""
    for arrival in trace.arrivals:
        # An ephemeral model writes nothing: its readers answer for what they take from it.
        if trace.node.ephemeral and not arrival.use:
            continue
        if trace.restates and not (arrival.use or arrival.target):
            continue
        left_in = arrival.taint.left_in
        is_plain = not (left_in or arrival.use or arrival.column == "*")
        yield Finding(
            rule="sensitive-output",
            name=arrival.column,
            # A large project has the same words many thousands of times.
            summary=intern(_summary(arrival)),
            fix=_rebuild(left_in, known) if left_in else _fix(trace, arrival, masks),
            fix_for_many=intern(_fix(trace, arrival, masks, many=True)) if is_plain else "",
            notes=tuple(_notes(trace, arrival)),
            classification=arrival.classification,
            paths=arrival.paths,
            target=arrival.target,
            masked=not arrival.target and arrival.column.lower() in trace.masked_columns,
            presumed=trace.opaque and arrival.column == "*",
            spot=arrival.spot,
        )


def holding(trace: Trace, arrival: Arrival) -> Finding:
    """The question to policy whether the node's table may hold this, as a finding without words."""
    return Finding(
        rule="sensitive-output",
        name=arrival.column,
        summary="",
        classification=arrival.classification,
        paths=arrival.paths,
        masked=arrival.column.lower() in trace.masked_columns,
    )


def masks_for(settings: Settings, project: Project, classification: str, node: Node) -> str:
    """The masks that this node can really use, as a phrase. Empty if there are none."""
    own = settings.all_classifications()[classification].masking_functions
    names = [f"{name}()" for name in dict.fromkeys((*own, *settings.masking_functions))]
    if node.kind != "file" and project.has_our_package:
        names.append("{{ grounded.mask('column') }}")
    return either(names) if names else ""


def through_view(finding: Finding, view: Node, has_model: bool) -> Finding:
    """A finding on an existing view, as one on the table that the view reads."""
    column = "its columns" if finding.name == "*" else f"column `{finding.name}`"
    mend = (
        f"Change `{view.title}` so that it does not select this, and build it too."
        if has_model
        else f"Drop `{view.relation}`, which no model builds."
    )
    return replace(
        finding,
        summary=f"the existing view `{view.relation}` would serve {finding.classification} in {column}",
        fix=f"{mend} Or keep the data out of this model.",
        target=str(view.relation),
        spot=None,
    )


def _notes(trace: Trace, arrival: Arrival) -> Iterator[str]:
    if (unread := arrival.taint.assumed_in) and unread.id != trace.node.id:
        yield (
            f"This is assumed, because `{unread.title}` could not be analysed. "
            "Compile and select that model too, to see why."
        )
    if entry := trace.not_declassified.get((arrival.column.lower(), arrival.classification)):
        yield f"{entry} does not clear it, because it can hold a labelled value whole, as a plain copy does."
    for label in arrival.taint.origin.labels[:1] if arrival.taint.origin else ():
        yield f"The column itself is labelled `{label.name}` in {label.place}."


def _rebuild(holder: Node, known: Container[str]) -> str:
    left = f"An earlier build left it in `{holder.title}`."
    if holder.id not in known:
        return f"{left} Rebuild or drop that table, or do not read this column."
    if holder.kind == "snapshot":
        return f"{left} A snapshot is never rebuilt, so drop the column or the table in the warehouse."
    refresh = " --full-refresh" if holder.accumulates else ""
    rebuild = f"{left} Rebuild it with `dbt build{refresh} --select {holder.name}`."
    if holder.accumulates or "this" in holder.code:
        return f"{rebuild} Drop the table first if it has `full_refresh: false` or always reads `this`."
    return rebuild


def _summary(arrival: Arrival) -> str:
    column, kind = arrival.column, arrival.classification
    if arrival.use:
        return f"column `{column}` is used to {arrival.use}, and {kind} is strict"
    what = (
        f"columns that cannot be named may carry {kind}"
        if column == "*"
        else f"column `{column}` carries {kind}"
    )
    return f"{what} into `{arrival.target}`" if arrival.target else what


def _fix(trace: Trace, arrival: Arrival, masks: Callable[[str], str], many: bool = False) -> str:
    node, it = trace.node, "them" if many else "it"
    selectors = [f"classification: {arrival.classification}", f"models: [{trace.node.title}]"]
    if arrival.column != "*" and not many:
        selectors.append(f"columns: [{arrival.column}]")
    if arrival.target:
        selectors.append(f"targets: ['{in_any_run(arrival.target)}']")
    entry = f"add to `allow`: {{{', '.join(selectors)}, reason: ...}}"
    if node.package:
        return f"It is in the package `{node.package}`, so disable it in dbt_project.yml, or {entry}"
    if arrival.column == "*":
        return f"Read only the columns that are needed, by name, or {entry}"
    if node.is_semantic:
        return f"Remove {it} from the {node.kind.replace('_', ' ')}, or {entry}"
    if trace.node.kind == "seed":
        return f"Remove {it} from the seed, or {entry}"
    if known := masks(arrival.classification):
        return f"Drop {it}, mask {it} with {known}, or {entry}"
    return f"Drop {it}, mask {it} with a function that you list in `masking_functions`, or {entry}"
