"""GRANT, and the other statements that let someone read a table.

They are read from tokens, because sqlglot parses few of the forms that engines accept.
"""

from sqlglot import exp

from dbt_grounded.common.names import Relation
from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.facts import Grant
from dbt_grounded.sql.names.tables import relation_of
from dbt_grounded.sql.parsing.tokens import (
    Tokens,
    identifiers,
    is_comma,
    position,
    split,
    word,
    words_at,
)
from dbt_grounded.sql.state.script import ScriptState

_TABLE_KINDS = words("table view object")
_TABLE_MODIFIERS = words(
    "materialized dynamic external iceberg hybrid event semantic foreign streaming snapshot"
)
_CONTAINERS = words("schema database catalog")
_GRANTEE_KINDS = words("role group user share database application datashare")
_SHARES = words("share datashare publication")
_SHARE_OPTIONS = ("with", "without", "where", "as", "partition", "comment")


def is_grant(tokens: Tokens) -> bool:
    return word(tokens[0]) == "grant" or words_at(tokens, 0, 3) == ["alter", "default", "privileges"]


def grant(tokens: Tokens, script: ScriptState) -> None:
    """Records a GRANT or an ALTER DEFAULT PRIVILEGES. Grants on other things than tables are ignored."""
    start = position(tokens, "grant")
    to = position(tokens, "to", start=start or 0)
    if start is None or to is None:
        return
    if words_at(tokens, start + 1, 2) == ["on", "cluster"]:  # ClickHouse
        start += 3
    on = position(tokens[:to], "on", "for", start=start + 1) or to
    if word(tokens[0]) == "alter":
        objects = _default_objects(tokens[:start], tokens[on + 1 : to], script)
    elif on == to:  # This grants a role, except in T-SQL, where it covers the database.
        objects = [Relation(script.database, "", "")] if script.dialect.grammar == "tsql" else []
    else:
        objects = _objects(tokens[on + 1 : to], script)
    by_columns: dict[tuple[str, ...], list[str]] = {}
    for privilege in split(tokens[start + 1 : on], is_comma):
        name, columns = _with_columns(privilege)
        text = " ".join(token.text.lower() for token in name).removesuffix(" privileges")
        by_columns.setdefault(columns or _with_columns(tokens[on:to])[1], []).append(text)
    end = position(tokens, "with", "granted", "as", "cascade", "copy", "revoke", start=to + 1) or len(tokens)
    grantees = tuple(_grantee(each) for each in split(tokens[to + 1 : end], is_comma) if each)
    script.grants += [
        Grant(tuple(privileges), relation, grantees, columns, tokens[0].start)
        for relation in objects
        for columns, privileges in by_columns.items()
    ]


def is_share(tokens: Tokens) -> bool:
    return word(tokens[0]) in ("create", "alter") and words_at(tokens, 1, 1)[0] in _SHARES


def share(tokens: Tokens, script: ScriptState) -> None:
    """Putting a table in a share or a publication counts as granting it to that name."""
    action = words_at(tokens, 3, 1)[0]
    if action not in ("for", "add", "set"):
        return
    kind, grantees = "", (tokens[2].text,)
    for item in filter(None, split(tokens[4:], is_comma)):
        item = item[: position(item, *_SHARE_OPTIONS, start=1)]
        said = [word(token) for token in item]
        # The kind is given once for a list of names.
        kinds = [each for each in said[:4] if each in ("table", "tables", "view", "schema")]
        kind = kinds[-1] if kinds else kind
        name = item[said.index(kind) + 1 :] if kinds else item
        name, columns = _with_columns([token for token in name if word(token) not in ("only", "*")])
        if kind == "tables":  # FOR ALL TABLES
            objects = [Relation(script.database, "", "")]
        elif kind == "schema":  # Redshift's ADD SCHEMA shares no table.
            is_empty = word(tokens[1]) == "datashare" and said[0] == "schema"
            objects = [] if is_empty else _containers(kind, name, script)
        else:
            objects = [_table(name, script)] if kind and name else []
        script.grants += [Grant(("select",), each, grantees, columns, tokens[0].start) for each in objects]


