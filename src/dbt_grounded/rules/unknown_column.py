"""A query names a column that none of its tables has.

A source has the columns that DataHub lists. A `ref()` has those of that model's current SQL, so a new column
can be used before DataHub has seen it.

Bad:   select emial from {{ source('raw', 'customers') }}
Good:  select email from {{ source('raw', 'customers') }}
"""

from collections.abc import Iterator

from dbt_grounded.common.names import nearest
from dbt_grounded.findings import Finding
from dbt_grounded.rules.subject import Subject, either

_MOST_LISTED = 12


def check(subject: Subject) -> Iterator[Finding]:
    for _, mistake, spot in subject.trace.mistakes("unknown-column"):
        name = mistake.reference.name
        suggestions = nearest(name, mistake.candidates)
        columns = list(dict.fromkeys(mistake.candidates))
        if suggestions:
            fix = f"Did you mean {either(suggestions)}?"
        elif columns:
            more = f" and {len(columns) - _MOST_LISTED} more" if len(columns) > _MOST_LISTED else ""
            fix = f"Use a column that exists: {', '.join(columns[:_MOST_LISTED])}{more}."
        else:
            fix = "Select from a table that has it."
        yield Finding(
            rule="unknown-column",
            name=name,
            summary=f"column `{name}` "
            + (f"is not in {either(mistake.scope)}" if mistake.scope else "does not exist"),
            fix=fix,
            suggestions=tuple(suggestions),
            spot=spot,
        )
