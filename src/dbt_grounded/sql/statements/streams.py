"""Snowflake's CREATE STREAM. A stream stores no rows, and its readers need access to its table."""

from dbt_grounded.sql.names.tables import created_key, table_source
from dbt_grounded.sql.parsing.tokens import Tokens, identifiers, name_end, position, words_at
from dbt_grounded.sql.state.scope import Scope


def is_stream(tokens: Tokens) -> bool:
    leading = [text for text in words_at(tokens, 0, 4) if text not in ("or", "replace", "alter")]
    return leading[:2] == ["create", "stream"] and position(tokens, "on") is not None


def stream(tokens: Tokens, scope: Scope) -> None:
    """Later statements of the script read the table's columns through the stream."""
    start = (position(tokens, "exists") or position(tokens, "stream") or 0) + 1
    kind = position(tokens, "table", "view", start=position(tokens, "on") or 0)
    if kind and (table := identifiers(tokens[kind + 1 : name_end(tokens, kind + 1)])):
        name = created_key(identifiers(tokens[start : name_end(tokens, start)]), scope.script)
        scope.script.created[name] = scope.expand(table_source(table, scope))
