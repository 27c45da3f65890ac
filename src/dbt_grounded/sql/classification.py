"""Sorts statements by their keywords, without parsing them.

A build sends many statements, and a run whose analyses are all cached does not import sqlglot. Each test
errs on the side that leads to a full analysis.
"""

import re

_MOVES_DATA = re.compile(
    r"\b(select|from|table|create|insert|merge|update|alter|rename|copy|unload|export|put|call|exec|execute"
    r"|do|use|set|declare|pivot|unpivot|summarize|pragma|attach|grant)\b",
    re.IGNORECASE,
)
_SECOND_STATEMENT = re.compile(r";\s*\S")
_QUERY = re.compile(r"(\s|\(|--[^\n]*\n|/\*([^*/]|\*(?!/)|/(?!\*))*\*/)*(select|with)\b", re.IGNORECASE)
_DESCRIBES = re.compile(r"\s*(show|desc|describe)\b", re.IGNORECASE)
_WRITES = re.compile(r"\b(into|insert|update|delete|merge)\b", re.IGNORECASE)
_DEFINES = re.compile(r"\b(create|use|declare|search_path|set\s+schema)\b|\binto\s+(temp|#)", re.IGNORECASE)
_SHADOWS = re.compile(r"\b(temp|temporary|volatile|use|search_path|set\s+schema)\b|\s#\w", re.IGNORECASE)


def may_move_data(sql: str) -> bool:
    """False for statements such as COMMIT and VACUUM, which are not worth parsing."""
    return bool(_MOVES_DATA.search(sql)) or may_be_script(sql)


def may_be_script(sql: str) -> bool:
    """Whether the text may hold more than one statement."""
    return bool(_SECOND_STATEMENT.search(sql))


def is_plain_query(sql: str) -> bool:
    """Whether it is certainly one SELECT that writes to no table."""
    return bool(_QUERY.match(sql)) and not _WRITES.search(sql) and not may_be_script(sql)


def may_write(sql: str) -> bool:
    """False for queries, and for statements that only describe something."""
    describes = _DESCRIBES.match(sql) and not may_be_script(sql)
    return may_move_data(sql) and not describes and not is_plain_query(sql)


def may_define_names(sql: str) -> bool:
    """Whether a later statement may depend on it: it creates something, or sets the current schema."""
    return bool(_DEFINES.search(sql))


def may_shadow_names(sql: str) -> bool:
    """Whether it may change what an unqualified table name means, as a temporary table or USE does."""
    return bool(_SHADOWS.search(sql))
