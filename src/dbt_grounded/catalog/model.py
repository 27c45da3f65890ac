"""What the catalog knows of a dataset, whether it came from a server or a file."""

from datetime import date
from typing import Literal, NamedTuple

from msgspec import Struct

from dbt_grounded.common.names import FieldPath, Relation


class Label(Struct, frozen=True):
    """A tag, glossary term or structured property value on a column or a dataset."""

    kind: Literal["tag", "term", "property"]
    name: str
    """The name that people see. For a property it is the qualified name."""
    urn: str = ""
    aliases: frozenset[str] = frozenset()
    """Its name, id and URN in lower case, and those of every term that it inherits from or is part of."""
    nodes: frozenset[str] = frozenset()
    """In lower case: the name, id and URN of each glossary node above a term."""
    values: frozenset[str] = frozenset()
    """In lower case: a property's values."""
    place: str = ""
    """Where it is set, such as `editableSchemaMetadata of <urn>`."""
    set_on: date | None = None
    """The day on which it was set there, where DataHub records that."""


class DeprecationNotice(Struct, frozen=True):
    note: str = ""
    replacement: str = ""


class Field(Struct, frozen=True):
    """A column, or a field nested in one."""

    path: FieldPath
    name: str
    """The last part of the path, in the catalog's letter case."""
    type: str = ""
    description: str = ""
    labels: tuple[Label, ...] = ()
    deprecation: DeprecationNotice | None = None


class ForeignKey(Struct, frozen=True):
    columns: tuple[FieldPath, ...]
    target: Relation
    target_columns: tuple[FieldPath, ...]


class Dataset(Struct, frozen=True):
    """A table, with what its siblings know merged in."""

    urn: str
    relation: Relation
    fields: tuple[Field, ...] = ()
    """In order, each nested field after its parent. Empty when the catalog has no schema for it."""
    stray_labels: tuple[Field, ...] = ()
    """Labelled columns that the schema does not list. The table may or may not have them."""
    description: str = ""
    labels: tuple[Label, ...] = ()
    deprecation: DeprecationNotice | None = None
    foreign_keys: tuple[ForeignKey, ...] = ()
    owners: tuple[str, ...] = ()
    siblings: tuple[str, ...] = ()
    """The URNs of the datasets that were merged in: siblings, and other spellings of its name."""


class ColumnRef(NamedTuple):
    relation: Relation
    path: FieldPath


class DatasetName(Struct, frozen=True):
    """A dataset's URN, taken apart."""

    urn: str
    platform: str
    platform_instance: str
    relation: Relation
    env: str
