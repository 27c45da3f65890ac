"""Snowflake's CREATE SEMANTIC VIEW. Its facts, dimensions and metrics are its columns."""

from msgspec.structs import replace

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.errors import UnreadableError
from dbt_grounded.sql.expressions.evaluate import evaluate
from dbt_grounded.sql.facts import Gap
from dbt_grounded.sql.names.columns import resolve
from dbt_grounded.sql.names.tables import relation_of, table_source
from dbt_grounded.sql.parsing.parse import parse
from dbt_grounded.sql.parsing.tokens import (
    Tokens,
    TokenTemplate,
    closing,
    identifiers,
    is_comma,
    name_end,
    position,
    split,
    top_level,
    word,
    words_at,
)
from dbt_grounded.sql.state.scope import Scope, TableSource
from dbt_grounded.sql.state.values import NOTHING, NamedValue, Rows, Value

_OR_REPLACE = ("or", "replace", "alter")
_MEMBERS = ("facts", "dimensions", "metrics")
_BEFORE_KEYS = words("unique key") | {"primary key"}


def is_semantic_view(tokens: Tokens) -> bool:
    """A dbt model with the `semantic_view` materialization holds only the part from TABLES on."""
    leading = [text for text in " ".join(words_at(tokens, 0, 5)).split() if text not in _OR_REPLACE]
    return leading[:3] == ["create", "semantic", "view"] or leading[:2] == ["tables", "("]


def semantic_view(tokens: Tokens, outer: Scope) -> None:
    script, scope = outer.script, outer.child()
    for table in _clause(tokens, "tables"):
        scope.add(_logical_table(table, scope))
    if not scope.sources:
        script.gap("This semantic view has no TABLES clause")
    for relationship in _clause(tokens, "relationships"):
        _relationship(relationship, scope)
    members = [member for clause in _MEMBERS for member in _clause(tokens, clause)]
    # Members may refer to each other in any order, so they are analysed until no flow is added.
    values, mistakes = [NOTHING] * len(members), len(script.mistakes)
    while True:
        script.retract_mistakes(mistakes, tables_too=True)
        before, values = values, _member_values(members, values, scope)
        if all(old.mixed().keys() >= new.mixed().keys() for old, new in zip(before, values, strict=True)):
            break
    public = [(m, value) for m, value in zip(members, values, strict=True) if word(m[0]) != "private"]
    rows = Rows([script.column(identifiers(_member_name(member))[-1], value) for member, value in public])
    if word(tokens[0]) == "tables":
        script.result(rows)
    else:
        start = (position(tokens, "exists") or position(tokens, "view", "semantic view") or 0) + 1
        view = relation_of(identifiers(tokens[start : name_end(tokens, start)]), script)
        script.created[view.folded()] = rows
        script.result(rows, view, defines=True)


def _clause(tokens: Tokens, name: str) -> list[Tokens]:
    at = next((at for at in top_level(tokens) if words_at(tokens, at, 2) == [name, "("]), None)
    return [] if at is None else list(filter(None, split(tokens[at + 2 : closing(tokens, at + 1)], is_comma)))


def _logical_table(tokens: Tokens, scope: Scope) -> TableSource:
    """`[alias AS] table [PRIMARY KEY (a)] [UNIQUE (b)] ...`. The table may be a query in brackets."""
    start = 2 if words_at(tokens, 1, 1) == ["as"] else 0
    if words_at(tokens, start, 1) == ["("]:
        source = TableSource("", _query_rows(tokens[start : closing(tokens, start) + 1], scope))
    else:
        source = table_source(identifiers(tokens[start : name_end(tokens, start)]), scope)
    if start:
        source.name, source.spelling, source.relation = tokens[0].text, None, None
    for at in top_level(tokens):
        if word(tokens[at]) in _BEFORE_KEYS and words_at(tokens, at + 1, 1) == ["("]:
            for key in split(tokens[at + 2 : closing(tokens, at + 1)], is_comma):
                resolve(identifiers(key), scope.isolated([source]))
    return source


def _query_rows(tokens: Tokens, scope: Scope) -> Rows:
    tree = parse(tokens, scope.script.scanner)
    if isinstance(tree, Gap):
        raise UnreadableError(tree.reason, tree.offset)
    return scope.rows_of(tree)


def _relationship(tokens: Tokens, scope: Scope) -> None:
    """`[name AS] a (x) REFERENCES b [(y)]`. A key may also be a fact or a dimension, so it is not checked."""
    for at in top_level(tokens):
        sources = scope.named.get(tokens[at].text.lower(), []) if words_at(tokens, at + 1, 1) == ["("] else []
        for source in sources:
            for key in tokens[at + 2 : closing(tokens, at + 1)]:
                if source.rows.named(key.text.lower()):
                    scope.script.use("join", resolve(identifiers([key]), scope.isolated([source])))


def _member_name(member: Tokens) -> Tokens:
    start = word(member[0]) in ("private", "public") and words_at(member, 1, 1) != ["."]
    return member[start : name_end(member, start)]


def _member_values(members: list[Tokens], known: list[Value], scope: Scope) -> list[Value]:
    """Evaluates each member, given what is known of the others. A table's own column wins over a member."""
    script, inner = scope.script, scope.child()
    names = [identifiers(_member_name(member)) for member in members]
    owned: dict[str, dict[str, NamedValue]] = {}
    for name, value in zip(names, known, strict=True):
        owner = name[0].name.lower() if name[1:] else ""
        owned.setdefault(owner, {})[name[-1].name.lower()] = NamedValue(name[-1].name, value)
    for source in scope.sources:
        own = owned.get(source.name.lower(), {})
        hidden = [column for lower, column in own.items() if not source.rows.named(lower)]
        inner.add(replace(source, rows=replace(source.rows, hidden=hidden, index=None)))
    inner.aliases = {lower: column for own in owned.values() for lower, column in own.items()}
    values = []
    for member, name, old in zip(members, names, known, strict=True):
        seen = inner.child()
        seen.sources = inner.named.get(name[0].name.lower(), []) if name[1:] else []
        expression = _expression(member)
        tree = parse(TokenTemplate(member[0], "snowflake")("SELECT {}", expression), script.scanner)
        if isinstance(tree, Gap) or not tree.expressions:
            script.span(name[0], name[-1])
            script.gap(f"The definition of `{name[-1].name}` cannot be parsed")
            values.append(NOTHING)
        else:
            values.append(evaluate(tree.expressions[0], seen).plus(old.mixed()))
    return values


def _expression(member: Tokens) -> Tokens:
    """What stands between AS and any WITH SYNONYMS or COMMENT."""
    start = (position(member, "as") or len(member)) + 1
    ends = (
        at
        for at in top_level(member, start)
        if word(member[at]) == "with"
        or (word(member[at]) == "comment" and words_at(member, at + 1, 1) == ["="])
    )
    return [token for token in member[start : next(ends, len(member))] if word(token) != "excluding"]
