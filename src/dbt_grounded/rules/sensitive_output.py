"""A labelled column reaches an output that `allow` does not cover.

Any expression passes a label on, hashes and comparisons too. Counting, testing for NULL, filtering, joining,
grouping and ordering do not; a `strict` classification forbids the last four as well. Labels follow a column
through every model, rename and hook.

Bad:   select lower(email) as contact from {{ ref('stg_customers') }}
Good:  select {{ grounded.mask('email') }} as contact from {{ ref('stg_customers') }}

Settings: `classifications`, `masking_functions`, `allow`.
"""

from collections.abc import Iterator

from dbt_grounded.findings import Finding
from dbt_grounded.lineage.table import in_any_run
from dbt_grounded.lineage.trace import Arrival, Trace
from dbt_grounded.rules.subject import Subject


def check(subject: Subject) -> Iterator[Finding]:
    trace = subject.trace
    for arrival in trace.arrivals:
        # An ephemeral model writes nothing: its readers answer for what they take from it.
        if trace.node.ephemeral and not arrival.use:
            continue
        yield Finding(
            rule="sensitive-output",
            name=arrival.column,
            summary=_summary(arrival),
            fix=_fix(trace, arrival),
            classification=arrival.classification,
            paths=arrival.paths,
            target=arrival.target,
            presumed=trace.opaque and arrival.column == "*",
            spot=arrival.spot,
        )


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


def _fix(trace: Trace, arrival: Arrival) -> str:
    selectors = [f"classification: {arrival.classification}", f"models: [{trace.node.title}]"]
    if arrival.column != "*":
        selectors.append(f"columns: [{arrival.column}]")
    if arrival.target:
        selectors.append(f"targets: ['{in_any_run(arrival.target)}']")
    entry = f"add to `allow`: {{{', '.join(selectors)}, reason: ...}}"
    if arrival.column == "*":
        return f"Read only the columns that are needed, by name, or {entry}"
    if arrival.use or trace.node.kind == "file":
        return f"Drop it, pass it through one of `masking_functions`, or {entry}"
    return f"Drop it, mask it with `grounded.mask()` or one of `masking_functions`, or {entry}"
