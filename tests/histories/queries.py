"""The models' SQL, and which markers it carries.

A table's contents are a dict from each column, in order, to the set of markers in its values.
"""

from typing import NamedTuple

MASKED, CONSTANT = "<masked>", "<constant>"


class InvalidQuery(Exception):
    """The warehouse would reject the query."""


class Item(NamedTuple):
    """One output column. With no inputs it is a constant, and with several it joins their text."""

    name: str
    inputs: tuple = ()
    masked: bool = False

    def sql(self):
        value = " || ".join(self.inputs) or f"cast('{CONSTANT}' as text)"
        if self.masked:
            value = f"mask_email({value})"
        return value if value == self.name else f"{value} as {self.name}"

    def markers(self, contents):
        if not set(self.inputs) <= set(contents):
            raise InvalidQuery
        if self.masked or not self.inputs:
            return {MASKED if self.masked else CONSTANT}
        return set().union(*(contents[column] for column in self.inputs))


class Query(NamedTuple):
    """Selects `items`, or a star if there are none. Two parents are joined by a positional union of stars."""

    parents: tuple
    items: tuple = ()

    def sql(self, relation):
        stars = " union all ".join(f"select * from {relation(parent)}" for parent in self.parents)
        if not self.items:
            return stars
        source = relation(self.parents[0]) if len(self.parents) == 1 else f"({stars}) as unioned"
        return f"select {', '.join(item.sql() for item in self.items)} from {source}"

    def evaluate(self, contents_of):
        first, *others = (
            parent.evaluate(contents_of) if isinstance(parent, Query) else contents_of(parent)
            for parent in self.parents
        )
        for other in others:
            if len(other) != len(first):
                raise InvalidQuery
            first = {name: first[name] | markers for name, markers in zip(first, other.values(), strict=True)}
        return {item.name: item.markers(first) for item in self.items} if self.items else first

    def inlined(self, ephemeral):
        """The query with each ephemeral parent's query in place of its name, as dbt compiles it."""
        parents = (ephemeral[name].inlined(ephemeral) if name in ephemeral else name for name in self.parents)
        return self._replace(parents=tuple(parents))


def copies(columns):
    return tuple(Item(column, (column,)) for column in columns)


def markers_in(contents):
    return set().union(*contents.values())
