"""Explains where a column comes from."""

from collections.abc import Iterator
from functools import cache

from dbt_grounded.common.names import overlap
from dbt_grounded.lineage.classify import declared_labels
from dbt_grounded.lineage.columns import reads
from dbt_grounded.lineage.steps import with_steps
from dbt_grounded.lineage.table import Place, Read
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.reports.explain.wording import kinds_of, label_text, with_kinds
from dbt_grounded.reports.text import block


def upstream(verifier: Verifier, start: Place) -> Iterator[str]:
    """A block for the column, then one for each column that it is made from, depth first and each once."""
    stepped = cache(lambda id_: with_steps(verifier.trace(id_), verifier.graph.context))
    seen = set()
    stack = [start]
    while stack:
        place = stack.pop()
        if (key := (place.table.relation.folded(), place.path)) in seen:
            continue
        seen.add(key)
        trace = verifier.graph.maker(place.table)
        made_from = list(reads(stepped(trace.node.id), place.path)) if trace else []
        lines = [*(_making(trace, made_from) if trace else _origin(place)), *_labels(verifier, place)]
        yield block(with_kinds(place), lines)
        # Sensitive inputs go on top of the stack, so they are explained first.
        sources = (read.place for read in reversed(made_from))
        stack += sorted(sources, key=lambda source: bool(kinds_of(source)))


def _making(trace: Trace, made_from: list[Read]) -> Iterator[str]:
    yield f"in {trace.node.file}"
    if trace.opaque:
        yield "It cannot be analysed, so all that it reads is taken to reach every column."
    elif not made_from and trace.node.kind != "seed":
        yield "No column's value reaches it."
    by_steps: dict[tuple[str, ...], dict[str, None]] = {}
    for read in made_from:
        masks = f" (masked by {', '.join(sorted(read.masks))})" if read.masks else ""
        by_steps.setdefault(read.steps, {})[f"{read.place}{masks}"] = None
    for steps, sources in by_steps.items():
        yield f"from {', '.join(sources)}"
        yield from (f"  {' '.join(step.split())}" for step in steps)


def _origin(place: Place) -> Iterator[str]:
    table = place.table
    yield from (f"in {dataset.urn}" for dataset in table.datasets)
    yield from (f"Not known: {uncertainty.reason}" for uncertainty in table.uncertainties)
    if table.shape is None:
        yield "Its table is not in the catalog."


def _labels(verifier: Verifier, place: Place) -> Iterator[str]:
    table = place.table
    labels = table.catalog_labels
    for column in table.node.columns if table.node else ():
        labels += ((column.path, label) for label in declared_labels(column))
    for path, label in dict.fromkeys(labels):
        kinds = verifier.graph.classifier.classify(label)
        if overlap(path, place.path) and (kinds or (place.path and label.urn)):
            on = "" if path == place.path else f" on {'.'.join(path)}"
            yield f"{' and '.join(kinds) or 'not sensitive'}{on}: {label_text(label)}"
