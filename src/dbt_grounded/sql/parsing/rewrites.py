"""Small changes to valid SQL that let sqlglot parse it. None alters where data goes."""

import re
from bisect import bisect_left
from functools import cache
from itertools import accumulate

from sqlglot.tokenizer_core import Token, TokenType

from dbt_grounded.sql.parsing.tokens import Tokens, TokenTemplate, word

_NAME = r'(?:\w+|")'
_TYPE = r"\w+(?: \( \w+(?: , \d+)? \))?"
_ON_EVENT = r"(?:null|error|absent|empty(?: array| object)?|default \S+) on (?:empty|error|null)"
_HINTS = (
    "tablock|tablockx|nolock|rowlock|paglock|holdlock|updlock|xlock|readpast|nowait|serializable|snapshot"
    "|repeatableread|readcommitted|readcommittedlock|readuncommitted|forceseek|forcescan|noexpand|index"
    "|keepidentity|keepdefaults|ignore_constraints|ignore_triggers|spatial_window_max_cells"
)
_ARGUMENT = r"(?:[^()]|\([^()]{0,200}\)){1,200}?"

Rewrite = tuple[str, str, str | TokenType]
"""Grammars (empty for all), a pattern, and what the pattern's one group becomes.

That is SQL, with `{}` for the old tokens, or another kind of token. A pattern sees lower-case words between
spaces, `"` for a quoted name and `'` for a string.
"""

_PATH = rf"{_NAME}(?: \. {_NAME})*"
_BRACKETS = r"\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"

_MISREAD: dict[str, Rewrite] = {
    # The UNION after `GROUP BY ALL` would be taken for a call.
    r"union\s*[(/#-]": (
        "",
        r" (union) \( (?:select|with|from|values|table|pivot|unpivot|\() ",
        "{} DISTINCT",
    ),
    # The column in `a[:n]` would be taken for a parameter.
    r"\[\s*:": ("duckdb postgres", r" \[ (:) \w", "1 {}"),
    r"<%": ("postgres", r" (<+(?: <)? %) ", "||"),
    # Only the first name would be excluded.
    r"exclude\s": ("redshift", rf" exclude ({_PATH}(?: , {_PATH})+) (?:from|into) ", "({})"),
    # A model's name would be taken for a column.
    r"!\s*[\w\"]": ("snowflake", rf" ((?:{_PATH}|model \( [^()]*\)) !) {_NAME} \( ", "__model__."),
    # TOP would be taken for the table.
    r"top\s*\(": ("tsql", rf" (?:insert|update|delete|merge) (top {_BRACKETS}(?: percent)?) ", ""),
    r"json_object": ("tsql", r" : (value) ", "({})"),
}
"""SQL that sqlglot parses wrongly. Each key is a quick test of the lower-case text, which must pass first."""

_REFUSED: list[Rewrite] = [
    ("", r"^ (replace) (?!table )", "INSERT"),
    ("databricks", r"^ (replace) table ", "CREATE OR REPLACE"),
    ("databricks", r"^ (?:insert|merge) (with schema evolution) ", ""),
    ("databricks", r"^ insert .*? (replace using \([^()]*\)) ", ""),
    ("databricks", r"^ insert .*? replace (on) ", "WHERE"),
    ("databricks", r"^ (create flow .*? as) insert ", ""),
    ("", r" (deep) clone ", ""),
    ("", r" \. (select|from|case|end|group|having|in|is|not|on|to|where) ", TokenType.VAR),
    ("", r" (window) \( ", TokenType.VAR),
    ("", r" (match_recognize) \( ", TokenType.MATCH_RECOGNIZE),
    ("", rf" ({_ON_EVENT}(?: {_ON_EVENT})?) ", ""),
    ("", r" group_by (all) (?:except|intersect|minus) ", "NULL"),
    ("", r" (exists) path ", ""),
    ("", r" (using [<>]) ", ""),
    ("", r" \d+ (_[\d_]+) ", ""),
    ("", r" (with (?:cascaded |local )?check option|with (?:no )?data) $", ""),
    ("", r" (where current of \S+) $", ""),
    ("", rf" (?:clone|copy) {_PATH} ((?:for_\w+|for system_time|version|timestamp)[ _]as[ _]of .*) $", ""),
    ("bigquery", r" as (replica of) ", "SELECT * FROM"),
    ("bigquery", r"(?<=\w) \( (?!select |from |with |\( select )" + rf"{_ARGUMENT} (group_by) ", "ORDER BY"),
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
    (
        "databricks",
        rf" (?:from|join|using|into|table|,) (?:stream )?(?:{_PATH}|\( {_PATH} \)) (with {_BRACKETS}) ",
        "",
    ),
    (
        "databricks",
        r" (watermark \S+ delay of interval (?:\d+ \w+|'(?: (?:second|minute|hour|day)s?)?)) ",
        "",
    ),
    ("postgres", r" [(,] (variadic) ", ""),
    ("postgres", r" xmlparse \( (content|document) ", ""),
    ("postgres", r" (similar) ' escape ", "FROM"),
    ("postgres", r" similar ' (escape) ", "FOR"),
    ("postgres", r""" (?:[\w"')]+) ([-<>#%&|~]+(?: [<>#%&|~=+]+| -?[<>][-<>]+| \+ >)+) """, "||"),
    ("redshift", r" with (offset) ", "ORDINALITY"),
    ("redshift", r" (remove duplicates) $", "WHEN NOT MATCHED THEN INSERT ROW"),
    ("snowflake", rf" as (model {_PATH}(?: version {_NAME})?) ", "(SELECT 1)"),
    ("trino", r"^ (with session .*?) (?:select|with) ", ""),
    ("tsql", rf"^ with (xmlnamespaces {_BRACKETS} ,) ", ""),
    ("tsql", rf"^ (with xmlnamespaces {_BRACKETS}) [^,]", ""),
    ("tsql", r" (! [<>]) ", "<>"),
    ("trino", r" (format json) [,)] ", ""),
    ("tsql", r" (using ') \) ", ""),
    ("tsql", rf" (returning {_TYPE}|with array wrapper) \) ", ""),
    ("tsql", rf" [(,] (index = (?:{_NAME}|\([^()]*\))) ", "NOLOCK"),
    ("tsql", rf" {_NAME} ([-+*/%&|^]) = ", ""),
    ("tsql", rf" (option {_BRACKETS}) ", ""),
    ("tsql", rf" (with \( (?:{_HINTS})\b(?:[^()]|{_BRACKETS})*\)) ", ""),
    ("tsql", r" changetable \( (changes|version) ", ""),
    ("tsql", r" (as clone of) ", "CLONE"),
]


def clarified(tokens: Tokens, sql: str, grammar: str) -> Tokens:
    """Applies the rewrites that are needed before parsing."""
    lower = sql.lower()
    needed = [rewrite for sign, rewrite in _misread(grammar) if sign.search(lower)]
    return _applied(needed, tokens, grammar) if needed else tokens


@cache
def _misread(grammar: str) -> list[tuple[re.Pattern[str], Rewrite]]:
    return [
        (re.compile(sign), each) for sign, each in _MISREAD.items() if grammar in (each[0] or grammar).split()
    ]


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
