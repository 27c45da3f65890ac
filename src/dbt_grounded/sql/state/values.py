"""What an expression or a set of rows is made of.

Nothing here changes once it is built, so a column that passes through 200 CTEs is one object.
"""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.sql.facts import Flow

Flows = dict[Flow, tuple[str, ...]]
"""An ordered set of flows, each with its steps. Two routes from one column are one entry."""

MAX_FIELDS = 20_000
"""A larger struct is treated as one value. Nesting a struct in itself doubles its size each time."""


class Value(Struct, eq=False, gc=False):
    """A scalar, or a struct whose own `flows` reach every field. An array is treated as its elements."""

    flows: Flows
    fields: "Rows | None" = None
    source: Flow | None = None
    """The input column or field, if this value is an unchanged copy of one."""
    is_list: bool = False
    """Known to be an array. Input shapes do not tell us this."""
    size: int = 1
    _mixed: Flows | None = None
    is_object: bool = False
    """Known to be one row, struct or map that the query built. Its own `flows` are then those of its keys."""
    is_scalar: bool = False

    def mixed(self) -> Flows:
        """The flows of anything that is computed from all of this value."""
        if self._mixed is None:
            if self.source:
                self._mixed = {Flow(self.source.table, self.source.path): ()}
            else:
                self._mixed = _changed(self.flows) | (self.fields.mixed() if self.fields else {})
        return self._mixed

    def mapped(self, change: Callable[[Flows], Flows]) -> "Value":
        fields = self.fields and self.fields.mapped(change)
        return Value(change(self.flows), fields, None, self.is_list, self.size, is_object=self.is_object)

    def picked(self, is_list: bool = False) -> "Value":
        """A value chosen from this one, or a list of them. It has the same fields but is not a copy."""
        if not self.fields:
            return computed(self.mixed())
        return Value(_changed(self.flows), self.fields.mapped(_changed), None, is_list, self.size)

    def plus(self, flows: Flows) -> "Value":
        return Value(self.flows | flows, self.fields, None, self.is_list, self.size) if flows else self

    def with_open_fields(self) -> "Value":
        """The same value, except that reading an unknown field is not a mistake, as with JSON."""
        if not self.fields:
            return self
        return replace(self, fields=Rows(self.fields.columns, self.fields.rest or {}), source=None)

    def members(self) -> "Rows":
        """A struct's fields as columns. They cannot be named where the fields are not known."""
        if not self.fields:
            return Rows([], self.mixed())
        if not self.flows:
            return self.fields
        own = _changed(self.flows)
        return self.fields.mapped(lambda flows: flows | own)

    def member(self, name: str) -> "Value | None":
        """Returns None if the fields are known and none has this name."""
        if not self.fields:
            return computed(self.mixed())
        if found := self.fields.named(name.lower()):
            return either([field.value for field in found]).plus(_changed(self.flows))
        return None if self.fields.rest is None else computed(self.mixed())


class NamedValue(Struct, gc=False):
    """A column or a struct's field."""

    name: str
    value: Value
    spelling: str | None = None
    """The exact name that a reference must fold to. None if case does not matter."""
    offset: int = 0
    """Where the query names it. Zero for an input's column."""
    guessed: bool = False
    """The engine generates this name, and our guess at it may be wrong."""

    def with_value(self, value: Value) -> "NamedValue":
        return NamedValue(self.name, value, self.spelling, self.offset, self.guessed)


