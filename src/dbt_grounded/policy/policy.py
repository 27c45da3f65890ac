"""Applies severities, `allow` and the baseline to a node's findings."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import date
from functools import cache

from msgspec.structs import replace

from dbt_grounded.findings import Finding, Paths
from dbt_grounded.policy.allow import AllowList, entry_notices
from dbt_grounded.policy.baseline import Baseline, Entry, entries_of, subject_of, subjects_of
from dbt_grounded.project.model import Node
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings, Severity

Soften = Callable[[Finding], Finding]
"""May turn an error that nothing accepts into a warning."""

_ONLY_WITHOUT_A_BUILD = {("unverifiable", "jinja"), ("unverifiable", "materialization")}


class Policy:
    def __init__(
        self, settings: Settings, project: Project, baseline: Baseline, today: date, warn_only: bool
    ) -> None:
        self._rules, self._classifications = settings.rules, settings.all_classifications()
        self._project, self._baseline, self._warn_only = project, baseline, warn_only
        self._declassify, self._today = settings.declassify, today
        self._allow = AllowList(settings.allow, project.name, today)
        self.may_read = self._allow.may_read
        self.entries_for, self.covering = self._allow.entries_for, self._allow.covering
        self.unallowed: dict[str, list[Finding]] = {}
        """By node: the findings that a baseline would have to hold for it to pass."""
        self.sent: dict[str, set[Entry]] = {}
        """By node: what a baseline would have to hold for the statements that it sent as it ran."""
        self._unchecked: set[str] = set()

    def weigh(self, node: Node, findings: Iterable[Finding], soften: Soften) -> Iterator[Finding]:
        """As `preview`, for the node's verdict: what a baseline would have to hold is remembered."""
        unallowed: list[Finding] = []
        self._unchecked.discard(node.id)
        for finding in self._weighed(node, findings, soften, unallowed):
            if finding.rule == "unverifiable" and finding.severity == "error" and not finding.waiver:
                self._unchecked.add(node.id)
            yield replace(finding, severity="warn") if self._warn_only else finding
        if node.sender:
            sent = self.sent.setdefault(node.sender, set())
            sent.update(entry for finding in unallowed for entry in entries_of(node.sender, finding))
        else:
            self.unallowed[node.id] = unallowed

    def preview(
        self, node: Node, findings: Iterable[Finding], soften: Soften = lambda each: each
    ) -> Iterator[Finding]:
        """Each finding with its severity and any waiver. Those that are switched off are dropped."""
        return self._weighed(node, findings, soften, [])

    def entries(self, id_: str) -> set[Entry]:
        """What a baseline would have to hold for the node to pass."""
        return {entry for finding in self.unallowed.get(id_, ()) for entry in entries_of(id_, finding)}

    def allows(self, node: Node, finding: Finding) -> bool:
        return bool(self._allow.apply(node, finding).waiver)

    def fixed(self) -> set[Entry]:
        """The baseline's entries that no longer occur. Those of an unchecked model are kept."""
        checked = self.unallowed.keys() - self._unchecked
        entries = cache(self.entries)
        subjects = cache(lambda id_: subjects_of(id_, self.unallowed[id_]))

        def occurs(entry: Entry) -> bool:
            return (
                subject_of(entry) in subjects(entry.model) if entry.through else entry in entries(entry.model)
            )

        return {
            entry
            for entry in self._baseline.entries - self._baseline.build_only
            if entry.model not in self._project.nodes or (entry.model in checked and not occurs(entry))
        }

    def next_baseline(self, prune: bool) -> Baseline:
        """Today's findings, or with `prune` only those that the baseline already holds."""
        old = self._baseline
        findings = {id_: self._still_held(id_) if prune else found for id_, found in self.unallowed.items()}
        new = Baseline.of(findings)
        checked = self.unallowed.keys() - self._unchecked
        unproven = (
            entry
            for entry in old.entries - old.build_only
            if entry.model in self._project.nodes and entry.model not in checked
        )
        kept = [each for entry in unproven for each in old.by_origin(entry)]
        return Baseline([*new.entries, *kept], lineage=new.lineage)

    def _still_held(self, id_: str) -> Iterator[Finding]:
        for finding in self.unallowed[id_]:
            rest = self._baseline.apply(id_, finding)
            if rest.waiver:
                yield finding
            elif rest is not finding:
                new = {path.key for path in rest.paths}
                yield replace(finding, paths=Paths(each for each in finding.paths if each.key not in new))

    def notices(self, whole_project: bool, declassified: Collection[str]) -> Iterator[str]:
        """`declassified` names the `declassify` entries that applied."""
        if self._warn_only:
            yield "DBT_GROUNDED is set: every finding is only a warning, and NOTHING IS STOPPED."
        saw_all = whole_project and not self._unchecked
        yield from self._allow.notices(saw_all)
        for index, entry in enumerate(self._declassify):
            name = f"declassify[{index}]"
            yield from entry_notices(name, entry, self._today, saw_all and name not in declassified)
        # A build can render Jinja that `verify` cannot, so `verify` still needs those entries.
        fixed = [entry for entry in self.fixed() if (entry.rule, entry.name) not in _ONLY_WITHOUT_A_BUILD]
        if self._project.name and fixed:
            yield f"{len(fixed)} fixed in the baseline: `dbt-grounded baseline --prune` drops them."
        # Without a connection there is no record, so only the SQL is known to be fixed.
        nodes = (self._project.nodes.get(entry.model) for entry in fixed if entry.rule == "sensitive-output")
        kept = sorted({node.name for node in nodes if node and node.accumulates})
        if kept and not self._project.warehouse.connected:
            yield f"Old rows stay in {', '.join(kept)} until they are rebuilt with --full-refresh."

    def _weighed(
        self, node: Node, findings: Iterable[Finding], soften: Soften, unallowed: list[Finding]
    ) -> Iterator[Finding]:
        for finding in findings:
            if not finding.outage:
                severity = self._severity(finding)
                if severity == "off":
                    continue
                if severity != finding.severity:
                    finding = replace(finding, severity=severity)
                finding = self._allow.apply(node, finding)
                if not finding.waiver and not finding.lapsed:
                    unallowed.append(finding)
                    finding = self._baseline.apply(node.sender or node.id, finding)
                    if not finding.waiver and finding.severity == "error":
                        finding = soften(finding)
            yield finding

    def _severity(self, finding: Finding) -> Severity:
        if finding.rule == "sensitive-output" and (
            own := self._classifications[finding.classification].severity
        ):
            return own
        return self._rules.get(finding.rule, finding.severity)
