"""Who is given the right to read a table, by its `grants` config or by a GRANT in any hook."""

from collections.abc import Iterator
from typing import NamedTuple

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Spot
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.access import gives_read


class Access(NamedTuple):
    grantee: str
    on: Relation
    """An empty name stands for every table in the schema, and an empty schema for the whole database."""
    columns: tuple[str, ...] = ()
    spot: Spot | None = None

    def covers(self, table: Relation) -> bool:
        return all(part in ("", own) for part, own in zip(self.on.folded(), table.folded(), strict=True))


def access_given_by(trace: Trace) -> Iterator[Access]:
    yield from (Access(grantee, trace.node.relation) for grantee in trace.node.grantees)
    for index, script in enumerate(trace.scripts):
        for grant in script.analysis.grants:
            for grantee in grant.grantees if gives_read(grant.privileges) else ():
                yield Access(grantee, grant.on, grant.columns, Spot(index, grant.offset))