class Rows(Struct, eq=False, gc=False):
    """A table's columns. With `rest` there may be more, made of those flows."""

    columns: list[NamedValue]
    rest: Flows | None = None
    orphaned: bool = False
    """`rest` comes from a table that does not exist."""
    is_value: bool = False
    """BigQuery's `SELECT AS STRUCT`: as an expression, the whole row is one value."""
    hidden: Sequence[NamedValue] = ()
    """Columns that can be named, but that a star leaves out."""
    index: dict[str, list[NamedValue]] | None = None

    def named(self, lower: str) -> list[NamedValue] | None:
        return (self.index or self.indexed()).get(lower)

    def has_duplicates(self) -> bool:
        return len(self.index or self.indexed()) < len(self.columns)

    def indexed(self) -> dict[str, list[NamedValue]]:
        index = {column.name.lower(): [column] for column in self.columns}
        if len(index) < len(self.columns) or self.hidden:
            index.clear()
            for column in (*self.columns, *self.hidden):
                index.setdefault(column.name.lower(), []).append(column)
        self.index = index
        return index

    def unnamed(self, lower: str) -> Value:
        """The value of a column that is not listed, assuming that it is among the `rest`."""
        flows: Flows = {}
        for flow, steps in (self.rest or {}).items():
            whole_row = flow.copied and not flow.path
            flows[Flow(flow.table, (lower,), True, flow.masks) if whole_row else flow] = steps
        return Value(flows)

    def with_columns(self, columns: list[NamedValue]) -> "Rows":
        return Rows(columns, self.rest, self.orphaned, hidden=self.hidden)

    def counted(self, count: int) -> "Rows":
        """Closes a struct whose field names were uncertain, once the number of fields is confirmed."""
        return Rows(self.columns) if self.rest == {} and len(self.columns) == count > 0 else self

    def mixed(self) -> Flows:
        return mix(column.value for column in self.columns) | _changed(self.rest or {})

    def mapped(self, change: Callable[[Flows], Flows]) -> "Rows":
        columns = [column.with_value(column.value.mapped(change)) for column in self.columns]
        return Rows(columns, self.rest and change(self.rest), self.orphaned)

    def as_struct(self) -> Value:
        size = 1 + sum(column.value.size for column in self.columns)
        return Value({}, self, size=size, is_object=True) if size <= MAX_FIELDS else computed(self.mixed())


NOTHING = Value({})


def computed(flows: Flows) -> Value:
    """A scalar from flows that are already mixed."""
    return Value(flows, None, None, False, 1, flows) if flows else NOTHING


def mix(values: Iterable[Value]) -> Flows:
    flows: Flows = {}
    for value in values:
        flows.update(value.mixed())
    return flows


def either(values: Sequence[Value]) -> Value:
    """A value that is any one of these, as under a UNION or a COALESCE."""
    if len(values) == 1:
        return values[0]
    flows: Flows = {}
    structs = []
    for value in values:
        flows.update(value.flows)
        if value.fields:
            structs.append(value.fields)
    if not structs:
        return Value(flows)
    first = structs[0]
    if any(len(other.columns) != len(first.columns) for other in structs):
        return computed(mix(values))
    # Some engines match fields by position and some by name, so both count.
    columns, exact = [], True
    for position, field in enumerate(first.columns):
        partners = {other.columns[position].value: None for other in structs}
        for other in structs:
            namesakes = other.named(field.name.lower()) or ()
            exact = exact and bool(namesakes)
            partners.update((namesake.value, None) for namesake in namesakes)
        columns.append(field.with_value(either(list(partners))))
    rest = rest_of(structs)
    fields = Rows(columns, {} if rest is None and not exact else rest)
    return Value(flows, fields, None, any(v.is_list for v in values), max(v.size for v in values))


def rest_of(tables: Iterable[Rows]) -> Flows | None:
    rests = [rows.rest for rows in tables if rows.rest is not None]
    return {flow: steps for rest in rests for flow, steps in rest.items()} if rests else None


def side_by_side(tables: Sequence[Rows]) -> Rows:
    if len(tables) == 1:
        return tables[0]
    columns = [column for rows in tables for column in rows.columns]
    return Rows(columns, rest_of(tables), any(rows.orphaned for rows in tables))


def masked(flows: Flows, function: str) -> Flows:
    return {Flow(f.table, f.path, False, f.masks | {function}): steps for f, steps in flows.items()}


def _changed(flows: Flows) -> Flows:
    return {Flow(f.table, f.path, False, f.masks) if f.copied else f: steps for f, steps in flows.items()}
