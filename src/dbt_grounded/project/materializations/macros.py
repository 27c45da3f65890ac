"""Tells the macros that a project wrote from dbt's own, and from unchanged copies of those."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Protocol

_HEADER_OR_COMMENT = re.compile(r"{%-?\s*materialization\s.*?%}|{#.*?#}", re.DOTALL)
_PREFIX = "materialization_"


class Macro(Protocol):
    name: str
    package_name: str
    macro_sql: str


class MacroAuthors:
    """`builtin` are the packages of dbt and its adapters. `adapters` are in dispatch order."""

    def __init__(self, macros: Iterable[Macro], builtin: Collection[str], adapters: Sequence[str]) -> None:
        self._builtin = builtin
        self._suffixes = (*adapters, "default")
        self._dbts: list[Macro] = []
        self._custom: dict[str, list[Macro]] = {}
        for macro in macros:
            if macro.package_name in builtin:
                self._dbts.append(macro)
            elif macro.name.startswith(_PREFIX):
                self._custom.setdefault(macro.name, []).append(macro)

    def is_dbts(self, macro: Macro) -> bool:
        return macro.package_name in self._builtin or self._original(macro) is not None

    def materialization(self, name: str) -> tuple[str, str]:
        """The name that it behaves as, and its source if the project or a package wrote it."""
        for suffix in self._suffixes:
            for macro in self._custom.get(f"{_PREFIX}{name}_{suffix}", ()):
                if not (original := self._original(macro)):
                    return name, macro.macro_sql
                name = original.name.removeprefix(_PREFIX).rpartition("_")[0]
        return name, ""

    def _original(self, macro: Macro) -> Macro | None:
        """A copy of a materialization may be renamed. A copy of any other macro may not."""
        is_materialization = macro.name.startswith(_PREFIX)
        candidates = self._by_name.get(_PREFIX if is_materialization else macro.name, ())
        return next((each for each in candidates if _code(each.macro_sql) == _code(macro.macro_sql)), None)

    @cached_property
    def _by_name(self) -> dict[str, list[Macro]]:
        by_name: dict[str, list[Macro]] = {}
        for macro in self._dbts:
            by_name.setdefault(_PREFIX if macro.name.startswith(_PREFIX) else macro.name, []).append(macro)
        return by_name


@lru_cache(maxsize=256)
def _code(source: str) -> tuple[str, ...]:
    """Without what an editor may change. Line breaks stay, because they end SQL comments."""
    return tuple(filter(None, map(str.strip, _HEADER_OR_COMMENT.sub("", source).splitlines())))
