"""Which macros, packages and variables a node's SQL depends on.

dbt's own `depends_on.macros` holds only the calls that one target made while parsing. Here every macro whose
name occurs in the text counts, for every adapter, so the answer errs on the safe side.
"""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NamedTuple

from dbt_grounded.commands.lock.fingerprint import GraphNode, digest, hooks_of, variable_digest
from dbt_grounded.project.model import LOCK_MACRO, OUR_PACKAGE

_WORD = re.compile(r"\w+")
_VARIABLE = re.compile(r"""\bvar\s*\(\s*\\?["']([\w.-]+)""")
_LOOKS_UP_BY_NAME = re.compile(r"\bcontext\s*(\[|\.get\b)")
_CALLED_BY_DBT = re.compile(
    r"ref|source|config|var|env_var|function|metric|get_incremental_\w+|snapshot_\w+_strategy"
)
_PARENT_ADAPTERS = ("fabric", "postgres", "spark", "sqlserver")


class MacroSource(NamedTuple):
    package: str
    name: str
    sql: str

    @property
    def spellings(self) -> set[str]:
        """The names that it can be called by: `duckdb__mask` is called as `mask`."""
        if materialization := re.fullmatch(r"materialization_(\w+)_[^_]+", self.name):
            return {f"materialization_{materialization[1]}"}
        return {self.name, self.name.partition("__")[2] or self.name}


def macros_in(section: Mapping[str, Any]) -> list[MacroSource]:
    """Read the `macros` of manifest.json, where dbt 2 also lists snapshots."""
    found = (each for id_, each in section.items() if id_.startswith("macro."))
    return [MacroSource(each["package_name"], each["name"], each["macro_sql"]) for each in found]


class Uses:
    """Results are keys of the lock: `macro.x` for a root project's macro, `package.x` and `variable.x`."""

    def __init__(
        self, macros: Iterable[MacroSource], root: str, adapter: str, declared: Mapping[str, Any]
    ) -> None:
        self._root, self._declared = root, declared
        dbts = {"dbt", *(f"dbt_{name}" for name in (adapter, *_PARENT_ADAPTERS))}
        self._packages: dict[str, dict[str, str]] = {root: {}}
        self._by_word: dict[str, list[MacroSource]] = {}
        built_in: set[str] = set()
        for macro in macros:
            if macro.package in dbts:
                built_in |= macro.spellings
            elif macro.name != LOCK_MACRO:
                self._packages.setdefault(macro.package, {})[macro.name] = macro.sql
                for word in macro.spellings:
                    self._by_word.setdefault(word, []).append(macro)
        self._mentions = cache(self._find_mentions)
        self._keys = cache(self._follow)
        overriding = (
            macro
            for word, found in self._by_word.items()
            for macro in found
            if (word in built_in or _CALLED_BY_DBT.fullmatch(word)) and macro.package != OUR_PACKAGE
        )
        self.everywhere = sorted({"dispatch"}.union(*map(self._keys, overriding)))
        """The overrides of dbt's own macros, and what they use. Any node may depend on these."""

    def of(self, node: GraphNode) -> list[str]:
        config = node.get("config") or {}
        texts = [
            node.get("raw_code"),
            hooks_of(node),
            config.get("sql_header"),
            f"materialization_{config.get('materialized')}",
            (node.get("test_metadata") or {}).get("kwargs"),
            node.get("unrendered_database"),
            node.get("unrendered_schema"),
        ]
        mentions = self._find_mentions("\n".join(_texts(texts)), node["package_name"])
        return sorted(set[str]().union(*map(self._keys, mentions)).difference(self.everywhere))

    def lines(self, used: Iterable[str]) -> dict[str, str | None]:
        """Unused macros are listed without a digest, so that Jinja can tell a new one from them."""
        lines: dict[str, str | None] = {f"macro.{name}": None for name in self._packages[self._root]}
        for key in used:
            match key.partition("."):
                case "macro", _, name:
                    lines[key] = digest(self._packages[self._root][name])
                case "package", _, name:
                    lines[key] = digest(self._packages[name])
                case "variable", _, name:
                    lines[key] = variable_digest(name, self._declared)
        return lines

    def _find_mentions(self, text: str, package: str) -> set[MacroSource | str]:
        """The macros, and the names of the variables, that a text in this package may use."""
        words = set(_WORD.findall(text))
        if package == self._root and _LOOKS_UP_BY_NAME.search(text):
            words |= self._by_word.keys() | self._packages.keys()
        macros = (
            macro
            for word in words
            for macro in self._by_word.get(word, ())
            # Another package's macro is called by the package's name, unless dbt looks it up.
            if macro.package in (self._root, package)
            or macro.package in words
            or (macro.name != word and ("dispatch" in words or word.startswith("materialization_")))
        )
        return {*macros, *_VARIABLE.findall(text)} - {OUR_PACKAGE}

    def _follow(self, start: MacroSource | str) -> set[str]:
        found, waiting = {start}, [start]
        while waiting:
            item = waiting.pop()
            if isinstance(item, MacroSource):
                new = self._mentions(item.sql, item.package) - found
            else:  # dbt renders a variable's value.
                scopes = (self._declared, *self._declared.values())
                values = [scope.get(item) for scope in scopes if isinstance(scope, dict)]
                jinja = "\n".join(text for text in _texts(values) if "{" in text)
                new = self._mentions(jinja, self._root) - found
            found |= new
            waiting += new
        return {self._key(item) for item in found} - {f"package.{OUR_PACKAGE}"}

    def _key(self, item: MacroSource | str) -> str:
        if isinstance(item, str):
            return f"variable.{item}"
        return f"macro.{item.name}" if item.package == self._root else f"package.{item.package}"


def _texts(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [
            text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)
        ]
    return [value] if isinstance(value, str) else []
