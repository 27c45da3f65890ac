"""The pipeline's results, as data. Reports turn them into text."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from dbt_grounded.catalog.model import Label
from dbt_grounded.common.names import Relation
from dbt_grounded.project.model import Exposure
from dbt_grounded.project.settings import RuleName
from dbt_grounded.sql.facts import Reference

Status = Literal["pass", "warn", "fail", "unverified"]
Level = Literal["error", "warn"]
MOST_COUNTED = 100
"""The origins of a column are counted up to this number."""
MOST_PATHS = 50_000
"""A report or a baseline lists every path or origin up to this number, and has their graph beyond it."""


class ColumnPath(Struct, frozen=True):
    """How one labelled column arrives somewhere."""

    origin: str
    """`database.schema.table.field.path`."""
    key: str
    """The origin under a name that is the same in every target."""
    hops: tuple[str, ...]
    """Each `model.column` after the origin. `model.*` is a model that passes on all that it reads."""
    labels: tuple[Label, ...] = ()

    def __str__(self) -> str:
        return " -> ".join((self.origin, *self.hops))


class Paths:
    """The ways by which labelled data arrives somewhere: one for each origin."""

    __slots__ = ("_paths",)

    def __init__(self, paths: Iterable[ColumnPath] = ()) -> None:
        self._paths = tuple(paths)

    def __bool__(self) -> bool:
        return bool(self._paths)

    def __iter__(self) -> Iterator[ColumnPath]:
        return iter(self._paths)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Paths) and list(self) == list(other)

    def __hash__(self) -> int:
        return hash(self.counted())

    def origins(self) -> Sequence[ColumnPath]:
        """In any order and perhaps without their hops, which makes it cheaper than the paths."""
        return self._paths

    def counted(self) -> int | None:
        """How many there are. None stands for more than `MOST_COUNTED`."""
        return len(self._paths)

    def first(self, number: int) -> list[ColumnPath]:
        return list(self)[:number]


NO_PATHS = Paths()


def is_too_many(paths: Iterable[Paths]) -> bool:
    counts = (each.counted() or len(each.origins()) for each in paths)
    return any(total > MOST_PATHS for total in accumulate(counts))


class Spot(Struct, frozen=True, gc=False):
    """A range of characters in one of a verdict's scripts."""

    script: int
    offset: int
    end: int = 0


class TextEdit(Struct, frozen=True, kw_only=True):
    """Replaces text in a source file. Lines and columns count from 1, and the end column is exclusive."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    old_text: str
    new_text: str
    safe: bool
    """False if it changes what the model returns."""


class Finding(Struct, frozen=True, kw_only=True):
    rule: RuleName
    name: str
    """The output column, or the reference that failed."""
    summary: str
    fix: str = ""
    fix_for_many: str = ""
    """The fix when a report merges it with others like it."""
    severity: Level = "error"
    classification: str = ""
    paths: Paths = NO_PATHS
    suggestions: tuple[str, ...] = ()
    edits: tuple[TextEdit, ...] = ()
    """Together they clear the finding. They may be in another model's file."""
    target: str = ""
    """Where the data goes, when that is not the model's own table."""
    outage: bool = False
    """The check itself did not happen. No setting and no baseline accepts that."""
    presumed: bool = False
    """It is only assumed, because the model's SQL could not be analysed."""
    lapsed: bool = False
    """An `allow` entry covered it and has expired. A baseline cannot accept it."""
    masked: bool = False
    """The warehouse masks the column."""
    grace_until: date | None = None
    """The last day on which it is a warning because its label is new."""
    notes: tuple[str, ...] = ()
    waiver: str = ""
    """What accepts it: `baseline`, or an `allow` entry such as `allow[2]`."""
    spot: Spot | None = None
    line: int = 0
    column: int = 0
    width: int = 0
    excerpt: str = ""
    """The source line. `line` and `column` count from 1, and are 0 where unknown."""

    @property
    def origins(self) -> list[str]:
        return sorted({each.origin for each in self.paths.origins()})

    def details(self, most_paths: int | None = None) -> list[str]:
        """The lines that follow the summary."""
        shown = list(self.paths) if most_paths is None else self.paths.first(most_paths)
        paths = [f"Path: {each}" for each in shown]
        total = self.paths.counted()
        if total is None and len(shown) <= MOST_COUNTED:
            paths.append(f"Path: and over {MOST_COUNTED - len(shown)} more")
        elif total and total > len(shown):
            paths.append(f"Path: and {total - len(shown)} more")
        return [*paths, *self.notes, *([f"Fix: {self.fix}"] if self.fix else [])]

    @property
    def message(self) -> str:
        return "\n".join([self.summary, *self.details()])


