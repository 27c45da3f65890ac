"""Fills in a grammar's forms, and keeps track of whether the result can hold personal data."""

import re
from typing import NamedTuple

SLOT = re.compile(r"<(~?)(@?)(\w+)>")


class Term(NamedTuple):
    sql: str
    personal: bool


class Expressions:
    def __init__(self, dice, subquery):
        self.dice = dice
        self.grammar = dice.grammar
        self.subquery = subquery

    def write(self, name):
        parts = [name.alias, name.field.name] if name.alias else [name.field.name]
        return Term(".".join(map(self.dice.spell, parts)), name.field.personal)

    def column(self, kind, scope):
        """A column of this kind, or None when none is in scope."""
        if kind == "row":
            if not scope.sources:
                return None
            alias, fields = self.dice.pick(list(scope.sources.items()))
            return Term(alias, any(field.personal for field in fields + scope.star))
        names = [name for name in scope.names() if name.field.kind == kind]
        return self.write(self.dice.pick(names)) if names else None

    def literal(self, kind):
        content = self.dice.pick("123" if kind == "int" else "abc")
        return Term(self.grammar.literals[kind].replace("?", content), False)

    def term(self, kind, scope, depth=0):
        if kind == "query" or kind.startswith("one_"):
            query = self.subquery(scope, None if kind == "query" else [kind.removeprefix("one_")])
            return query and Term(query.sql, any(field.personal for field in query.fields))
        is_value = kind in self.grammar.literals
        if not is_value or self.dice.chance(0.5 / (1 + depth)):
            for form in self.dice.shuffled(self.grammar.forms.get(kind, [])):
                if term := self.fill(form, scope, depth + 1):
                    return term
        return (self.column(kind, scope) or self.literal(kind)) if is_value else None

    def fill(self, form, scope, depth=1):
        """None when the form needs something that cannot be had here."""
        sql, personal, end = "", False, 0
        for slot in SLOT.finditer(form):
            only_used, is_column, kind = slot.groups()
            term = self.column(kind, scope) if is_column else self.term(kind, scope, depth)
            if term is None:
                return None
            sql += form[end : slot.start()] + term.sql
            personal |= term.personal and not only_used
            end = slot.end()
        return Term(sql + form[end:], personal)
