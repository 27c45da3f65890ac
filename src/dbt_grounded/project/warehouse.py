"""What the warehouse holds now, which may differ from what the SQL and the catalog say."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from typing import Literal

from msgspec import Struct

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.model import Node

RECORD_VERSION = 1


class WarehouseError(GroundedError):
    """The warehouse could not be asked."""


class RecordedOrigin(
    Struct, frozen=True, order=True, gc=False, cache_hash=True, array_like=True, omit_defaults=True
):
    """A column outside the project's models that a table's data came from, labelled or not."""

    relation: Relation
    path: FieldPath
    masks: tuple[str, ...] = ()
    """The masking functions that it went through."""
    classifications: tuple[str, ...] = ()
    """What it was when it was written. These stand if the catalog has since lost the column."""
    key: str = ""
    """With classifications: its name in a baseline."""
    copied: bool = True
    """It arrived unchanged."""
    in_yaml: bool = False
    """dbt's YAML labelled it. Its classifications stand if the project no longer declares the table."""


class Write(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What one build put into a table or a view. The record of a table is its writes since a full rebuild."""

    node: str
    complete: bool = False
    """It replaced all that the table held."""
    sensitive: bool = False
    origins: tuple[RecordedOrigin, ...] = ()
    columns: dict[str, tuple[int, ...]] = {}
    """Each column's indexes in `origins`. `*` stands for columns that cannot be named."""
    sql: str = ""
    """For a view: its definition, since it serves whatever its inputs hold when it is read."""
    reads: tuple[Relation, ...] = ()
    """For a view: the tables in its definition."""
    model: Node | None = None
    """For a view: what `allow` selects its model by."""
    clean: str = ""
    """For a table with nothing sensitive: a fingerprint of the code and the labels of the models above it."""
    names: tuple[str, ...] = ()
    """With `clean`: its columns."""
    labelled_since: dict[str, date] = {}
    """For `grace_days`: the day on which a build first saw each label that came after the data."""


class Warehouse:
    """With no connection, nothing is known. Methods may raise `WarehouseError`, and threads may share it."""

    connected = False
    """Its answers are today's. Otherwise they come from a file, and a column that they lack may be new."""
    has_grants = False
    """It can list the grants on a table."""

    def expect(self, relations: Iterable[Relation]) -> None:
        """The tables whose columns may be asked for, so that the first question can fetch them all."""

    def columns(self, relation: Relation) -> tuple[str, ...] | None:
        """In the table's order, or None when there is no such table."""
        return None

    def columns_after(self, node: Node, selected: Sequence[str]) -> tuple[str, ...] | None:
        """The table's columns once this run has written a query with these. None if no write is to come."""
        return None

    def fields(self, relation: Relation) -> tuple[str, ...]:
        """The dotted paths of the fields in its struct columns, as far as they are known."""
        return ()

    def kind(self, relation: Relation) -> Literal["table", "view"] | None:
        """None when it does not exist. A view is anything that follows its inputs without a build."""
        return None

    def replaces(self, node: Node) -> bool:
        """Whether this run builds the node's table from nothing, or already has."""
        return False

    def builds(self, node: Node) -> bool:
        """Whether this run writes to the node's table at all."""
        return False

    def is_bypassed(self, node: Node) -> bool:
        """Whether `ref()` gives production's table even though the node's own exists."""
        return False

    def record(self, relation: Relation) -> Sequence[Write]:
        """Empty when the table does not exist, or no gated build has written it."""
        return ()

    def grantees(self, relation: Relation) -> tuple[str, ...]:
        """Those who may read an existing table or view."""
        return ()

    def keeps_grants(self, node: Node) -> bool:
        """Whether this run's write leaves the table's present grants in place."""
        return False

    def views(self) -> Mapping[Relation, Sequence[Write]]:
        """The record of each view that exists in the project's schemas, by its name in lower case."""
        return {}


class Answers(Struct, omit_defaults=True):
    """What a warehouse said in one run, by table name in lower case."""

    connected: bool = False
    columns: dict[str, tuple[str, ...] | None] = {}
    fields: dict[str, tuple[str, ...]] = {}
    kinds: dict[str, Literal["table", "view"] | None] = {}
    records: dict[str, tuple[Write, ...]] = {}
    replaced: dict[str, bool] = {}
    """By node id, as are the next two."""
    built: dict[str, bool] = {}
    bypassed: dict[str, bool] = {}


class Remembering(Warehouse):
    """Keeps the answers that tracing used, so that sealed evidence can give them again."""

    def __init__(self, warehouse: Warehouse) -> None:
        self._warehouse, self.connected = warehouse, warehouse.connected
        self.answers = Answers(warehouse.connected)

    def columns(self, relation: Relation) -> tuple[str, ...] | None:
        self.answers.columns[_key(relation)] = found = self._warehouse.columns(relation)
        return found

    def columns_after(self, node: Node, selected: Sequence[str]) -> tuple[str, ...] | None:
        if found := self._warehouse.columns_after(node, selected):
            self.answers.columns[_key(node.relation)] = found
        return found

    def fields(self, relation: Relation) -> tuple[str, ...]:
        self.answers.fields[_key(relation)] = found = self._warehouse.fields(relation)
        return found

    def kind(self, relation: Relation) -> Literal["table", "view"] | None:
        self.answers.kinds.setdefault(_key(relation), found := self._warehouse.kind(relation))
        return found

    def replaces(self, node: Node) -> bool:
        return self.connected and self.answers.replaced.setdefault(node.id, self._warehouse.replaces(node))

    def builds(self, node: Node) -> bool:
        return self.answers.built.setdefault(node.id, self._warehouse.builds(node))

    def is_bypassed(self, node: Node) -> bool:
        return self._warehouse.is_bypassed(node) and self.answers.bypassed.setdefault(node.id, True)

    def record(self, relation: Relation) -> Sequence[Write]:
        if found := self._warehouse.record(relation):
            self.answers.records.setdefault(_key(relation), tuple(found))
        return found


class Remembered(Warehouse):
    def __init__(self, answers: Answers) -> None:
        self._answers, self.connected = answers, answers.connected

    def columns(self, relation: Relation) -> tuple[str, ...] | None:
        return self._answers.columns.get(_key(relation))

    def fields(self, relation: Relation) -> tuple[str, ...]:
        return self._answers.fields.get(_key(relation), ())

    def kind(self, relation: Relation) -> Literal["table", "view"] | None:
        return self._answers.kinds.get(_key(relation))

    def replaces(self, node: Node) -> bool:
        return self._answers.replaced.get(node.id, False)

    def builds(self, node: Node) -> bool:
        return self._answers.built.get(node.id, False)

    def is_bypassed(self, node: Node) -> bool:
        return node.id in self._answers.bypassed

    def record(self, relation: Relation) -> Sequence[Write]:
        return self._answers.records.get(_key(relation), ())


def _key(relation: Relation) -> str:
    return str(relation).lower()
