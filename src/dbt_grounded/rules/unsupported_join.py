"""Foreign keys or column lineage suggest that two tables are joined on the wrong columns.

Such a join runs, and returns the wrong rows. The evidence is DataHub's foreign keys and column lineage, and
dbt's `relationships` tests, followed through renames, casts and staging models. The rule fires only when
the two tables are known to join another way, and one of these holds:

- a foreign key is joined to another column of the table that it refers to;
- a table's key is joined to a column that is known to identify something else.

Bad:   from orders join customers on orders.id = customers.id
Good:  from orders join customers on orders.customer_id = customers.id

It is silent without evidence. If the join is right, a `relationships` test on its columns says so.
"""

from collections.abc import Iterator
from typing import NamedTuple

from dbt_grounded.common.names import FieldPath, Relation
from dbt_grounded.findings import Finding, Spot
from dbt_grounded.lineage.keys import Key, Keys, Name
from dbt_grounded.lineage.table import Place
from dbt_grounded.rules.subject import Subject


class _Side:
    """One column of a join, with all that it is a copy of."""

    def __init__(self, keys: Keys, place: Place) -> None:
        self.place = place
        chain = keys.copies(place)
        self.keys = [key for each in chain for key in keys.of(each.table)]
        self.names = [(name, each.path) for each in chain for name in each.table.names]
        self.root: Name = (chain[-1].table.names[0], chain[-1].path)
        if len(upstream := keys.upstream(chain[-1])) == 1:
            self.root = upstream[0]
            self.names += upstream

    def holds(self, key: Key, column: FieldPath) -> bool:
        return (key.table, column) in self.names

    def is_own_key(self) -> bool:
        """`orders.id` or `orders.order_id`."""
        table, path = self.root
        return len(path) == 1 and (
            path[0] == "id" or _named_for(table, path[0].removesuffix("id").rstrip("_"))
        )


class _Evidence(NamedTuple):
    source: str
    pairs: list[tuple[Name, Name]]
    """The columns to join on: the referring side's, then the other's."""


def check(subject: Subject) -> Iterator[Finding]:
    keys = subject.keys
    for index, script in enumerate(subject.trace.scripts):
        for join in script.analysis.joins:
            pairs = [[Place(script.inputs[flow.table], flow.path) for flow in pair] for pair in join.pairs]
            if not any(_worth_a_look(subject, left, right) for left, right in pairs):
                continue
            sides = [(_Side(keys, left), _Side(keys, right)) for left, right in pairs]
            for child, parent in (*sides, *((right, left) for left, right in sides)):
                evidence = _against_keys(child, parent) or _against_lineage(keys, child, parent)
                if evidence and not _related(keys, child, parent) and not _follows_a_key(sides):
                    yield _finding(keys, child, parent, evidence, Spot(index, join.offset))
                    break


def _worth_a_look(subject: Subject, left: Place, right: Place) -> bool:
    """Most joins are of one column with its own copy."""
    if left.table.node is subject.trace.node or right.table.node is subject.trace.node:
        return False
    one, other = (subject.keys.copies(place)[-1] for place in (left, right))
    return one.path != other.path or one.table is not other.table


def _against_keys(child: _Side, parent: _Side) -> _Evidence | None:
    for key in _links(child, parent):
        for column, field in key.pairs:
            if (key.target, field) in parent.names:
                # A column that nobody has described may be a second key to the same table.
                wrong = not child.holds(key, column) and (child.is_own_key() or _refers(child))
            else:
                wrong = child.holds(key, column) and not _may_be_hierarchy(parent, key.target)
            if wrong:
                source = "a `relationships` test" if key.target_id else "a foreign key in DataHub"
                return _Evidence(
                    source, [((key.table, one), (key.target, other)) for one, other in key.pairs]
                )
    return None


def _against_lineage(keys: Keys, child: _Side, parent: _Side) -> _Evidence | None:
    """Each side is its own table's key, while one table holds a copy of the other's in another column."""
    if child.root[0].name == parent.root[0].name or not (child.is_own_key() and parent.is_own_key()):
        return None
    table = child.place.table
    for column in _columns(keys, child):
        if column.place.path != child.place.path and not set(column.names).isdisjoint(parent.names):
            return _Evidence("column lineage", [((table.names[0], column.place.path), parent.names[0])])
    return None


def _links(child: _Side, parent: _Side) -> list[Key]:
    tables = {table for table, _ in parent.names} if child.keys else ()
    return [key for key in child.keys if key.target in tables]


def _refers(side: _Side) -> bool:
    return any(side.holds(key, column) for key in side.keys for column, _ in key.pairs)


def _named_for(table: Relation, noun: str) -> bool:
    spellings = (noun, f"{noun}s", f"{noun}es", f"{noun[:-1]}ies")
    return bool(noun) and f"_{table.name}".endswith(tuple(f"_{spelling}" for spelling in spellings))


def _may_be_hierarchy(side: _Side, table: Relation) -> bool:
    """`parent_id` or `merged_customer_id` may hold the keys of its own table."""
    words = "_".join(side.root[1]).split("_")
    return "parent" in words or (len(words) > 2 and _named_for(table, words[-2]))


def _related(keys: Keys, one: _Side, other: _Side) -> bool:
    """Whether both may hold the values of one column."""
    kin, other_kin = keys.kin(one.place), keys.kin(other.place)
    return kin is None or other_kin is None or not kin.isdisjoint(other_kin)


def _follows_a_key(sides: list[tuple[_Side, _Side]]) -> bool:
    """Once a whole key is matched, any other condition is only a filter."""
    for pairs in (sides, [(right, left) for left, right in sides]):
        for key in (key for child, parent in pairs for key in _links(child, parent)):
            if all(
                any(
                    child.holds(key, column) and (key.target, field) in parent.names
                    for child, parent in pairs
                )
                for column, field in key.pairs
            ):
                return True
    return False


def _columns(keys: Keys, side: _Side) -> Iterator[_Side]:
    table = side.place.table
    for column in table.shape.columns if table.shape else ():
        yield _Side(keys, Place(table, (column.name.lower(),)))


def _finding(keys: Keys, child: _Side, parent: _Side, evidence: _Evidence, spot: Spot) -> Finding:
    def as_read(side: _Side, name: Name) -> str:
        """The column as this query's input names it, if the input has it."""
        found = (str(column.place) for column in _columns(keys, side) if name in column.names)
        return next(found, f"{name[0]}.{'.'.join(name[1])}")

    condition = " and ".join(
        f"{as_read(child, one)} = {as_read(parent, other)}" for one, other in evidence.pairs
    )
    return Finding(
        rule="unsupported-join",
        name=".".join(child.place.path),
        summary=f"`{child.place}` is joined to `{parent.place}`, but {evidence.source} joins them otherwise",
        fix=f"Join on `{condition}`. If this join is right too, give its columns a `relationships` test.",
        severity="warn",
        suggestions=(condition,),
        spot=spot,
    )
