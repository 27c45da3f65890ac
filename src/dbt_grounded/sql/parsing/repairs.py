"""Rearranges valid SQL that sqlglot cannot parse into a form that moves the same data."""

from collections.abc import Callable

from sqlglot.tokenizer_core import Token, TokenType

from dbt_grounded.sql.dialects import words
from dbt_grounded.sql.parsing.pipes import unpiped
from dbt_grounded.sql.parsing.rewrites import rewritten
from dbt_grounded.sql.parsing.tokens import (
    Tokens,
    TokenTemplate,
    closing,
    is_comma,
    name_end,
    new_tokens,
    position,
    split,
    tokenize_string,
    top_level,
    word,
    words_at,
)

MAX_REPAIRS = 1_000

_CONSTRAINTS = {"primary key", "foreign key", *words("constraint unique check index primary foreign like")}

_AFTER_FROM = ("group by", "order by", *words("where having qualify window limit union except intersect"))


def repaired(tokens: Tokens, sql: str, grammar: str) -> Tokens:
    """Repairs a statement that did not parse. Returns the same list if there is nothing to repair."""
    if word(tokens[0]) == "unload":
        tokens = _unload(tokens, sql, grammar)
    tokens = rewritten(tokens, grammar)
    at = done = 0
    while at < len(tokens) and done < MAX_REPAIRS:
        repair = _REPAIRS.get(word(tokens[at]))
        if repair and (other := repair(tokens, at, TokenTemplate(tokens[at], grammar))):
            tokens, done = other, done + 1
        at += 1
    return tokens


def _unload(tokens: Tokens, sql: str, grammar: str) -> Tokens:
    """`UNLOAD (query) TO place`. Redshift gives the query as a string."""
    if len(tokens) < 6:
        return tokens
    end = closing(tokens, 1)
    query = tokens[2:end]
    if len(query) == 1:
        query = tokenize_string(query[0], sql, grammar)
    query = [token for token in query if token.token_type != TokenType.SEMICOLON]
    return new_tokens("INSERT OVERWRITE DIRECTORY", tokens[0], grammar) + tokens[end + 2 : end + 3] + query


def _starts_query(tokens: Tokens, at: int) -> bool:
    return not at or word(tokens[at - 1]) in ("(", ")", "union", "intersect", "except", "all", "name", "as")


def _end(tokens: Tokens, start: int, *ends: str) -> int:
    """The position of the first of these words, or else of the enclosing closing bracket."""
    return position(tokens, *ends, start=start) or closing(tokens, start - 1)


