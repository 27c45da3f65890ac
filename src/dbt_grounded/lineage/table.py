"""A table as its readers see it: its columns, and what is sensitive in them."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec import Struct

from dbt_grounded.catalog.model import Dataset, Field, Label
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.findings import ColumnPath
from dbt_grounded.lineage.taints import Taint, Taints
from dbt_grounded.project.model import Node
from dbt_grounded.project.warehouse import RecordedOrigin
from dbt_grounded.sql.facts import Column, Output, Result, Shape, is_scalar


class Uncertainty(Struct, frozen=True):
    """A reason why a table may have columns or labels that we do not know of."""

    name: str
    reason: str
    fix: str = ""
    outage: bool = False


@dataclass(eq=False)
class Table:
    relation: Relation
    shape: Shape | None
    """None when there is no such table."""
    node: Node | None = None
    datasets: tuple[Dataset, ...] = ()
    """What the catalog has for it. A development model may have its own dataset and production's."""
    taints: Taints = field(default_factory=Taints)
    suspects: Taints = field(default_factory=Taints)
    """Unlabelled data that a name or a table's label suggests is personal."""
    labelled: Taints = field(default_factory=Taints)
    """Only what the catalog's labels on this very table say."""
    uncertainties: tuple[Uncertainty, ...] = ()
    """Its labels may be incomplete, and so may those of everything downstream."""
    unnamed: Uncertainty | None = None
    """Why the catalog cannot name its columns."""
    created: dict[Relation, "Table"] = field(default_factory=dict)
    """The tables that a run hook creates, which a development schema has and the catalog does not."""
    declarers: tuple[Node, ...] = ()
    """For a table from outside the project: the nodes whose YAML describes it."""
    uncatalogued: frozenset[FieldPath] = frozenset()
    """The columns and fields that the warehouse has and the catalog lacks."""
    reads: "Callable[[FieldPath], Iterable[Read]] | None" = None
    """What each field is made from. None when no SQL of the project makes the table."""
    unread: bool = False
    """It may hold data that `reads` does not show, as from a file or from SQL that could not be analysed."""
    own_labels: Taints = field(default_factory=Taints)
    """The taints that start at a model's own column."""
    declassified: tuple[tuple[FieldPath, Taint, str], ...] = ()
    """The taints that end here, each with its `declassify` entry."""
    recorded: dict[str, frozenset[RecordedOrigin]] = field(default_factory=dict)
    """By column: where the rows that earlier builds wrote came from."""
    on_record: bool = False
    """The record covers all that the table holds."""
    roots: dict[FieldPath, frozenset[RecordedOrigin]] = field(default_factory=dict, init=False)
    """The cache of `roots.roots`."""

    @property
    def title(self) -> str:
        return self.node.title if self.node and self.node.kind != "source" else str(self.relation)

    @cached_property
    def names(self) -> tuple[Relation, ...]:
        """In lower case, its own first. A development model is also its production dataset."""
        relations = (self.relation, *(dataset.relation for dataset in self.datasets))
        return tuple(dict.fromkeys(map(Relation.folded, relations)))

    @property
    def catalog_labels(self) -> list[tuple[FieldPath, Label]]:
        fields = (field for dataset in self.datasets for field in dataset.fields + dataset.stray_labels)
        return [(field.path, label) for field in fields for label in field.labels]

    def has(self, column: str) -> bool:
        return column.lower() in self._column_names

    @cached_property
    def has_structs(self) -> bool:
        return any(column.fields for column in (self.shape.columns if self.shape else ()))

    def paths(self) -> Iterator[FieldPath]:
        """Each column, or for a struct each of its innermost fields."""
        pending: list[tuple[FieldPath, Column]] = [
            ((each.name.lower(),), each) for each in (self.shape.columns if self.shape else ())
        ]
        for path, column in pending:
            pending += (((*path, each.name.lower()), each) for each in column.fields)
            if not column.fields:
                yield path

    def origin(self, path: FieldPath, classification: str, labels: Iterable[Label] = ()) -> Taint:
        """A taint that starts at this field."""
        key, column = self.node.id if self.node else str(self.relation.folded()), ".".join(path)
        start = ColumnPath(f"{self.relation}.{column}", f"{key}.{column}", (), tuple(dict.fromkeys(labels)))
        return Taint.of(classification, start)

    @cached_property
    def _column_names(self) -> frozenset[str]:
        return frozenset(column.name.lower() for column in (self.shape.columns if self.shape else ()))

    @cached_property
    def shape_digest(self) -> bytes:
        return blake2b(msgspec.msgpack.encode(self.shape), digest_size=12).digest()


class Place(NamedTuple):
    """A column of a table, or a field in one. The empty path stands for columns that cannot be named."""

    table: Table
    path: FieldPath

    def __str__(self) -> str:
        return f"{self.table.title}.{'.'.join(self.path) or '*'}"


class Read(NamedTuple):
    """What a column is made from."""

    place: Place
    copied: bool = False
    masks: frozenset[str] = frozenset()
    steps: tuple[str, ...] = ()


def stored_columns(result: Result) -> Iterable[Output]:
    """A result's columns as a table holds them. DuckDB numbers a repeated name; others refuse it."""
    taken: set[str] = set()
    for output in result.columns:
        name, repeat = output.name, 0
        while name.lower() in taken:
            repeat += 1
            name = f"{output.name}_{repeat}"
        taken.add(name.lower())
        yield msgspec.structs.replace(output, name=name) if repeat else output


def in_any_run(name: str) -> str:
    """A scratch table's name with `*` in place of its timestamp, so that it is the same in each run."""
    return re.sub(r"\d{10,}", "*", name)


def columns_of(fields: tuple[Field, ...]) -> tuple[Column, ...]:
    """Turn the catalog's flat list of fields into nested columns."""
    if all(len(listed.path) == 1 for listed in fields):
        return tuple([Column(listed.name, (), is_scalar(listed.type)) for listed in fields])
    children: dict[FieldPath, dict[FieldPath, str]] = {}
    for listed in fields:
        for depth in range(1, len(listed.path)):
            children.setdefault(listed.path[: depth - 1], {}).setdefault(
                listed.path[:depth], listed.path[depth - 1]
            )
        children.setdefault(listed.path[:-1], {})[listed.path] = listed.name

    scalars = {listed.path for listed in fields if is_scalar(listed.type)}

    def below(parent: FieldPath) -> tuple[Column, ...]:
        return tuple(
            Column(name, below(path)) if path in children else Column(name, (), path in scalars)
            for path, name in children[parent].items()
        )

    return below(()) if children else ()
