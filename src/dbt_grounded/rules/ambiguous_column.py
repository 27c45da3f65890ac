"""A query names a column, with no qualifier, that several of its tables have.

Bad:   select id from orders join customers on customers.id = orders.customer_id
Good:  select orders.id from orders join customers on customers.id = orders.customer_id
"""

from collections.abc import Iterator

from dbt_grounded.findings import Finding
from dbt_grounded.rules.subject import Subject, either


def check(subject: Subject) -> Iterator[Finding]:
    for _, mistake, spot in subject.trace.mistakes("ambiguous-column"):
        name = mistake.reference.name
        tables = list(dict.fromkeys(mistake.scope))
        if len(tables) > 1:
            suggestions = tuple(f"{table}.{name}" for table in tables)
            summary, fix = f"column `{name}` is in {either(tables, 'and')}", f"Write {either(suggestions)}."
        else:
            suggestions = ()
            summary, fix = f"several columns are named `{name}`", "Give each a name of its own."
        yield Finding(
            rule="ambiguous-column", name=name, summary=summary, fix=fix, suggestions=suggestions, spot=spot
        )
