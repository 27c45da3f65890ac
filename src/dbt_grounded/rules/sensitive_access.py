"""A table with sensitive columns is granted to everyone, or to a role outside its entry's `readers`.

This covers dbt's `grants` config and GRANT statements in hooks, also those on a whole schema. A build also
asks the warehouse for the grants on an existing table or view that is about to get new sensitive data.
Everyone is `public` and its equivalents, such as BigQuery's `allUsers` and Databricks' `account users`.

Bad:   {{ config(grants={'select': ['public']}) }}
Good:  {{ config(grants={'select': ['support_role']}) }}

To name the only roles that may read the data:
    allow: [{classification: pii, models: [support_queue], readers: [support_role]}]
"""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from dbt_grounded.findings import Finding
from dbt_grounded.lineage.grants import Access, access_given_by
from dbt_grounded.lineage.taints import Taint, TaintPaths
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.project.access import is_everyone
from dbt_grounded.project.model import Node
from dbt_grounded.rules.sensitive_output import holding
from dbt_grounded.rules.subject import Subject, either

_MOST_NAMED = 5
_MayRead = Callable[[Node, Finding, str], bool]


def check(subject: Subject) -> Iterator[Finding]:
    has_readers = any(entry.readers is not None for entry in subject.settings.allow)
    for access in access_given_by(subject.trace):
        if has_readers or is_everyone(access.grantee):
            for table in _granted(subject, access):
                yield from _findings(subject.may_read, access, table)


def of_existing_grants(table: Trace, grantees: Iterable[str], may_read: _MayRead) -> Iterator[Finding]:
    """For those whom the warehouse already lets read a table or a view."""
    relation = table.node.relation
    for grantee in grantees:
        for finding in _findings(may_read, Access(grantee, relation), table):
            yield replace(
                finding,
                notes=(
                    f"The grant is already on `{relation}` in the warehouse, and this build would keep it.",
                ),
                fix="Revoke it, or list the grantee in `readers` of the table's `allow` entry.",
            )


def _granted(subject: Subject, access: Access) -> Iterator[Trace]:
    own, graph = subject.trace, subject.keys.graph
    if access.covers(own.node.relation) and own.node.relation.name:
        yield own
    if access.on.folded() != own.node.relation.folded():
        for node in subject.project.nodes.values():
            is_table = node.kind in ("model", "snapshot", "seed") and not node.ephemeral
            if is_table and node.id != own.node.id and access.covers(node.relation):
                yield graph.trace(node.id)


def _findings(may_read: _MayRead, access: Access, table: Trace) -> Iterator[Finding]:
    refused: dict[str, dict[str, Taint]] = {}
    for arrival in table.arrivals:
        is_granted = not access.columns or arrival.column.lower() in ("*", *access.columns)
        is_held = is_granted and not arrival.target and not arrival.use
        if is_held and not may_read(table.node, holding(table, arrival), access.grantee):
            refused.setdefault(arrival.classification, {})[arrival.column] = arrival.taint
    who = f"everyone (`{access.grantee}`)" if is_everyone(access.grantee) else f"`{access.grantee}`"
    for classification, columns in refused.items():
        names = either([*columns][:_MOST_NAMED], "and") + (", among others" * (len(columns) > _MOST_NAMED))
        yield Finding(
            rule="sensitive-access",
            name=access.grantee,
            summary=f"`{table.node.title}` is granted to {who}, and holds {classification} in {names}",
            fix="Remove the grant, or list the grantee in `readers` of the table's `allow` entry.",
            classification=classification,
            paths=TaintPaths(Taint.joining(list(columns.values()))),
            spot=access.spot,
        )