def _into_file(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """MySQL's `INTO OUTFILE 'place'` and `INTO @a`, before or after the FROM."""
    end = _end(tokens, at, "from")
    if words_at(tokens, at + 1, 1) in (["outfile"], ["dumpfile"]):
        return fill("INSERT OVERWRITE DIRECTORY {}{}", tokens[at + 2 : at + 3], tokens[:at] + tokens[end:])
    if words_at(tokens, at + 1, 1) == ["@"] and fill.grammar == "mysql":
        names = split(tokens[at + 1 : end], is_comma)
        return fill(
            "SET {}", fill.listed([fill("{} = ({})", name, tokens[:at] + tokens[end:]) for name in names])
        )
    return None


def _explain(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """EXPLAIN ANALYZE runs its statement."""
    start = None if at else position(tokens, "with", "insert", "update", "merge", "delete", "create")
    runs = any(word(token) in ("analyze", "analyse") for token in tokens[: start or 0])
    return tokens[start:] if runs else None


def _table_query(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """`TABLE t`, as a whole query or as an argument."""
    if at and word(tokens[at - 1]) in ("(", ",", "=>") and words_at(tokens, at + 1, 1) != ["("]:
        end = _end(tokens, at, ",")
        return tokens[:at] + fill("(SELECT * FROM {})", tokens[at + 1 : end]) + tokens[end:]
    return None if at else fill("SELECT * FROM {}", tokens[1:])


def _sorted_pivot(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """DuckDB's `PIVOT t ... ORDER BY`."""
    end = position(tokens, "order by", "limit", start=at)
    if end and _starts_query(tokens, at) and position(tokens[:end], "on", "using", start=at):
        first, second = words_at(tokens, at + 1, 2)
        if first != "(" or second in ("select", "from"):
            return tokens[:at] + fill("SELECT * FROM ({})", tokens[at:end]) + tokens[end:]
    return None


def _from_first(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """`FROM ... SELECT ...` and `FROM ... INSERT ... SELECT ...`, which sqlglot only sometimes takes."""
    select = _end(tokens, at, "select", "union", "except", "intersect")
    if not _starts_query(tokens, at) or words_at(tokens, select, 1) != ["select"]:
        return None
    end = _end(tokens, select, *_AFTER_FROM)
    insert = position(tokens[:select], "insert", start=at) or select
    return tokens[:at] + tokens[insert:end] + tokens[at:insert] + tokens[end:]


def _named_arguments(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """ClickHouse's `f(a AS b)` and DuckDB's `PIVOT ... IN ('a' AS b)`, which parse once in brackets."""
    before = words_at(tokens, at - 1, 1)[0]
    is_call = (
        fill.grammar == "clickhouse" and tokens[at - 1].token_type == TokenType.VAR and "cast" not in before
    )
    if not (is_call or (before == "in" and fill.grammar == "duckdb")) or words_at(tokens, at + 1, 1)[0] in (
        "select",
        "with",
        "from",
    ):
        return None
    end = closing(tokens, at)
    args = split(tokens[at + 1 : end], is_comma)
    if before == "columns" and len(args) > 1:
        return tokens[: at + 1] + fill("({})", tokens[at + 1 : end]) + tokens[end:]
    if not any(len(arg) > 2 and word(arg[-2]) == "as" for arg in args):
        return None
    return tokens[: at + 1] + fill.listed([fill("({})", arg) for arg in args]) + tokens[end:]


def _with_expression(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """BigQuery's `WITH(a AS 1, b AS a + 1, a + b)`."""
    if fill.grammar != "bigquery" or words_at(tokens, at + 1, 1) != ["("]:
        return None
    end = closing(tokens, at + 1)
    *variables, result = split(tokens[at + 2 : end], is_comma)
    steps = [token for v in variables for token in fill("|> EXTEND {} AS {}", v[2:], v[:1])]
    query = unpiped(fill("SELECT 1 {} |> SELECT {}", steps, result), fill.grammar)
    return tokens[:at] + fill("({})", query) + tokens[end + 1 :]


def _model_argument(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """BigQuery's `ML.EVALUATE(MODEL m)`."""
    if fill.grammar == "bigquery" and words_at(tokens, at - 4, 4)[::3] == ["ml", "("]:
        name = Token(
            TokenType.VAR, f"ml_{tokens[at - 2].text}", start=tokens[at - 2].start, end=tokens[at - 2].end
        )
        return [*tokens[: at - 2], name, *fill("(NULL"), *tokens[_end(tokens, at, ",") :]]
    return None


def _subset(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """Trino's `SUBSET u = (a, b)`, which makes one more symbol for a pattern."""
    define = position(tokens, "define", start=at)
    if not define or words_at(tokens, at + 2, 1) != ["="]:
        return None
    symbols = [fill("{} AS TRUE,", subset[:1]) for subset in split(tokens[at + 1 : define], is_comma)]
    return [
        *tokens[:at],
        tokens[define],
        *(token for symbol in symbols for token in symbol),
        *tokens[define + 1 :],
    ]


def _joined_match(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """`JOIN t MATCH_RECOGNIZE (...) AS m ON ...`, which sqlglot only takes after the last join."""
    depth = 0
    for start in range(at - 1, -1, -1):
        text = word(tokens[start])
        depth += (text == ")") - (text == "(")
        if depth < 0 or (not depth and text in ("from", "on", "using", ",")):
            return None
        if not depth and text == "join":
            end = closing(tokens, at + 1) + 1
            return tokens[: start + 1] + fill("(SELECT * FROM {})", tokens[start + 1 : end]) + tokens[end:]
    return None


def _mutation(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """ClickHouse's `ALTER TABLE t UPDATE a = b`."""
    if fill.grammar == "clickhouse" and words_at(tokens, 0, 2) == ["alter", "table"]:
        return fill("UPDATE {} SET {}", tokens[2 : position(tokens[:at], "on") or at], tokens[at + 1 :])
    return None


def _chained_queries(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """Snowflake's `query ->> SELECT ... FROM $1`."""
    rest = tokens[at + 1 :]
    uses = [
        n for n in range(1, len(rest)) if words_at(rest, n - 1, 3) in (["from", "$", "1"], ["join", "$", "1"])
    ]
    if fill.grammar != "snowflake" or len(uses) != 1 or uses[0] > _end(rest, 0, "->>"):
        return None
    return rest[: uses[0]] + fill("({})", tokens[:at]) + rest[uses[0] + 2 :]


def _settings(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    if words_at(tokens, at + 2, 1) != ["="]:
        return None
    return tokens[:at] + tokens[_end(tokens, at, "union", "select", "as") :]


def _json_object(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """sqlglot takes only simple values in `JSON_OBJECT('a', b LIKE c)`."""
    pairs = tokens[at + 2 : closing(tokens, at + 1)] if words_at(tokens, at + 1, 1) == ["("] else []
    if not pairs or position(pairs, ":", "value", "on") is not None:
        return None
    return tokens[:at] + fill("JSON_BUILD_OBJECT") + tokens[at + 1 :]


def _second_limit(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """ClickHouse's `LIMIT 1 BY a LIMIT 10`."""
    second = _end(tokens, at, "limit", "union", "except", "intersect")
    if fill.grammar != "clickhouse" or words_at(tokens, second, 1) != ["limit"]:
        return None
    return (
        tokens[:second] + tokens[_end(tokens, second, "settings", "format", "union", "except", "intersect") :]
    )


def _view_columns(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """Spark's `LATERAL VIEW explode(a) t element`, with no AS."""
    opening = words_at(tokens, at - 1, 1) == ["lateral"] and position(tokens, "(", start=at)
    names = closing(tokens, opening) + 2 if opening else len(tokens)
    if names >= len(tokens) or tokens[names].token_type != TokenType.VAR or word(tokens[names - 1]) == "as":
        return None
    return tokens[:names] + fill("AS") + tokens[names:]


def _create_as(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """`CREATE ... TABLE t (a, b) <options> AS query`. Engines have countless options, and none moves data."""
    kind = None if at else position(tokens[:8], "table", "view", "service")
    if kind is None:
        return None
    start = kind + (4 if words_at(tokens, kind + 1, 1) == ["if"] else 1)
    end = name_end(tokens, start + (words_at(tokens, start, 1) == ["#"]))
    starts_query = ("select", "with", "(", "from", "values", "table")
    bodies = (n for n in top_level(tokens, end) if word(tokens[n]) == "as")
    body = next((n for n in bodies if words_at(tokens, n + 1, 1)[0] in starts_query), None)
    if body is None or (fill.grammar == "clickhouse" and position(tokens[:body], "to") is not None):
        return None
    name = tokens[kind + 1 : end]
    if words_at(tokens, end, 1) == ["("]:
        items = split(tokens[end + 1 : closing(tokens, end)], is_comma)
        if columns := [item[:1] for item in items if item and word(item[0]) not in _CONSTRAINTS]:
            name += fill("({})", fill.listed(columns))
    modifier = "TEMPORARY" if position(tokens[:kind], "temp", "temporary", "volatile") else ""
    return fill(
        f"CREATE {modifier} {'VIEW' if word(tokens[kind]) == 'view' else 'TABLE'} {{}}{{}}",
        name,
        tokens[body:],
    )


def _directory_format(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """Spark's `INSERT OVERWRITE DIRECTORY ['place'] USING csv OPTIONS (...) query`."""
    using = position(tokens[: at + 3], "using", start=at)
    query = using and position(tokens, "select", "with", "from", "table", "values", start=using)
    if not (using and query and words_at(tokens, at - 1, 1)[0] in ("overwrite", "local")):
        return None
    return tokens[: at + 1] + (tokens[at + 1 : using] or fill("'a directory'")) + tokens[query:]


def _output_clause(tokens: Tokens, at: int, fill: TokenTemplate) -> Tokens | None:
    """T-SQL's `OUTPUT a, b [INTO t (x, y)]`, which sqlglot only takes at the end and with a simple table."""
    if fill.grammar != "tsql" or position(tokens, "output") != at:
        return None
    end = _end(tokens, at + 1, "from", "where", "select", "values", "default", "output")
    into = position(tokens[:end], "into", start=at)
    change = tokens[:at] + tokens[end:] + tokens[at : into or end]
    if not into:
        return change if end < len(tokens) else None
    return fill(
        "WITH __output__ AS ({}) INSERT INTO {} SELECT * FROM __output__", change, tokens[into + 1 : end]
    )


_REPAIRS: dict[str, Callable[[Tokens, int, TokenTemplate], Tokens | None]] = {
    "(": _named_arguments,
    "->>": _chained_queries,
    "by": _second_limit,
    "create": _create_as,
    "directory": _directory_format,
    "explain": _explain,
    "from": _from_first,
    "into": _into_file,
    "json_object": _json_object,
    "match_recognize": _joined_match,
    "model": _model_argument,
    "output": _output_clause,
    "pivot": _sorted_pivot,
    "settings": _settings,
    "subset": _subset,
    "table": _table_query,
    "unpivot": _sorted_pivot,
    "update": _mutation,
    "view": _view_columns,
    "with": _with_expression,
}
