"""Tables, subqueries, joins, table functions and pivots."""

from tests.oracle import schema
from tests.oracle.dice import COLUMN_NAMES, TABLE_ALIASES
from tests.oracle.schema import Field
from tests.oracle.scope import Query, combined, unique


class FromClause:
    def __init__(self, dice, expressions, query):
        self.dice = dice
        self.expressions = expressions
        self.query = query

    def alias(self, scope):
        return self.dice.pick([alias for alias in TABLE_ALIASES if alias not in scope.sources])

    def write(self, scope):
        """A FROM clause, and the scope that it opens."""
        start = scope
        sql, alias, fields = self.source(start, scope)
        scope = scope.adding(alias, fields)
        for _ in range(self.dice.pick([0, 0, 0, 1, 1, 2])):
            join, scope = self.join(start, scope)
            sql += join
        if self.dice.grammar.expansions and self.dice.chance(0.15):
            expansion, alias = self.dice.pick(self.dice.grammar.expansions), self.alias(scope)
            if term := self.expressions.fill(expansion.sql.replace("<alias>", alias), scope):
                sql += term.sql
                scope = scope.adding(
                    alias, [Field(*pair, term.personal) for pair in expansion.columns.items()]
                )
        return sql, scope

    def source(self, start, scope):
        """One table: its SQL, alias and columns. `start` is the scope before this FROM clause."""
        alias = self.alias(scope)
        if self.dice.grammar.reshapes and self.dice.nests(0.08):
            return self.reshape(start, alias)
        if self.dice.chance(0.03, "values"):
            fields = [Field("id", "int", False), Field("label", "text", False)]
            return f"(values (1, 'a'), (2, 'b')) as {alias}(id, label)", alias, fields
        if self.dice.nests(0.3):
            columns, query = self.column_list(self.query(start))
            return f"({query.sql}) as {self.dice.spell(alias)}{columns}", alias, query.fields
        name = self.dice.pick([*schema.TABLES, "customers", *list(scope.ctes) * 6])
        qualified = name in schema.TABLES and self.dice.chance(0.15, "schemas")
        is_cte = name in scope.ctes and not qualified
        fields = scope.ctes[name] if is_cte else schema.fields(name, self.dice.grammar.literals)
        sql = f"{schema.SCHEMA}." * qualified + self.dice.spell(name)
        if name not in scope.sources and self.dice.chance(0.4):
            return sql, name, fields
        columns, table = self.column_list(Query(sql, fields), "table_column_lists")
        return f"{sql} {self.dice.pick(['as ', ''])}{self.dice.spell(alias)}{columns}", alias, table.fields

    def reshape(self, scope, alias):
        source, scope = self.write(scope)
        triple = self.expressions.fill("select <text> as k, <text> as v, <int> as n", scope)
        reshape = self.dice.pick(self.dice.grammar.reshapes)
        sql = reshape.sql.replace("<alias>", alias).replace("<triple>", f"{triple.sql} from {source}")
        return sql, alias, [Field(*pair, triple.personal) for pair in reshape.columns.items()]

    def join(self, start, scope):
        if self.dice.nests(0.15, "lateral"):
            query, alias = self.query(scope.inner()), self.alias(scope)
            form = self.dice.pick([", lateral ({}) {}", " left join lateral ({}) {} on true"])
            return form.format(query.sql, alias), scope.adding(alias, query.fields)
        sql, alias, fields = self.source(start, scope)
        joined = scope.adding(alias, fields)
        if self.dice.chance(0.15):
            return self.dice.pick([", ", " cross join "]) + sql, joined
        join = self.dice.pick(self.dice.grammar.joins)
        only_filters = "semi" in join or "anti" in join
        right = {field[:2]: field for field in unique(fields)}
        shared = [combined(field, right[field[:2]]) for field in unique(scope.star) if field[:2] in right]
        if shared and self.dice.chance(0.45):
            natural = self.dice.chance(0.25, "natural")
            keys = shared if natural else self.dice.some(shared, 1 + self.dice.chance(0.2))
            rest = [field for field in joined.star if field.name not in {key.name for key in keys}]
            sql = f" natural {join} {sql}" if natural else f" {join} {sql} using ({self.dice.listed(keys)})"
            return sql, scope if only_filters else joined._replace(star=self.merged(keys, rest, scope))
        return f" {join} {sql} on {self.condition(joined, alias)}", scope if only_filters else joined

    def condition(self, scope, alias):
        numbers = [name for name in scope.names() if name.field.kind == "int"]
        right = [name for name in numbers if name.alias == alias]
        left = [name for name in numbers if name.alias in scope.sources and name.alias != alias]
        if left and right and self.dice.chance(0.7):
            return " = ".join(self.expressions.write(self.dice.pick(side)).sql for side in (left, right))
        return self.expressions.term("bool", scope).sql

    def merged(self, keys, rest, left):
        """The order of `*` after USING: the standard puts the keys first."""
        if "keys_in_place" not in self.dice.grammar.features:
            return keys + rest
        by_name = {key.name: key for key in keys}
        return [by_name.get(field.name, field) for field in left.star] + rest[len(left.star) - len(keys) :]

    def column_list(self, query, feature="column_lists"):
        """Perhaps a list that renames the query's columns, and the query as it then looks."""
        count = len(query.fields)
        if count > len(COLUMN_NAMES) or not self.dice.chance(0.15, feature):
            return "", query
        names = self.dice.some(
            COLUMN_NAMES, count, 1 if self.dice.chance(0.5, "short_column_lists") else count
        )
        renamed = [field._replace(name=name) for field, name in zip(query.fields, names, strict=False)]
        return f"({self.dice.listed(renamed)})", query._replace(fields=renamed + query.fields[len(names) :])
