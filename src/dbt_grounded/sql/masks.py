"""Finds the columns on which a script sets a masking policy. It does not import sqlglot."""

import re

_NAME = r"""(?:[\w$]+|"[^"]+"|`[^`]+`)"""
_COMMENT = re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'", re.DOTALL)
_ALTER = re.compile(
    rf"\balter\s+(?:\w+\s+)?(?:table|view)\s+(?:if\s+exists\s+)?((?:{_NAME}\.)*{_NAME})([^;]*)", re.IGNORECASE
)
_SET_MASK = re.compile(rf"({_NAME})\s+set\s+mask(?:ing\s+policy)?\s", re.IGNORECASE)


def columns_masked_by(sql: str, table: str) -> set[str]:
    """In lower case. `table` is the whole dotted name, of which the script may give only the end."""
    return {
        column.strip('"`').lower()
        for name, actions in _ALTER.findall(_COMMENT.sub(" ", sql))
        if f".{table}".lower().endswith("." + re.sub('["`]', "", name).lower())
        for column in _SET_MASK.findall(actions)
    }
