"""Finds where each select item stands in the text, for code that edits SQL rather than regenerating it."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, takewhile

from msgspec import Struct
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from dbt_grounded.sql.dialects import DIALECTS
from dbt_grounded.sql.parsing.parse import quietly
from dbt_grounded.sql.parsing.tokens import Tokens, grammar_named, is_comma, split, tokenize, top_level, word

_SET_OPERATORS = ("union", "intersect", "except", "minus")
_LATE_CLAUSES = ("group by", "having", "qualify", "window", "order by", "limit")
_KEEP_THE_VALUE = (exp.Paren, exp.Lower, exp.Upper, exp.Trim)


class SelectItem(Struct, frozen=True, kw_only=True):
    """Offsets count characters from the start of the SQL."""

    start: int
    end: int
    comma: int | None
    """The comma after it or, for the last item, before it."""
    filters_end: int
    """Where its SELECT's FROM and WHERE clauses end."""
    shapes_rows: bool
    """Its value may decide which rows there are, as under DISTINCT, UNION or GROUP BY ALL."""
    is_positional: bool
    """Removing it would shift something that counts columns, such as UNION ALL or GROUP BY 2."""
    is_star: bool


class ItemParts(Struct, frozen=True):
    expression: str
    alias: str
    """As written, with any quotes. Empty if there is none."""
    name: str
    """The output column's name, in lower case. Empty if the engine chooses it."""
    column: str
    """The column that it passes on, at most trimmed or changed in case. In lower case."""
    is_bare: bool
    """It is a column and nothing else, not even an alias."""


def item_at(sql: str, dialect: str, offset: int) -> SelectItem | None:
    """The innermost select item that contains this offset."""
    inside = (item for item in select_items(sql, dialect) if item.start <= offset < item.end)
    return max(inside, key=lambda item: item.start, default=None)


@lru_cache(maxsize=64)
def select_items(sql: str, dialect: str) -> list[SelectItem]:
    """`sql` must be SQL that could be analysed."""
    tokens = tokenize(sql, DIALECTS[dialect].grammar)
    # A branch of a set operation may be behind brackets or a CTE, so any set operation counts for all.
    operators = [at for at in range(len(tokens) - 1) if _is_set_operator(tokens, at)]
    deduplicates = any([word(each) for each in tokens[at : at + 2]] != ["union", "all"] for at in operators)
    return [
        item
        for at, token in enumerate(tokens)
        if token.token_type == TokenType.SELECT
        for item in _items(tokens, at + 1, bool(operators), deduplicates)
    ]


def parts_of(sql: str, dialect: str, item: SelectItem) -> ItemParts | None:
    """None if the item is not one expression with an optional alias."""
    text, grammar = sql[item.start : item.end], DIALECTS[dialect].grammar
    try:
        with quietly():
            (query,) = grammar_named(grammar).parse(f"select {text}")
    except Exception:  # sqlglot's parser fails in many ways on text that is not SQL.
        return None
    if not isinstance(query, exp.Select) or len(query.expressions) != 1:
        return None
    if item.is_star or any(value for key, value in query.args.items() if key != "expressions"):
        return None
    node = query.expressions[0]
    inner = node.unalias()
    while isinstance(inner, _KEEP_THE_VALUE):
        inner = inner.this
    column = inner.name.lower() if isinstance(inner, exp.Column) else ""
    if not isinstance(node, exp.Alias):
        is_bare = isinstance(node, exp.Column)
        return ItemParts(text, "", column if is_bare else "", column, is_bare)
    *rest, alias = tokenize(text, grammar)
    if alias.text != node.alias:  # T-SQL's `name = expression`
        return None
    last = rest[-2] if rest[-1].token_type == TokenType.ALIAS else rest[-1]
    return ItemParts(text[: last.end + 1], text[alias.start :], node.alias.lower(), column, False)


def _items(tokens: Tokens, start: int, in_set_operation: bool, deduplicates: bool) -> Iterator[SelectItem]:
    def is_in_select(at: int) -> bool:
        return tokens[at].token_type != TokenType.SEMICOLON and not _is_set_operator(tokens, at)

    level = list(takewhile(is_in_select, top_level(tokens, start)))
    if not level:
        return
    late = next((at for at in level if _keyword(tokens, at) in _LATE_CLAUSES), level[-1] + 1)
    end = next((at for at in level if at < late and _keyword(tokens, at) in ("from", "where", "into")), late)
    by_position = any(
        at >= late
        and (tokens[at].token_type == TokenType.COMMA or _keyword(tokens, at).endswith(" by"))
        and (tokens[following].token_type == TokenType.NUMBER or word(tokens[following]) == "all")
        for at, following in pairwise(level)
    )
    is_distinct = word(tokens[start]) == "distinct"
    start += is_distinct
    commas = [tokens[at].start for at in level if at < end and is_comma(tokens[at])]
    for index, own in enumerate(split(tokens[start:end], is_comma)):
        if own:
            yield SelectItem(
                start=own[0].start,
                end=own[-1].end + 1,
                comma=commas[min(index, len(commas) - 1)] if commas else None,
                filters_end=tokens[late - 1].end + 1,
                shapes_rows=is_distinct or by_position or deduplicates,
                is_positional=by_position or in_set_operation,
                is_star=any(
                    own[at].token_type == TokenType.STAR and (not at or own[at - 1].text == ".")
                    for at in top_level(own)
                ),
            )


def _keyword(tokens: Tokens, at: int) -> str:
    """Empty for the FROM of IS DISTINCT FROM, and for a keyword that is used as a name."""
    before = word(tokens[at - 1])
    return "" if before in (".", "as", "distinct") else " ".join(word(tokens[at]).split())


def _is_set_operator(tokens: Tokens, at: int) -> bool:
    return word(tokens[at]) in _SET_OPERATORS and tokens[at - 1].token_type != TokenType.STAR
