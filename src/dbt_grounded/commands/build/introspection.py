"""Finds the nodes whose SQL depends on what is in the warehouse when they are compiled."""

import re
from collections.abc import Iterable

from dbt_grounded.commands.lock.uses import MacroSource

_JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}", re.DOTALL)
_WORD = re.compile(r"\w+")
_MAY_QUERY = re.compile(
    r"\badapter\b(?!\s*\.\s*(dispatch|quote|quote_as_configured|type)\b)|\bcontext\s*(\[|\.get\b)|\brun_query\b"
)
_NOT_ABOUT_PARENTS = ("is_incremental",)
"""This looks only at the model's own table, which no other node's build changes."""


class Introspection:
    """A macro is matched by name, in any package. A wrong match only costs an extra stage."""

    def __init__(self, macros: Iterable[MacroSource], variables: object) -> None:
        callers: dict[str, set[str]] = {}
        self._names: set[str] = set()
        # dbt renders the Jinja in a variable's value.
        for macro in (*macros, MacroSource("", "var", str(variables))):
            if macro.package == "dbt" and macro.name in _NOT_ABOUT_PARENTS:
                continue
            jinja = _jinja_in(macro.sql)
            if _MAY_QUERY.search(jinja):
                self._names |= macro.spellings
            for word in set(_WORD.findall(jinja)):
                callers.setdefault(word, set()).update(macro.spellings)
        waiting = list(self._names)
        while waiting:
            found = callers.get(waiting.pop(), set()) - self._names
            self._names |= found
            waiting += found

    def occurs_in(self, code: str) -> bool:
        jinja = _jinja_in(code)
        return bool(_MAY_QUERY.search(jinja)) or not self._names.isdisjoint(_WORD.findall(jinja))


def _jinja_in(code: str) -> str:
    return " ".join(_JINJA.findall(code))
