"""Valid SQL that sqlglot cannot parse, put into a form that it can and that moves the same data."""

from collections.abc import Iterator

from sqlglot.tokens import TokenType

from dbt_grounded.sql.tokens import Tokens, closing, made, position, tokenize, word


def repaired(tokens: Tokens, sql: str, grammar: str) -> Iterator[Tokens]:
    """Other forms of a statement that did not parse."""
    for repair in (_unload, _into_file, _replace_into, _explain, _sorted_pivot):
        if other := repair(tokens, sql, grammar):
            yield other


def _unload(tokens: Tokens, sql: str, grammar: str) -> Tokens | None:
    """`UNLOAD (query) TO place`. Redshift gives the query as a string."""
    if word(tokens[0]) != "unload" or len(tokens) < 6:
        return None
    end = closing(tokens, 1)
    query = tokens[2:end]
    if len(query) == 1:
        written = sql[query[0].start : query[0].end + 1]
        quote = written.index("$", 1) + 1 if written.startswith("$") else 1
        # The same length, so that offsets stay true.
        text = written[quote:-quote].replace("''", "' ").replace("\\'", " '")
        query = tokenize(" " * (query[0].start + quote) + text, grammar)
    query = [token for token in query if token.token_type != TokenType.SEMICOLON]
    return made("INSERT OVERWRITE DIRECTORY", tokens[0], grammar) + tokens[end + 2 : end + 3] + query


def _into_file(tokens: Tokens, sql: str, grammar: str) -> Tokens | None:
    """`SELECT ... INTO OUTFILE 'place'`, before or after the FROM."""
    into = position(tokens, "into")
    if into is None or into + 2 >= len(tokens) or word(tokens[into + 1]) not in ("outfile", "dumpfile"):
        return None
    query = tokens[:into] + tokens[position(tokens, "from", start=into) or len(tokens) :]
    return [*made("INSERT OVERWRITE DIRECTORY", tokens[0], grammar), tokens[into + 2], *query]


def _replace_into(tokens: Tokens, sql: str, grammar: str) -> Tokens | None:
    return made("INSERT", tokens[0], grammar) + tokens[1:] if word(tokens[0]) == "replace" else None


def _explain(tokens: Tokens, sql: str, grammar: str) -> Tokens | None:
    """EXPLAIN ANALYZE runs its statement."""
    start = position(tokens, "select", "with", "insert", "update", "merge", "delete", "create")
    return tokens[start:] if word(tokens[0]) == "explain" and start else None


def _sorted_pivot(tokens: Tokens, sql: str, grammar: str) -> Tokens | None:
    """DuckDB's `PIVOT ... ORDER BY`, at the top or in brackets."""
    for at, token in enumerate(tokens):
        starts_query = not at or word(tokens[at - 1]) in ("(", ")")
        if word(token) in ("pivot", "unpivot") and starts_query:
            if end := position(tokens, "order by", "limit", start=at):
                wrapped = made("SELECT * FROM (", token, grammar) + tokens[at:end] + made(")", token, grammar)
                fixed = tokens[:at] + wrapped + tokens[end:]
                return _sorted_pivot(fixed, sql, grammar) or fixed
    return None