def is_new_owner(tokens: Tokens) -> bool:
    is_alter = word(tokens[0]) == "alter" and not position(tokens, ",", "add", "rename")
    return is_alter and words_at(tokens, len(tokens) - 3, 2) == ["owner", "to"]


def new_owner(tokens: Tokens, script: ScriptState) -> None:
    """Records an ALTER TABLE ... OWNER TO, unless the owner is the role that dbt runs as."""
    if word(tokens[-1]) not in ("current_user", "current_role", "session_user"):
        named = [token for token in tokens[1:-3] if word(token) not in ("if", "exists", "only", "set")]
        script.grants += [
            Grant(("ownership",), each, (tokens[-1].text,), (), tokens[0].start)
            for each in _objects(named, script)
        ]


def _with_columns(tokens: Tokens) -> tuple[Tokens, tuple[str, ...]]:
    """Separates `name (a, b)` into the name and the columns."""
    opening = position(tokens, "(")
    if opening is None or word(tokens[opening - 1]) == "identifier":
        return tokens, ()
    return tokens[:opening], tuple(t.text.lower() for t in tokens[opening + 1 : -1] if not is_comma(t))


def _objects(tokens: Tokens, script: ScriptState) -> list[Relation]:
    kinds = [word(token) for token in tokens]
    if {"tables", "views"} & set(kinds[:3]) and "in" in kinds:  # ALL TABLES IN SCHEMA, FUTURE VIEWS IN ...
        at = kinds.index("in") + 1
        end = position(tokens, "database", start=at + 2) or len(tokens)  # Redshift's `SCHEMA s DATABASE d`
        return _containers(kinds[at], tokens[at + 1 : end], script)
    at = 0
    while words_at(tokens, at + 1, 1)[0] not in (".", ",", "(") and at + 1 < len(tokens):
        if kinds[at] in _CONTAINERS:
            reaches_tables = script.dialect.has("schema grants reach tables")
            return _containers(kinds[at], tokens[at + 1 :], script) if reaches_tables else []
        if kinds[at] not in {*_TABLE_KINDS, *_TABLE_MODIFIERS, "::"}:
            if kinds[at + 1] == "-":  # BigQuery's `my-project.raw.orders`
                break
            return []  # A warehouse, a function, a sequence and so on.
        at += 1
    return [_table(name, script) for name in split(tokens[at:], is_comma) if name]


def _name(tokens: Tokens) -> list[exp.Expr]:
    tokens = [token for token in _with_columns(tokens)[0] if word(token) != "::"]
    return identifiers(tokens[2:-1] if words_at(tokens, 0, 2) == ["identifier", "("] else tokens)


def _table(tokens: Tokens, script: ScriptState) -> Relation:
    """MySQL and ClickHouse write `schema.*` and `*.*`."""
    return Relation(*("" if part == "*" else part for part in relation_of(_name(tokens), script)))


def _containers(kind: str, tokens: Tokens, script: ScriptState) -> list[Relation]:
    names = [[part.name for part in _name(name)] for name in split(tokens, is_comma) if name]
    if kind == "schema" or (kind == "database" and script.dialect.grammar == "databricks"):
        return [Relation(name[-2] if name[1:] else script.database, name[-1], "") for name in names]
    return [Relation(name[-1], "", "") for name in names]


def _default_objects(before: Tokens, kind: Tokens, script: ScriptState) -> list[Relation]:
    """`ALTER DEFAULT PRIVILEGES [IN SCHEMA a, b] GRANT ... ON TABLES`."""
    if words_at(kind, 0, 1) != ["tables"]:
        return []
    schema = position(before, "schema")
    if schema is None:
        return [Relation(script.database, "", "")]
    return _containers("schema", before[schema + 1 : position(before, "for", start=schema)], script)


def _grantee(tokens: Tokens) -> str:
    while len(tokens) > 1 and word(tokens[0]) in _GRANTEE_KINDS and word(tokens[1]) not in (".", "@"):
        tokens = tokens[1:]
    return "".join(token.text for token in (tokens[2:-1] if word(tokens[0]) == "identifier" else tokens))
