"""What a run produces. All of it is sealed as evidence, so none of it may hold a row of data."""

from typing import Any, Literal

from msgspec import Struct

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Verdict

GateName = Literal["schema", "runtime", "contract", "governance", "readers"]
AttemptOutcome = Literal["ready", "unproven", "blocked", "discarded"]
"""`unproven` failed no gate but skipped one. `discarded` reads a table that no tool had shown."""


class Violation(Struct, frozen=True, kw_only=True, omit_defaults=True):
    problem: str
    output_column: str = ""
    source_column: str = ""
    classification: str = ""
    nearest: tuple[str, ...] = ()
    allowed_actions: tuple[str, ...] = ()

    def __str__(self) -> str:
        column = f"`{self.output_column}`: " if self.output_column and not self.source_column else ""
        origin = f", from {self.source_column}" if self.source_column else ""
        nearest = f" (nearest: {', '.join(self.nearest)})" if self.nearest else ""
        return f"{column}{self.problem}{origin}{nearest}"


class GateResult(Struct, frozen=True, omit_defaults=True):
    gate: GateName
    status: Literal["pass", "fail", "skipped"]
    violations: tuple[Violation, ...] = ()
    reason: str = ""
    """Why the gate could not do its check. A repair cannot change that."""
    rows: int | None = None
    """How many rows the query returned, for the runtime gate."""

    @classmethod
    def of(cls, name: GateName, violations: list[Violation]) -> "GateResult":
        return cls(name, "fail" if violations else "pass", tuple(dict.fromkeys(violations)))


class Call(Struct, frozen=True):
    tool: str
    arguments: dict[str, Any]
    reply: str
    failed: bool
    started: float
    """Seconds into the run."""
    seconds: float


class Provenance(Struct, frozen=True):
    """The tables and columns that a candidate names, by whether a tool's reply had shown them."""

    seen: tuple[str, ...]
    unseen: tuple[str, ...]
    unseen_tables: tuple[str, ...]


class Candidate(Struct, frozen=True, kw_only=True):
    code: str
    """As a dbt model, without its header."""
    sources: dict[str, Relation]
    """The new sources that its YAML must declare, by `source.table`."""
    not_recorded: tuple[str, ...]
    """What the language model says that the catalog cannot answer."""
    verdict: Verdict
    gates: tuple[GateResult, ...]
    provenance: Provenance
    calls: int
    """How many tool calls came before it."""

    @property
    def failures(self) -> list[GateResult]:
        return [gate for gate in self.gates if gate.status == "fail"]

    @property
    def ready(self) -> bool:
        return all(gate.status == "pass" for gate in self.gates)

    def unknown(self, kind: Literal["table", "column"]) -> list[str]:
        """The names that resolve to nothing."""
        mentions = (each for script in self.verdict.mentions for each in script if each.kind == kind)
        return sorted({each.name for each in mentions if each.bucket in ("hallucinated", "orphaned")})


class Attempt(Struct, kw_only=True):
    """One conversation: blind, or grounded with its one repair."""

    grounded: bool
    candidates: list[Candidate] = []
    calls: list[Call] = []
    messages: list[Any] = []
    """Every prompt and reply."""
    repairs: int = 0
    error: str = ""
    """Why the language model gave no answer."""

    @property
    def outcome(self) -> AttemptOutcome:
        if self.error or not self.candidates:
            return "blocked"
        last = self.candidates[-1]
        if last.failures:
            return "blocked"
        if self.grounded and last.provenance.unseen_tables:
            return "discarded"
        return "ready" if last.ready else "unproven"
