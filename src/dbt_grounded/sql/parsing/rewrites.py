"""Small changes to valid SQL that let sqlglot parse it. None alters where data goes."""

import re
from bisect import bisect_left
from itertools import accumulate

from sqlglot.tokenizer_core import Token, TokenType

from dbt_grounded.sql.parsing.tokens import Tokens, TokenTemplate, word

_NAME = r'(?:\w+|")'
_TYPE = r"\w+(?: \( \w+(?: , \d+)? \))?"
_ON_EVENT = r"(?:null|error|absent|empty(?: array| object)?|default \S+) on (?:empty|error|null)"
_ARGUMENT = r"(?:[^()]|\([^()]{0,200}\)){1,200}?"

Rewrite = tuple[str, str, str | TokenType]
"""Grammars (empty for all), a pattern, and what the pattern's one group becomes.

That is SQL, with `{}` for the old tokens, or another kind of token. A pattern sees lower-case words between
spaces, `"` for a quoted name and `'` for a string.
"""

_MISREAD: list[Rewrite] = [
    ("", r" (union) \( (?:select|with|from|values|table|pivot|unpivot|\() ", "{} DISTINCT"),
    ("duckdb postgres", r" \[ (:) \w", "1 {}"),
    ("postgres", r" (<+(?: <)? %) ", "||"),
]
"""sqlglot would take the UNION after `GROUP BY ALL` for a call, and the column in `a[:n]` for a parameter."""

_SIGNS = [re.compile(sign) for sign in (r"union\s*[(/#-]", r"\[\s*:", "<%")]
"""A quick check: SQL that matches none of these in lower case needs none of the rewrites above."""

_REFUSED: list[Rewrite] = [
    ("", r"^ (replace) ", "INSERT"),
    ("", r" (deep) clone ", ""),
    ("", r" \. (select|from|case|end|group|having|in|is|not|on|to|where) ", TokenType.VAR),
    ("", r" (window) \( ", TokenType.VAR),
    ("", r" (match_recognize) \( ", TokenType.MATCH_RECOGNIZE),
    ("", rf" ({_ON_EVENT}(?: {_ON_EVENT})?) ", ""),
    ("", r" group_by (all) (?:except|intersect|minus) ", "NULL"),
    ("", r" (exists) path ", ""),
    ("", r" (using [<>]) ", ""),
    ("", r" \d+ (_[\d_]+) ", ""),
    ("bigquery", r"^ create (snapshot) table ", ""),
    ("bigquery", r" like (?:all|any|some) (unnest) ", ""),
    ("bigquery", r" (options \( use_longest_match = \w+ \)) ", ""),
    (
        "bigquery",
        r" select (with (?:aggregation_threshold|differential_privacy)(?: options \([^()]*\))?) ",
        "",
    ),
    ("bigquery", rf" (?:,|from|join) ({_NAME}(?: \. {_NAME})+) (?:as )?{_NAME} with offset ", "UNNEST({})"),
    ("bigquery", rf"(?<=\w) \( (?!select |from |with |\( select ){_ARGUMENT} (where) ", "ORDER BY"),
    ("clickhouse", r" (?:all|anti|any|asof|semi) (outer) join ", ""),
    ("databricks", r" (from|values) (?:[,)=<>]|!=|<>|as|in|is|not|and|or|from|then|end) ", TokenType.VAR),
    ("postgres", r" [(,] (variadic) ", ""),
    ("postgres", r" xmlparse \( (content|document) ", ""),
    ("postgres", r" (similar) ' escape ", "FROM"),
    ("postgres", r" similar ' (escape) ", "FOR"),
    ("postgres", r""" (?:[\w"')]+) ([-<>#%&|~]+(?: [<>#%&|~=+]+| -?[<>][-<>]+| \+ >)+) """, "||"),
    ("redshift", r" with (offset) ", "ORDINALITY"),
    ("trino", r" (format json) [,)] ", ""),
    ("tsql", r" (using ') \) ", ""),
    ("tsql", rf" (returning {_TYPE}|with array wrapper) \) ", ""),
    ("tsql", rf" [(,] (index = (?:{_NAME}|\([^()]*\))) ", "NOLOCK"),
    ("tsql", r" @ \w+ ([-+*/%]) = ", ""),
]


def clarified(tokens: Tokens, sql: str, grammar: str) -> Tokens:
    """Applies the rewrites that are needed before parsing."""
    lower = sql.lower()
    return _applied(_MISREAD, tokens, grammar) if any(sign.search(lower) for sign in _SIGNS) else tokens


def rewritten(tokens: Tokens, grammar: str) -> Tokens:
    """Applies the rewrites for SQL that failed to parse. Returns the same list if none matches."""
    return _applied(_REFUSED, tokens, grammar)


def _applied(rewrites: list[Rewrite], tokens: Tokens, grammar: str) -> Tokens:
    words = [
        word(t).replace(" ", "_") or ('"' if t.token_type == TokenType.IDENTIFIER else "'") for t in tokens
    ]
    text, starts = f" {' '.join(words)} ", list(accumulate((len(each) + 1 for each in words), initial=1))
    changes = {
        bisect_left(starts, match.start(1)): (bisect_left(starts, match.end(1)), new)
        for only, pattern, new in rewrites
        if not only or grammar in only.split()
        for match in re.finditer(f"(?={pattern})", text)
    }
    result: Tokens = []
    done = 0
    for start, (end, new) in sorted(changes.items()):
        if start >= done:
            result += tokens[done:start] + _changed(tokens[start:end], new, grammar)
            done = end
    return result + tokens[done:] if changes else tokens


def _changed(old: Tokens, new: str | TokenType, grammar: str) -> Tokens:
    if isinstance(new, TokenType):
        return [Token(new, t.text, t.line, t.col, t.start, t.end) for t in old]
    return TokenTemplate(old[0], grammar)(new, *[old] * new.count("{}"))
