"""One SELECT: its items, stars and clauses."""

from tests.oracle.dice import COLUMN_NAMES
from tests.oracle.schema import Field
from tests.oracle.scope import Name, Query, Scope, unique


class Select:
    def __init__(self, dice, expressions, from_clause):
        self.dice = dice
        self.expressions = expressions
        self.from_clause = from_clause

    def write(self, scope, kinds=None, ordered=True):
        source, scope = self.from_clause.write(scope)
        grouped = self.dice.chance(0.2)
        items, fields, clauses = (self.grouped if grouped else self.plain)(scope, kinds)
        aliased = scope._replace(aliases=tuple(fields))
        if self.dice.chance(0.25):
            visible = aliased if not grouped and self.dice.chance(0.5, "alias_in_where") else scope
            clauses.insert(0, f"where {self.expressions.term('bool', visible).sql}")
        if not grouped and self.dice.chance(0.1, "qualify"):
            clauses.append(f"qualify row_number() over (order by {self.key(aliased, fields)}) < 9")
        if ordered and self.dice.chance(0.2):
            clauses.append(f"order by {self.key(Scope({}, {}, []) if grouped else scope, fields)}")
        elif not grouped and self.dice.chance(0.05, "distinct_on"):
            items = f"distinct on ({self.key(scope, fields)}) {items}"
        elif self.dice.chance(0.05):
            items = f"distinct {items}"
        head = [f"select {items}", f"from {source}"]
        return Query(
            " ".join((head[::-1] if self.dice.chance(0.04, "from_first") else head) + clauses), fields
        )

    def key(self, scope, fields):
        """Something to order by: an output's name, or an input."""
        names = [Name(None, field) for field in unique(fields)] * 4 + scope.names()
        return self.expressions.write(self.dice.pick(names)).sql if names else "1"

    def item(self, term, kind, earlier):
        if self.dice.chance(0.04):
            return term.sql, Field(None, kind, term.personal)
        taken = () if self.dice.chance(0.15) else [field.name for field in earlier]
        name = self.dice.pick([name for name in COLUMN_NAMES if name not in taken] or COLUMN_NAMES)
        return f"{term.sql} as {self.dice.spell(name)}", Field(name, kind, term.personal)

    def plain(self, scope, kinds):
        items, fields, aliases = [], [], ()
        for kind in kinds or self.dice.kinds():
            visible = (
                scope._replace(aliases=aliases) if "lateral_aliases" in self.dice.grammar.features else scope
            )
            names = [name for name in visible.names() if name.field.kind == kind]
            if kinds is None and self.dice.chance(0.2):
                sql, added = self.star(scope)
            elif names and self.dice.chance(0.35):
                name = self.dice.pick(names)
                sql, added = self.expressions.write(name).sql, [name.field]
            else:
                window = self.expressions.term(f"window_{kind}", visible) if self.dice.chance(0.12) else None
                sql, field = self.item(window or self.expressions.term(kind, visible), kind, fields)
                added, aliases = [field], (*aliases, field)
            items.append(sql)
            fields += added
        return ", ".join(items), fields, []

    def star(self, scope):
        alias = self.dice.pick(list(scope.sources)) if self.dice.chance(0.5) else None
        sql, fields = (f"{self.dice.spell(alias)}.*", scope.sources[alias]) if alias else ("*", scope.star)
        if len(unique(fields)) < 3:
            return sql, fields
        dropped, replaced, renamed = self.dice.shuffled(unique(fields))[:3]
        if not alias and dropped.name.isalpha() and self.dice.chance(0.1, "star_columns"):
            return f"columns('^{dropped.name}$')", [dropped]
        for word in ("exclude", "except"):
            if self.dice.chance(0.35, f"star_{word}"):
                sql += f" {word} ({self.dice.spell(dropped.name)})"
                fields = [field for field in fields if field != dropped]
        if self.dice.chance(0.2, "star_replace"):
            term = self.expressions.term(replaced.kind, scope)
            sql += f" replace ({term.sql} as {self.dice.spell(replaced.name)})"
            fields = [
                field._replace(personal=term.personal) if field == replaced else field for field in fields
            ]
        if self.dice.chance(0.2, "star_rename"):
            name = self.dice.pick(COLUMN_NAMES)
            sql += f" rename ({self.dice.spell(renamed.name)} as {self.dice.spell(name)})"
            fields = [field._replace(name=name) if field == renamed else field for field in fields]
        return sql, fields

    def grouped(self, scope, kinds):
        items, fields, keys = [], [], []
        for kind in kinds or self.dice.kinds():
            # An aggregate of outer columns alone would belong to the outer query.
            own = scope._replace(outer=None)
            aggregate = self.expressions.term(f"aggregate_{kind}", own) if self.dice.chance(0.55) else None
            term = aggregate or self.expressions.term(kind, own)
            sql, field = self.item(term, kind, fields)
            items.append(sql)
            fields.append(field)
            if not aggregate:
                keys.append(self.dice.pick([str(len(items)), term.sql, self.dice.spell(field.name or "1")]))
        clauses = []
        if self.dice.chance(0.2, "group_by_all"):
            clauses.append("group by all")
        elif keys:
            form = "group by rollup ({})" if self.dice.chance(0.1, "rollup") else "group by {}"
            clauses.append(form.format(", ".join(keys)))
        if unique(fields) and self.dice.chance(0.25, "alias_in_having"):
            clauses.append(f"having {self.dice.listed(self.dice.some(unique(fields), 1))} is not null")
        elif self.dice.chance(0.2):
            clauses.append(self.expressions.fill("having <aggregate_int> > 0", scope).sql)
        return ", ".join(items), fields, clauses
