"""The facts about one node, from which the rules draw findings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from dbt_grounded.findings import ColumnPath, Spot
from dbt_grounded.lineage.table import Table, Taint
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.sql.facts import Analysis, Mistake, Result


class AnalysedScript(Struct, frozen=True):
    """A query after the hooks that precede it, which may define things for it; or hooks alone."""

    sql: str
    body: int | None
    """Where the query starts."""
    analysis: Analysis
    inputs: tuple[Table, ...]
    """One for each of `analysis.tables`."""

    @property
    def result(self) -> Result | None:
        """What the query returns."""
        if self.body is None or not self.analysis.results:
            return None
        last = self.analysis.results[-1]
        from_a_hook = last.columns and all(column.offset < self.body for column in last.columns)
        # A star over a hook's temporary table gives columns that were named in the hook.
        reads_something = any(reference.offset >= self.body for reference in self.analysis.references)
        return None if last.target or (from_a_hook and not reads_something) else last


@dataclass
class Arrival:
    """Sensitive data of one classification that reaches one column."""

    column: str
    """`*` stands for columns that cannot be named."""
    classification: str
    target: str = ""
    """Where it is written, when that is not the node's own table."""
    use: str = ""
    """For a strict classification: how it is used, rather than written."""
    spot: Spot | None = None
    taints: dict[str, Taint] = field(default_factory=dict)

    @cached_property
    def paths(self) -> tuple[ColumnPath, ...]:
        return tuple(self.taints[key].column_path() for key in sorted(self.taints))

    def fill(self, table: Table) -> None:
        """Taint the table, if that is where this is written."""
        for taint in self.taints.values() if self.target.lower() == str(table.relation).lower() else ():
            table.taints.add(() if self.column == "*" else (self.column.lower(),), taint)


@dataclass
class Trace:
    node: Node
    compiled: Compiled
    scripts: tuple[AnalysedScript, ...]
    table: Table
    columns: tuple[str, ...] = ()
    arrivals: tuple[Arrival, ...] = ()
    opaque: bool = False
    """It could not be read, so all the labels of its inputs are taken to reach every output."""
    inputs: tuple[Table, ...] = ()
    """All that it reads, or may."""

    def mistakes(self, kind: str) -> Iterator[tuple[AnalysedScript, Mistake, Spot]]:
        for index, script in enumerate(self.scripts):
            for mistake in script.analysis.mistakes:
                if mistake.kind == kind:
                    yield script, mistake, Spot(index, mistake.reference.offset, mistake.reference.end)
