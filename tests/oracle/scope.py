"""What the generator believes it may name at one place in a query. The engine has the last word."""

from collections import Counter
from typing import NamedTuple

from tests.oracle.schema import Field


class Name(NamedTuple):
    """One way to write a column. A bare name has no alias."""

    alias: str | None
    field: Field


class Query(NamedTuple):
    sql: str
    fields: list[Field]


def combined(left, right):
    return left._replace(personal=left.personal or right.personal)


def unique(fields):
    """The fields that their names pick out."""
    counts = Counter(field.name for field in fields)
    return [field for field in fields if field.name and counts[field.name] == 1]


class Scope(NamedTuple):
    ctes: dict[str, list[Field]]
    sources: dict[str, list[Field]]
    star: list[Field]
    """What `*` gives: the sources' columns, with those of USING merged."""
    outer: "Scope | None" = None
    aliases: tuple[Field, ...] = ()
    """Select items that may be named here."""

    def inner(self):
        """The scope that a correlated subquery starts with."""
        return Scope(self.ctes, {}, [], self._replace(aliases=()))

    def adding(self, alias, fields):
        return self._replace(sources=self.sources | {alias: fields}, star=self.star + fields)

    def names(self):
        taken = {field.name for field in self.star}
        bare = unique(self.star) + [field for field in unique(self.aliases) if field.name not in taken]
        taken |= {field.name for field in self.aliases}
        outer = self.outer.names() if self.outer else []
        return (
            [Name(None, field) for field in bare]
            + [Name(alias, field) for alias, fields in self.sources.items() for field in unique(fields)]
            + [n for n in outer if (n.alias not in self.sources if n.alias else n.field.name not in taken)]
        )