class SensitiveColumn(Struct, frozen=True):
    """A sensitive column of a model, allowed or not."""

    column: str
    classification: str
    paths: Paths


class DeclassifiedColumn(SensitiveColumn, frozen=True):
    entry: str
    """Such as `declassify[0]`."""


class Approval(Struct, frozen=True):
    """An `allow` or a `declassify` entry."""

    entry: str
    reason: str
    owner: str
    expires: date | None
    origins: tuple[str, ...] | None = None
    readers: tuple[str, ...] | None = None


class Grantee(Struct, frozen=True):
    name: str
    columns: tuple[str, ...] = ()
    """Empty for the whole table."""


class Custody(Struct, frozen=True, kw_only=True):
    """Who can read a node's sensitive columns, and who approved them."""

    approvals: dict[str, Approval] = {}
    """All of the policy's entries, by name."""
    entries: dict[tuple[str, str, str], tuple[str, ...]] = {}
    """Where several may apply: every `allow` entry for a column, its classification and its target."""
    declassified: tuple[DeclassifiedColumn, ...] = ()
    grantees: dict[str, tuple[Grantee, ...]] = {}
    """By target, which is empty for the node's own table."""
    access: str = ""
    exposures: tuple[Exposure, ...] = ()
    masked_columns: frozenset[str] = frozenset()
    restates: bool = False


class Verdict(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    kind: str
    file: str
    relation: Relation
    status: Status
    score: float
    """Verified references over all but the local ones."""
    package: str = ""
    """Empty for the root project."""
    columns: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    waived: tuple[Finding, ...] = ()
    implied: tuple[Finding, ...] = ()
    """Findings that another one already accounts for. They surface if that one is waived."""
    sensitive_columns: tuple[SensitiveColumn, ...] = ()
    references: dict[str, int] = {}
    """The number of references that are verified, hallucinated and so on."""
    scripts: tuple[str, ...] = ()
    """The SQL that was checked."""
    mentions: tuple[tuple[Reference, ...], ...] = ()
    """The references in each of those scripts."""
    custody: Custody | None = None
    """It is added when the verdict goes into a report."""

    @property
    def blocked(self) -> bool:
        return self.status in ("fail", "unverified")

    def position(self, finding: Finding) -> str:
        """`file:line:column`, as far as it is known."""
        return ":".join(str(part) for part in (self.file or self.name, finding.line, finding.column) if part)


class Report(Struct, frozen=True):
    models: tuple[Verdict, ...]
    notices: tuple[str, ...] = ()
    """About the run, not a model: waivers that will expire, a snapshot's age, the emergency switch."""
    catalog: str = ""
    abridged: bool = False
    """Each column has only its shortest path."""

    @property
    def status(self) -> Status:
        return worst(model.status for model in self.models)

    @property
    def blocked(self) -> bool:
        return self.status in ("fail", "unverified")

    @property
    def exit_status(self) -> int:
        return 2 if self.blocked else 0


def worst(statuses: Iterable[Status]) -> Status:
    """The worst of the statuses. With none, it is `unverified`."""
    order: tuple[Status, ...] = ("pass", "warn", "unverified", "fail")
    return max(statuses, key=order.index, default="unverified")
