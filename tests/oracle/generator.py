"""Composes a query from a seed: CTEs and set operations here, their parts in the modules beside it."""

from tests.oracle.dice import CTE_NAMES, Dice
from tests.oracle.expressions import Expressions
from tests.oracle.from_clause import FromClause
from tests.oracle.schema import Field
from tests.oracle.scope import Query, Scope, combined, unique
from tests.oracle.select_clause import Select

RECURSION_LIMIT = "hop < 3"


def generate(seed, grammar):
    return Generator(Dice(seed, grammar)).query(Scope({}, {}, []))


class Generator:
    def __init__(self, dice):
        self.dice = dice
        self.expressions = Expressions(dice, self.subquery)
        self.from_clause = FromClause(dice, self.expressions, self.query)
        self.select = Select(dice, self.expressions, self.from_clause)

    def query(self, scope, kinds=None):
        """Any query, or one whose columns have these kinds."""
        if self.dice.nests(0.35):
            return self.with_ctes(scope, kinds)
        return self.body(scope, kinds)

    def body(self, scope, kinds):
        return self.set_operation(scope, kinds) if self.dice.nests(0.2) else self.select.write(scope, kinds)

    def subquery(self, scope, kinds):
        return self.query(scope.inner(), kinds) if self.dice.nests(1) else None

    def with_ctes(self, scope, kinds):
        recursive = self.dice.chance(0.2, "recursive")
        definitions = []
        for name in self.dice.some(CTE_NAMES[:3] if recursive else CTE_NAMES, 2):
            if recursive and not definitions:
                columns, body = "", self.recursion(name, scope)
            else:
                columns, body = self.from_clause.column_list(self.query(scope))
            definitions.append(f"{self.dice.spell(name)}{columns} as ({body.sql})")
            scope = scope._replace(ctes=scope.ctes | {name: body.fields})
        body = self.body(scope, kinds)
        return Query(f"with {'recursive ' * recursive}{', '.join(definitions)} {body.sql}", body.fields)

    def recursion(self, name, scope):
        """Values move one column to the left at each step, so one pass over the query misses flows."""
        source, scope = self.from_clause.write(scope)
        start = [self.expressions.term("text", scope) for _ in range(3)]
        items = ", ".join(f"{term.sql} as {alias}" for term, alias in zip(start, "xyz", strict=True))
        step = f"select y, z, x, hop + 1 from {name} where {RECURSION_LIMIT}"
        fields = [Field(alias, "text", any(term.personal for term in start)) for alias in "xyz"]
        return Query(
            f"select {items}, 1 as hop from {source} union all {step}", [*fields, Field("hop", "int", False)]
        )

    def set_operation(self, scope, kinds):
        left = self.select.write(scope, kinds, ordered=False)
        if kinds is None and self.dice.chance(0.25, "union_by_name"):
            right = self.select.write(scope, ["text", "text"], ordered=False)
            merged = {field.name: field for field in left.fields}
            for field in right.fields:
                merged[field.name] = combined(merged.get(field.name, field), field)
            return Query(f"{left.sql} union all by name {right.sql}", list(merged.values()))
        operator = self.dice.pick(self.dice.grammar.set_operators)
        right_kinds = [field.kind for field in left.fields]
        if self.dice.nests(0.3):
            right = self.query(scope, right_kinds)
            right = right._replace(sql=f"({right.sql})")
        else:
            right = self.select.write(scope, right_kinds, ordered=False)
        subtracts = operator.startswith(("except", "minus"))
        fields = left.fields if subtracts else list(map(combined, left.fields, right.fields))
        sql = f"{left.sql} {operator} {right.sql}"
        if unique(fields) and self.dice.chance(0.3):
            sql += f" order by {self.dice.listed(self.dice.some(unique(fields), 1))}"
        return Query(sql, fields)
