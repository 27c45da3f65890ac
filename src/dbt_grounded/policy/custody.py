"""Gathers what an auditor asks about a node's sensitive columns: who can read them, and who approved them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Approval, Custody, DeclassifiedColumn, Grantee, Verdict
from dbt_grounded.lineage.grants import access_given_by
from dbt_grounded.lineage.graph import Graph
from dbt_grounded.lineage.taints import Taint, TaintPaths
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.policy.policy import Policy
from dbt_grounded.project.model import Exposure, Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings


class Custodian:
    """It knows the grants of the nodes that have been traced when it is first asked."""

    def __init__(self, project: Project, settings: Settings, graph: Graph, policy: Policy) -> None:
        self._project, self._graph, self._policy = project, graph, policy
        self._approvals = {each.entry: each for each in _approvals(settings)}

    def of(self, verdict: Verdict) -> Custody | None:
        """None for a node that has nothing to do with sensitive data."""
        trace = self._graph.traces.get(verdict.id)
        found = [each for each in (*verdict.findings, *verdict.waived) if each.rule == "sensitive-output"]
        declassified = tuple(_declassified(trace)) if trace else ()
        if not (found or verdict.sensitive_columns or declassified):
            return None
        if not trace:
            return Custody(approvals=self._approvals)
        node = trace.node
        names = dict.fromkeys(each.target for each in found)
        targets = {name: Relation(*["", "", *name.split(".")][-3:]) for name in names}
        # A finding's waiver names one entry, and those with `origins` or `readers` can apply together.
        entries = self._policy.entries_for(node).values()
        has_several = len(entries) > 1 and any(each.origins or each.readers is not None for each in entries)
        return Custody(
            approvals=self._approvals,
            entries={
                (each.name, each.classification, each.target): tuple(self._policy.covering(node, each))
                for each in found
                if has_several and each.waiver.startswith("allow")
            },
            declassified=declassified,
            grantees={target: self._grantees(at) for target, at in (targets | {"": node.relation}).items()},
            access=node.access,
            exposures=self._exposures(node),
            masked_columns=trace.masked_columns,
            restates=trace.restates,
        )

    def _grantees(self, relation: Relation) -> tuple[Grantee, ...]:
        """A grant on a schema or a database counts for each table in it."""
        scopes = product(*((part, "") for part in relation.folded())) if relation.schema else ()
        return tuple({each: None for scope in scopes for each in self._grants.get(Relation(*scope), ())})

    def _exposures(self, node: Node) -> tuple[Exposure, ...]:
        """An exposure on a metric can ask for any dimension of the semantic models under it."""
        readers = self._project.descendants([node.id], self._children) if node.is_semantic else [node.id]
        return tuple({each: None for id_ in readers for each in self._exposures_on.get(id_, ())})

    @cached_property
    def _grants(self) -> dict[Relation, dict[Grantee, None]]:
        grants: dict[Relation, dict[Grantee, None]] = {}
        for trace in self._graph.traces.values():
            for each in access_given_by(trace):
                grants.setdefault(each.on.folded(), {})[Grantee(each.grantee, each.columns)] = None
        return grants

    @cached_property
    def _exposures_on(self) -> dict[str, list[Exposure]]:
        exposures: dict[str, list[Exposure]] = {}
        for exposure in self._project.exposures.values():
            for parent in exposure.parents:
                exposures.setdefault(parent, []).append(exposure)
        return exposures

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        return self._project.children()


def _approvals(settings: Settings) -> Iterator[Approval]:
    for index, allow in enumerate(settings.allow):
        yield Approval(
            f"allow[{index}]", allow.reason, allow.owner, allow.expires, allow.origins, allow.readers
        )
    for index, each in enumerate(settings.declassify):
        yield Approval(f"declassify[{index}]", each.reason, each.owner, each.expires)


def _declassified(trace: Trace) -> Iterator[DeclassifiedColumn]:
    """Each branch of an incremental model declassifies the column, and it is listed once."""
    taints: dict[tuple[str, str, str], list[Taint]] = {}
    for path, taint, entry in trace.table.declassified:
        taints.setdefault((".".join(path), taint.classification, entry), []).append(taint)
    for (column, classification, entry), found in taints.items():
        yield DeclassifiedColumn(column, classification, TaintPaths(Taint.joining(found)), entry)
