"""Rewrites pipe syntax as a FROM clause with one subquery an operator.

sqlglot's own rewrite lacks several operators, and lets a `|> SELECT` overwrite the select list before it.
"""

from sqlglot.tokenizer_core import Token, TokenType

from dbt_grounded.sql.parsing.tokens import (
    Tokens,
    TokenTemplate,
    closing,
    is_comma,
    position,
    split,
    top_level,
    word,
)

PIPE_INPUT = "__pipe__"
"""The table that stands for the rows so far."""

PIPE_STEP = "|>"
"""Starts the alias of an operator's subquery. Then comes the new table alias, or `*` to keep the old ones."""

_SET_OPERATORS = ("union", "intersect", "except")
_SORTING = ("asc", "desc")


def unpiped(tokens: Tokens, grammar: str) -> Tokens:
    flat: Tokens = []
    at = 0
    while at < len(tokens):
        flat.append(tokens[at])
        if tokens[at].token_type == TokenType.L_PAREN:
            end = closing(tokens, at)
            flat += unpiped(tokens[at + 1 : end], grammar)
            at = end - 1
        at += 1
    head, *steps = split(flat, lambda token: token.token_type == TokenType.PIPE_GT)
    start = position(head, "select", "from", "table")
    if not steps or not head or not all(steps):
        return flat
    if start is None or word(head[start]) == "table":
        start = 0 if head[0].token_type == TokenType.L_PAREN else position(head, "select", "from") or 0
    fill = TokenTemplate(head[start], grammar)
    query = head[start:]
    result = head[:start] + (
        fill("SELECT * {}", query) if word(query[0]) == "from" else fill("SELECT * FROM ({})", query)
    )
    for step in steps:
        if word(step[0]) != "with":
            result += _operator(step, TokenTemplate(step[0], grammar))
        elif word(result[0]) == "with":  # Its CTEs join those of the whole query.
            select = position(result, "select") or 0
            result[select:select] = fill(", {}", step[1:])
        else:
            result = step + result
    return result


def _operator(step: Tokens, fill: TokenTemplate) -> Tokens:
    name, rest = word(step[0]), step[1:]
    if name == "select":
        window = position(step, "window") or len(step)
        return _step(fill, "", "{} FROM @ {}", step[:window], step[window:])
    if name in ("extend", "window"):
        window = position(rest, "window") or len(rest)
        return _step(fill, "*", "SELECT *, {} FROM @ {}", rest[:window], rest[window:])
    if name == "set":
        items = [fill("{} AS {}", item[2:], item[:1]) for item in split(rest, is_comma)]
        return _step(fill, "*", "SELECT * REPLACE ({}) FROM @", fill.listed(items))
    if name == "drop":
        return _step(fill, "*", "SELECT * EXCEPT ({}) FROM @", rest)
    if name == "rename":
        return _step(fill, "*", "SELECT * RENAME ({}) FROM @", rest)
    if name == "as" and rest:
        return _step(fill, rest[0].text, "SELECT * FROM @")
    if name == "aggregate":
        return _step(fill, "", "SELECT {} FROM @", _aggregated(rest, fill))
    if name in ("distinct", "limit", "tablesample", "offset"):
        return []
    if name in ("where", "order by"):
        return _step(fill, "*", "SELECT * FROM @ {}", step)
    if name == "call":
        return _step(
            fill, "", "SELECT * FROM {} (SELECT * FROM @))", rest[: position(rest, "(") or 0] + fill("(")
        )
    if position(step, *_SET_OPERATORS) is not None:
        last = [at for at in top_level(split(step, is_comma)[0]) if word(step[at]) == "("][-1:] or [0]
        queries = fill.listed(split(step[last[0] :], is_comma), step[: last[0]])
        return _step(fill, "", "SELECT * FROM @ {} {}", step[: last[0]], queries)
    if position(step, "join") is not None:
        return step
    return _step(fill, "", "SELECT * FROM @ {}", step)


def _aggregated(tokens: Tokens, fill: TokenTemplate) -> Tokens:
    """The grouping keys and then the aggregates, as a select list."""
    group = position(tokens, "group by", "group")
    aggregates, keys = (tokens, []) if group is None else (tokens[:group], tokens[group + 1 :])
    while keys and word(keys[0]) in ("and", "order by"):
        keys = keys[1:]
    if len(keys) > 2 and word(keys[0]) in ("rollup", "cube", "grouping sets"):
        keys = [token for token in keys[1:] if word(token) not in ("(", ")")]
    items = split(keys, is_comma) + split(aggregates, is_comma)
    return fill.listed([item[: position(item, *_SORTING) or len(item)] for item in items])


def _step(fill: TokenTemplate, alias: str, template: str, *parts: Tokens) -> Tokens:
    """In the template, `@` is the rows so far."""
    name = Token(TokenType.IDENTIFIER, PIPE_STEP + alias)
    return [*fill(f"CROSS JOIN ({template.replace('@', PIPE_INPUT)}) AS", *parts), name]
