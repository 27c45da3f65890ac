"""Each copy of sensitive data that a node makes, with who can read it and who approved it."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from dbt_grounded.findings import Approval, Custody, Finding, Paths, Verdict
from dbt_grounded.project.access import is_everyone
from dbt_grounded.project.model import SEMANTIC_KINDS, Exposure

Standing = Literal["allowed", "declassified", "baseline", "grace", "restated", "unchecked", "warn", "error"]

_STANDINGS = {
    "baseline": "nobody; the baseline accepts it as a known finding",
    "restated": "nobody needs to; it serves what its semantic models do",
    "unchecked": "nobody; `sensitive-output` is off for it",
    "warn": "nobody; it is only a warning",
    "error": "nobody; the gate refuses it",
}


class Copy(NamedTuple):
    model: Verdict
    column: str
    classification: str
    paths: Paths
    standing: Standing
    approvals: tuple[Approval, ...] = ()
    finding: Finding | None = None

    @property
    def custody(self) -> Custody:
        return self.model.custody or Custody()

    @property
    def target(self) -> str:
        """Where it is written, if that is not the node's own table."""
        return self.finding.target if self.finding else ""

    @property
    def grantees(self) -> list[str]:
        granted, column = self.custody.grantees.get(self.target, ()), self.column.lower().partition(".")[0]
        names = (each.name for each in granted if not each.columns or column in ("*", *each.columns))
        return list(dict.fromkeys(names))

    @property
    def access(self) -> str:
        return "" if self.target else self.custody.access

    @property
    def exposures(self) -> tuple[Exposure, ...]:
        return () if self.target else self.custody.exposures

    @property
    def is_masked(self) -> bool:
        return not self.target and self.column.lower() in self.custody.masked_columns

    def readers(self) -> list[str]:
        """Who can read it, in phrases."""
        names = [f"everyone (`{each}`)" if is_everyone(each) else f"`{each}`" for each in self.grantees]
        if self.model.kind in SEMANTIC_KINDS and not self.target:
            phrases = ["whoever may query the semantic layer"]
        elif not self.model.relation.schema and not self.target:
            phrases = ["the models that select it, since it is not stored"]
        else:
            phrases = [f"granted to {', '.join(names)}" if names else "no grant in this project"]
        if self.access == "public":
            phrases.append("other dbt projects (`access: public`)")
        phrases += (f"the exposure {exposure_text(each)}" for each in self.exposures)
        return [*phrases, "the warehouse masks it"] if self.is_masked else phrases

    def approvers(self) -> list[str]:
        """Who approved it, in phrases."""
        if self.finding and self.standing == "grace":
            return [f"nobody; its label is new, and its grace period ends on {self.finding.grace_until}"]
        if self.finding and self.finding.lapsed and not self.approvals:
            return [f"{_STANDINGS[self.standing]}, and its `allow` entry has expired"]
        return list(map(_approval_text, self.approvals)) or [_STANDINGS.get(self.standing, "an entry")]


def copies_in(model: Verdict) -> Iterator[Copy]:
    """Those in its own table, then those that it writes elsewhere, then its declassified columns."""
    custody = model.custody
    if not custody:
        return
    findings = {
        (each.name, each.classification, each.target): each
        for each in (*model.waived, *model.implied, *model.findings)
        if each.rule == "sensitive-output"
    }
    for held in model.sensitive_columns:
        finding = findings.get((held.column, held.classification, ""))
        standing: Standing = "restated" if custody.restates else "unchecked"
        copy = Copy(model, held.column, held.classification, held.paths, standing)
        yield _weighed(copy, finding) if finding else copy
    for finding in findings.values():
        if finding.target:
            yield _weighed(Copy(model, finding.name, finding.classification, finding.paths, "error"), finding)
    for ended in custody.declassified:
        approvals = (custody.approvals[ended.entry],)
        yield Copy(model, ended.column, ended.classification, ended.paths, "declassified", approvals)


def exposure_text(exposure: Exposure) -> str:
    return f"{exposure.name} (owner: {exposure.owner})" if exposure.owner else exposure.name


def _weighed(copy: Copy, finding: Finding) -> Copy:
    custody = copy.custody
    if finding.waiver in custody.approvals:
        names = custody.entries.get((finding.name, finding.classification, finding.target)) or [
            finding.waiver
        ]
        approvals = tuple(custody.approvals[name] for name in names)
        return copy._replace(standing="allowed", approvals=approvals, finding=finding)
    standing: Standing = (
        "baseline" if finding.waiver else "grace" if finding.grace_until else finding.severity
    )
    return copy._replace(standing=standing, finding=finding)


def _approval_text(approval: Approval) -> str:
    facts = {
        "owner: ": approval.owner,
        "expires: ": approval.expires,
        "origins: ": ", ".join(approval.origins or ()),
        "readers: ": None if approval.readers is None else ", ".join(approval.readers) or "none",
    }
    details = "; ".join(f"{name}{value}" for name, value in facts.items() if value)
    reason = f": {approval.reason}" if approval.reason else ""
    return f"{approval.entry}{reason} ({details})" if details else f"{approval.entry}{reason}"
