"""The names that an expression can see."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct
from msgspec.structs import replace
from sqlglot import exp

from dbt_grounded.common.names import Relation
from dbt_grounded.sql.state.script import ScriptState
from dbt_grounded.sql.state.values import NamedValue, Rows, Value, side_by_side


class TableSource(Struct, eq=False):
    """One item of a FROM clause."""

    name: str
    rows: Rows
    spelling: str | None = None
    table: int = -1
    """Its index in `Analysis.tables`, or -1 for a CTE, a subquery or a function."""
    relation: Relation | None = None
    """Set if the source can also be qualified by its schema."""
    behind_alias: bool = False
    """This is the name of a table that has an alias. Any source with the name as its alias wins."""
    stored: bool = False
    """Whether it is a stored table, which has pseudo-columns."""
    keys: frozenset[str] = frozenset()
    """Its columns that USING has joined."""
    value: Value | None = None
    """The value of the bare name, if that is not a struct of the columns."""


Handlers = dict[type[exp.Expr], Callable[[Any, "Scope"], Value]]


class Visitor(Struct, frozen=True):
    """Queries contain expressions and expressions contain queries. Each reaches the other through this."""

    query: Callable[[exp.Expr, "Scope", bool], Rows]
    handlers: Handlers


class Scope(Struct, eq=False):
    script: ScriptState
    visitor: Visitor
    parent: "Scope | None" = None
    ctes: dict[str, Rows] = {}
    sources: list[TableSource] = []
    """The sources for stars and unqualified names. A column joined with USING appears only once."""
    comma: int = 0
    """Where in `sources` the joins since the last comma begin."""
    named: dict[str, list[TableSource]] = {}
    """The sources for qualified names, by lower-case name."""
    aliases: dict[str, NamedValue] | None = None
    """Select aliases, while a clause that sees them is read."""
    subquery_aliases: dict[str, NamedValue] | None = None
    """Select aliases that only a nested query sees."""
    outputs: Rows | None = None
    """Result columns, while a clause that prefers them is read."""
    bound: dict[str, Value] | None = None
    """Lambda parameters and the like, which hide everything else."""
    definitions: Callable[[str, "Scope"], Value | None] | None = None
    """Looks up ClickHouse's aliases, which may be used before they are defined."""
    later_aliases: Callable[[str, "Scope"], Value | None] | None = None
    """Looks up select aliases from within FROM, where no column has the name."""
    deciding: bool = False
    """Whether the expression filters or orders rows. If so, counts and NULL tests are uses too."""
    expansion: list[NamedValue] | None = None
    """What a COLUMNS(...) in the current select item matched."""
    expanding: Value | None = None
    """The value of the matched column for which the item is being evaluated."""

    def child(self) -> "Scope":
        return Scope(self.script, self.visitor, self, self.ctes, bound=self.bound)

    def isolated(
        self, sources: list[TableSource], named: dict[str, list[TableSource]] | None = None
    ) -> "Scope":
        """A scope that sees only these sources, and nothing of the enclosing queries."""
        return Scope(self.script, self.visitor, sources=sources, named=named or {})

    def rows_of(self, query: exp.Expr, named: bool = True) -> Rows:
        """Analyses a nested query. Pass `named=False` to skip naming columns that have no alias."""
        return self.visitor.query(query, self, named)

    def over(self, source: TableSource) -> "Scope":
        """A scope within this one that holds one source."""
        scope = self.child()
        scope.add(source)
        return scope

    def binding(self, names: dict[str, Value]) -> "Scope":
        return replace(self, bound=(self.bound or {}) | names)

    def add(self, source: TableSource, qualified_only: bool = False) -> None:
        if not qualified_only:
            self.sources.append(source)
        if source.name:
            name = source.name.lower()
            self.named[name] = [*self.named[name], source] if name in self.named else [source]

    def hold_only(self, source: TableSource) -> None:
        """Replaces all sources with one, after an operator such as PIVOT."""
        self.sources, self.named, self.comma = [], {}, 0
        self.add(source)

    def star(self) -> Rows:
        return self.expand(*self.sources)

    def expand(self, *sources: TableSource) -> Rows:
        """All columns of the sources. Anything that depends on the full list must get it here."""
        self.script.expanded.update(source.table for source in sources)
        return side_by_side([source.rows for source in sources])
