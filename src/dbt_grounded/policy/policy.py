"""Weighs a node's findings."""

from collections.abc import Iterable, Iterator
from datetime import date

from msgspec.structs import replace

from dbt_grounded.findings import Finding
from dbt_grounded.policy.allow import AllowList
from dbt_grounded.policy.baseline import Baseline, Entry, entries_of
from dbt_grounded.project.model import Node, Project
from dbt_grounded.project.settings import Settings, Severity


class Policy:
    def __init__(
        self, settings: Settings, project: Project, baseline: Baseline, today: date, warn_only: bool
    ) -> None:
        self._rules, self._classifications = settings.rules, settings.all_classifications()
        self._project, self._baseline, self._warn_only = project, baseline, warn_only
        self._allow = AllowList(settings.allow, project.name, today)
        self.unallowed: dict[str, set[Entry]] = {}
        """By node: what a baseline would have to hold for it to pass."""
        self.sent: dict[str, set[Entry]] = {}
        """The same, for the statements that it sent as it ran."""
        self._unchecked: set[str] = set()

    def weigh(self, node: Node, findings: Iterable[Finding]) -> Iterator[Finding]:
        """Each finding with its severity and any waiver. Those that are switched off are dropped."""
        owner = node.sender or node.id
        self.unallowed.pop(node.id, None)
        unallowed = (self.sent if node.sender else self.unallowed).setdefault(owner, set())
        for finding in findings:
            if not finding.outage:
                severity = self._severity(finding)
                if severity == "off":
                    continue
                if severity != finding.severity:
                    finding = replace(finding, severity=severity)
                finding = self._allow.apply(node, finding)
                if not finding.waiver and not finding.lapsed:
                    unallowed.update(entries_of(owner, finding))
                    finding = self._baseline.apply(owner, finding)
            if finding.rule == "unverifiable" and finding.severity == "error" and not finding.waiver:
                self._unchecked.add(node.id)
            yield replace(finding, severity="warn") if self._warn_only else finding

    def allows(self, node: Node, column: str, classification: str) -> bool:
        finding = Finding(rule="sensitive-output", name=column, summary="", classification=classification)
        return bool(self._allow.apply(node, finding).waiver)

    def fixed(self) -> set[Entry]:
        """The baseline's entries that no longer occur. A model that went unchecked proves nothing."""
        checked = self.unallowed.keys() - self._unchecked
        return {
            entry
            for entry in self._baseline.entries - self._baseline.build_only
            if entry.model not in self._project.nodes
            or (entry.model in checked and entry not in self.unallowed[entry.model])
        }

    def notices(self, whole_project: bool) -> Iterator[str]:
        if self._warn_only:
            yield "DBT_GROUNDED is set: every finding is only a warning, and NOTHING IS STOPPED."
        yield from self._allow.notices(whole_project and not self._unchecked)
        # A build renders the Jinja that `verify` cannot, which fixes nothing.
        fixed = [entry for entry in self.fixed() if (entry.rule, entry.name) != ("unverifiable", "jinja")]
        if self._project.name and fixed:
            yield f"{len(fixed)} fixed in the baseline: `dbt-grounded baseline --prune` drops them."

    def _severity(self, finding: Finding) -> Severity:
        if finding.rule == "sensitive-output" and (
            own := self._classifications[finding.classification].severity
        ):
            return own
        return self._rules.get(finding.rule, finding.severity)
