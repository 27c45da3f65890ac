"""The facts about one node, from which the rules draw findings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from dbt_grounded.common.names import FieldPath
from dbt_grounded.findings import Spot
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.taints import Taint, TaintPaths
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.sql.facts import Analysis, Mistake, Result
from dbt_grounded.sql.masks import columns_masked_by


class AnalysedScript(Struct, frozen=True):
    """A query with the pre-hooks that may define things for it, or a node's hooks on their own."""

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


class Arrival(Struct, gc=False):
    """Sensitive data of one classification that reaches one column."""

    column: str
    """`*` stands for columns that cannot be named."""
    taint: Taint
    target: str = ""
    """Where it is written, when that is not the node's own table."""
    use: str = ""
    """For a strict classification: how it is used, rather than written."""
    spot: Spot | None = None

    @property
    def classification(self) -> str:
        return self.taint.classification

    @property
    def paths(self) -> TaintPaths:
        return TaintPaths(self.taint)

    def fill(self, table: Table) -> None:
        """Taint the table, if that is where this is written."""
        if self.target.lower() == str(table.relation).lower():
            table.taints.add(() if self.column == "*" else (self.column.lower(),), self.taint)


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
    """The tables that it reads or may read."""
    presumed: tuple[Table, ...] = ()
    """The inputs that may reach any column, because the SQL that reads them could not be analysed."""
    suspected: tuple[Arrival, ...] = ()
    """Where unlabelled data arrives that looks personal."""
    stale_labels: tuple[tuple[FieldPath, Taint], ...] = ()
    """The labels on columns that no longer carry the data."""
    not_declassified: dict[tuple[str, str], str] = field(default_factory=dict)
    """The `declassify` entry for each column and classification that it left, being a plain copy."""
    asked_warehouse: bool = False
    from_record: bool = False
    """The record shows that its table holds nothing sensitive, so its SQL was not read."""

    @cached_property
    def masked_columns(self) -> frozenset[str]:
        """Those on which the node's config or its post-hooks set a masking policy."""
        by_hooks = (columns_masked_by(sql, str(self.node.relation)) for sql in self.compiled.after)
        return frozenset(self.node.masked_columns).union(*by_hooks)

    @property
    def has_uneven_union(self) -> bool:
        return any(script.analysis.has_uneven_union for script in self.scripts)

    @property
    def restates(self) -> bool:
        """It is a metric or a saved query that serves only what the semantic layer already does."""
        return self.node.is_semantic and all(each.node and each.node.is_semantic for each in self.inputs)

    def spot_of(self, column: str) -> Spot | None:
        """Where the node's query selects this column."""
        outputs = (
            (i, each)
            for i, script in enumerate(self.scripts)
            if script.result
            for each in script.result.columns
        )
        return next(
            (Spot(index, each.offset) for index, each in outputs if each.name.lower() == column), None
        )

    def mistakes(self, kind: str) -> Iterator[tuple[AnalysedScript, Mistake, Spot]]:
        for index, script in enumerate(self.scripts):
            for mistake in script.analysis.mistakes:
                if mistake.kind == kind:
                    yield script, mistake, Spot(index, mistake.reference.offset, mistake.reference.end)
