"""What a change does, and the decision on it."""

from typing import Literal

from msgspec import Struct

from dbt_grounded.findings import Report

Decision = Literal["AUTO_PR", "REVIEW_REQUIRED", "BLOCK_AUTO_MERGE"]
Edit = Literal["modified", "moved"]
"""A node that has `moved` no longer builds the table that production has."""


class Sensitive(Struct, frozen=True, order=True):
    column: str
    classification: str


class Change(Struct, frozen=True):
    """A table that was edited, or whose columns differ because of an edit upstream."""

    id: str
    name: str
    kind: Literal["added", "removed", "moved", "modified"]
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    """Columns and struct fields. An ephemeral model has none to lose: its readers do."""
    sensitive: tuple[Sensitive, ...] = ()
    """What is sensitive now and was not."""
    unlabelled: tuple[Sensitive, ...] = ()
    """Labels that the change takes out of dbt's YAML."""
    widened: tuple[str, ...] = ()
    """Each way in which more people can read data."""
    declassified: tuple[str, ...] = ()
    """Declassified columns that are new, or have another expression or other origins."""

    @property
    def drops_table(self) -> bool:
        return self.kind in ("removed", "moved")


class Broken(Struct, frozen=True):
    """A model with a reference that does not resolve, and did in production or is new."""

    id: str
    name: str
    file: str
    causes: tuple[str, ...]


class Affected(Struct, kw_only=True):
    """A dataset, chart or dashboard in DataHub that a change reaches."""

    urn: str
    kind: str
    name: str
    platform: str
    owners: list[str]
    critical: list[str]
    """The labels that make it so."""
    model: str
    """The project's model that builds it, if any."""
    through: list[str] = []
    """The topmost changes that reach it."""
    loses: list[str] = []
    """What goes away that it may read: `model.column`, or `model` for a whole table."""
    traced: bool = False
    """Lineage shows that it does read some of that."""


class Reason(Struct, frozen=True):
    decision: Decision
    text: str


class Impact(Struct, frozen=True, kw_only=True):
    reasons: tuple[Reason, ...]
    """The most severe first. There is always at least one."""
    report: Report
    new: Report
    """Only the findings that production does not have, and only the models with some."""
    changes: tuple[Change, ...]
    broken: tuple[Broken, ...]
    assets: tuple[Affected, ...]
    gaps: tuple[str, ...]
    """Why the answer may be incomplete."""

    @property
    def decision(self) -> Decision:
        return self.reasons[0].decision

    def exit_status(self, strict: bool) -> int:
        """With `strict`, a change that needs a person fails too."""
        return 0 if self.decision == "AUTO_PR" or (self.decision == "REVIEW_REQUIRED" and not strict) else 2
