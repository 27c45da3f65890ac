"""The input and output of an analysis. Importing this does not import sqlglot."""

import re
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from dbt_grounded.common.names import FieldPath, Relation

_SCALAR = re.compile(
    r"(?:varchar|char|text|string|(?:tiny|small|big)?int|float|double|real|num|dec|bool|date|time)[\w ,()]*",
    re.IGNORECASE,
)


class Column(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """An input column. `fields` are a struct's members, or those of an array's elements, where known."""

    name: str
    fields: tuple["Column", ...] = ()
    is_scalar: bool = False
    """The column's type is known to have no fields, unlike JSON or a map."""


def is_scalar(native_type: str) -> bool:
    return _SCALAR.fullmatch(native_type) is not None


class Shape(Struct, frozen=True, array_like=True, gc=False, cache_hash=True):
    """An input table's columns, in order. An `open` table may have more, whose names are unknown."""

    columns: tuple[Column, ...]
    open: bool = False
    matches: tuple[Relation, ...] = ()
    """For a BigQuery wildcard such as `events_*`: the tables that it also reads."""


ShapeOf = Callable[[Relation], Shape | None]
"""Gives a table's shape, or None when there is no such table."""


class Context(Struct, frozen=True):
    """All that an analysis depends on, besides the SQL and its inputs' shapes."""

    dialect: str
    database: str = ""
    schema: str = ""
    masking_functions: frozenset[str] = frozenset()
    """Function names in lower case. A flow records which of them it passed through."""
    keep_steps: bool = False
    """Whether to fill `Flow.steps`, which takes extra time."""
    whole_values: bool = False
    """A value that can arrive whole, as through COALESCE, counts as copied. Other flows may be lost."""
    reading_functions: frozenset[Relation] = frozenset()
    """SQL functions that return table data, in lower case. A call reads the whole row of that relation."""
    align_unions: bool = False
    """Match the columns of an uneven union from the left. Otherwise any of them may land anywhere."""


class Flow(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A value that comes from the column at `path` in `Analysis.tables[table]`, or from a field of it."""

    table: int
    path: FieldPath
    copied: bool = False
    """The value arrives unchanged, apart from casts."""
    masks: frozenset[str] = frozenset()
    steps: tuple[str, ...] = ()
    """The select items that changed or renamed the value, in order."""


class Output(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """A result column. A struct has `fields`, and its own `flows` are then those that reach every field."""

    name: str
    flows: tuple[Flow, ...] = ()
    fields: tuple["Output", ...] = ()
    offset: int = 0


class Result(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """The rows that one statement returns, or writes somewhere that outlives the script."""

    columns: tuple[Output, ...]
    open: bool = False
    """There may be further columns that cannot be named. They are made of `rest`."""
    rest: tuple[Flow, ...] = ()
    target: Relation | str | None = None
    """The table or the location that is written; None for a plain query."""
    defines: bool = False
    """The statement gives the target these columns, as CREATE, ADD COLUMN and RENAME COLUMN do."""


Bucket = Literal["verified", "hallucinated", "orphaned", "local", "unchecked"]
"""`unchecked` is a column that may belong to an open table."""


class Reference(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """One mention of a table or a column."""

    kind: Literal["table", "column"]
    bucket: Bucket
    name: str
    """Without quotes or qualifiers: `emial` for `c."emial"`, `stg_refunds` for `db.s.stg_refunds`."""
    offset: int
    end: int
    """`sql[offset:end]` is the reference as written."""
    table: int = -1
    """The index in `Analysis.tables` of the table that it names or belongs to, where there is one."""
    path: FieldPath = ()


class Mistake(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    """Why a reference is hallucinated. A qualifier that names nothing in scope is an unknown table."""

    kind: Literal["unknown-table", "unknown-column", "ambiguous-column"]
    reference: Reference
    scope: tuple[str, ...] = ()
    """The tables or aliases that were searched; when ambiguous, those that have the column."""
    candidates: tuple[str, ...] = ()
    """The columns, or the aliases and CTEs, that could have been meant."""


class Gap(Struct, frozen=True, array_like=True, gc=False):
    """A part of the SQL that could not be checked. Open inputs are not reported here."""

    reason: str
    offset: int = 0


class Use(Struct, frozen=True, array_like=True, gc=False):
    """A value that decides which rows come out, or in what order."""

    kind: Literal["filter", "join", "group", "order"]
    flow: Flow
    offset: int = 0


class Join(Struct, frozen=True, array_like=True, gc=False):
    """Two sources joined on equal, copied columns. A composite key is several pairs."""

    pairs: tuple[tuple[Flow, Flow], ...]
    offset: int = 0


class Grant(Struct, frozen=True, array_like=True, gc=False):
    """Privileges on a table, or on all the tables of a schema or a database."""

    privileges: tuple[str, ...]
    """In lower case: `select`, `all`, `roles/bigquery.dataviewer`. `all privileges` is given as `all`."""
    on: Relation
    """An empty `name` means every table in the schema, and an empty `schema` every one in the database."""
    grantees: tuple[str, ...]
    """As written, without quotes or a leading ROLE, GROUP or USER: `public`, `user:ann@example.com`."""
    columns: tuple[str, ...] = ()
    """In lower case, if the privileges are limited to some columns."""
    offset: int = 0


class CreatedView(Struct, frozen=True, array_like=True, gc=False):
    relation: Relation
    query: str
    is_materialized: bool
    replaces: bool
    """It has no IF NOT EXISTS."""


class Analysis(Struct, frozen=True, array_like=True, gc=False):
    """The facts about one SQL script. Offsets count characters from its start."""

    tables: tuple[Relation, ...] = ()
    """Each table whose shape was requested, including those that do not exist."""
    results: tuple[Result, ...] = ()
    references: tuple[Reference, ...] = ()
    mistakes: tuple[Mistake, ...] = ()
    gaps: tuple[Gap, ...] = ()
    uses: tuple[Use, ...] = ()
    joins: tuple[Join, ...] = ()
    failure: Gap | None = None
    """Set when the script could not be analysed. `tables` then holds those that it seems to read."""
    expanded: tuple[int, ...] = ()
    """The indexes in `tables` of those whose full list of columns, or its order, affected the result."""
    grants: tuple[Grant, ...] = ()
    has_uneven_union: bool = False
    """A union's branches differ in width, so the SQL cannot run or the shapes are wrong."""
    views: tuple[CreatedView, ...] = ()
