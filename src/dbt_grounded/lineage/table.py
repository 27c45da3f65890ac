"""A table as its readers see it: its columns, and what is sensitive in them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

import msgspec
from msgspec import Struct

from dbt_grounded.catalog.model import Dataset, Field, Label
from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.findings import ColumnPath
from dbt_grounded.project.model import Node
from dbt_grounded.sql.facts import Column, Output, Result, Shape, is_scalar


class Taint(Struct, frozen=True, gc=False):
    """One origin's sensitive data, at one step of its way."""

    classification: str
    origin: ColumnPath
    hop: str = ""
    previous: "Taint | None" = None
    depth: int = 0

    def through(self, hop: str) -> "Taint":
        return Taint(self.classification, self.origin, hop, self, self.depth + 1)

    def column_path(self) -> ColumnPath:
        hops = []
        step = self
        while step.previous:
            hops.append(step.hop)
            step = step.previous
        return msgspec.structs.replace(self.origin, hops=tuple(reversed(hops)))


class Taints:
    """The taints of one table, by field. Of several ways from one origin, the shortest is kept."""

    def __init__(self) -> None:
        self._by_column: dict[FieldPath, dict[tuple[FieldPath, str, str], Taint]] = {}

    def __bool__(self) -> bool:
        return bool(self._by_column)

    def __len__(self) -> int:
        return sum(map(len, self._by_column.values()))

    def __iter__(self) -> Iterator[tuple[FieldPath, Taint]]:
        return ((key[0], taint) for column in self._by_column.values() for key, taint in column.items())

    def add(self, path: FieldPath, taint: Taint) -> None:
        column = self._by_column.setdefault(path[:1], {})
        key = (path, taint.classification, taint.origin.key)
        if key not in column or taint.depth < column[key].depth:
            column[key] = taint

    def copy(self) -> "Taints":
        copy = Taints()
        copy._by_column = {column: dict(taints) for column, taints in self._by_column.items()}
        return copy

    def around(self, path: FieldPath) -> list[tuple[FieldPath, Taint]]:
        """What reading this path reads: the taints on it, inside it, and on all that holds it."""
        if not path:
            return list(self)
        return [
            (held, taint)
            for column in (path[:1], ())
            if column in self._by_column
            for (held, _, _), taint in self._by_column[column].items()
            if overlap(path, held)
        ]


class Uncertainty(Struct, frozen=True):
    """Why what we hold of a table may be incomplete."""

    name: str
    reason: str
    fix: str = ""
    outage: bool = False


@dataclass
class Table:
    relation: Relation
    shape: Shape | None
    """None when there is no such table."""
    node: Node | None = None
    datasets: tuple[Dataset, ...] = ()
    """What the catalog has for it. A development model may have its own dataset and production's."""
    taints: Taints = field(default_factory=Taints)
    labelled: Taints = field(default_factory=Taints)
    """Only what the catalog's labels on this very table say."""
    uncertainties: tuple[Uncertainty, ...] = ()
    """Its labels may be incomplete, and so may those of everything downstream."""
    unnamed: Uncertainty | None = None
    """Why its shape is open, unless this run reports that elsewhere."""
    created: dict[Relation, "Table"] = field(default_factory=dict)
    """The tables that a run hook creates, which a development schema has and the catalog does not."""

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

    @cached_property
    def shape_digest(self) -> bytes:
        return blake2b(msgspec.msgpack.encode(self.shape), digest_size=12).digest()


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
    """A scratch table's name, with a glob in place of the time in it."""
    return re.sub(r"\d{10,}", "*", name)


def overlap(one: FieldPath, other: FieldPath) -> bool:
    return one[: len(other)] == other[: len(one)]


def columns_of(fields: tuple[Field, ...]) -> tuple[Column, ...]:
    """The catalog lists nested fields flat; a shape nests them."""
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


def origin(relation: Relation, key: str, path: FieldPath, labels: Iterable[Label]) -> ColumnPath:
    column = ".".join(path)
    return ColumnPath(f"{relation}.{column}", f"{key}.{column}", (), tuple(labels))
