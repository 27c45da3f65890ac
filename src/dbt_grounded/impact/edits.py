"""Which nodes a change edits, judged as dbt's `state:modified` does: by file, config and macros.

Compiled SQL cannot tell, since it also differs by target, by the clock and by incremental branch.
"""

import re
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from dbt_grounded.errors import GroundedError
from dbt_grounded.impact.model import Edit

_NAMING = ("database", "schema", "alias", "target_database", "target_schema")
_CONFIG = re.compile(r"\bconfig\s*\((.*?)\)\s*-?}}", re.DOTALL)
_DESCRIPTIVE = ("docs", "meta", "tags", "persist_docs")


class _Uses(Struct, gc=False):
    macros: list[str] = []


class _Entry(Struct, gc=False):
    """A node, a source or a macro."""

    raw_code: str | None = None
    macro_sql: str | None = None
    checksum: Any = None
    identifier: str | None = None
    unrendered_database: str | None = None
    unrendered_schema: str | None = None
    unrendered_config: dict[str, Any] | None = None
    depends_on: _Uses = msgspec.field(default_factory=_Uses)

    def content(self) -> object:
        # A checksum, like the code, changes with a checkout's line endings. A seed has nothing else.
        code = (self.raw_code or self.macro_sql or "").splitlines() or self.checksum
        config = {key: self._written(key) for key in self.unrendered_config or () if key not in _DESCRIPTIVE}
        return code, config, self.identifier, self.unrendered_database, self.unrendered_schema

    def naming(self) -> object:
        ephemeral = (self.unrendered_config or {}).get("materialized") == "ephemeral"
        return [self._written(key) for key in _NAMING], ephemeral

    def _written(self, key: str) -> object:
        """dbt renders a model's own `config()` even here, so an expression may differ by target."""
        value = (self.unrendered_config or {}).get(key)
        call = value and _CONFIG.search(self.raw_code or "")
        expression = call and re.search(rf"\b{re.escape(key)}\s*=\s*([A-Za-z(][^,\n]*)", call[1])
        return expression[1].rstrip(") \r") if expression else value


class _Manifest(Struct):
    nodes: dict[str, _Entry]
    sources: dict[str, _Entry] = {}
    macros: dict[str, _Entry] = {}


def edits_between(production: Path, changed: Path) -> dict[str, Edit]:
    """For the nodes that both manifests have."""
    before, after = _read(production), _read(changed)
    macros = {id_ for id_, macro in after.macros.items() if _differs(before.macros.get(id_), macro)}
    while callers := {
        id_
        for id_, macro in after.macros.items()
        if id_ not in macros and macros & set(macro.depends_on.macros)
    }:
        macros |= callers
    old = before.nodes | before.sources
    return {
        id_: "modified" if old[id_].naming() == node.naming() else "moved"
        for id_, node in (after.nodes | after.sources).items()
        if id_ in old and (_differs(old[id_], node) or not macros.isdisjoint(node.depends_on.macros))
    }


def _differs(before: _Entry | None, after: _Entry) -> bool:
    return before is None or before.content() != after.content()


def _read(file: Path) -> _Manifest:
    try:
        return msgspec.json.decode(file.read_bytes().removeprefix(b"\xef\xbb\xbf"), type=_Manifest)
    except msgspec.DecodeError as error:
        raise GroundedError(f"{file} is not a dbt manifest: {error}.") from None
