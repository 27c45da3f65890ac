"""The macros in a manifest, decoded only when they are needed."""

import re
from functools import cached_property

import msgspec
from msgspec import Struct

from dbt_grounded.project.artifact import Manifest
from dbt_grounded.project.materializations.macros import MacroAuthors

_MATERIALIZATION = re.compile(rb'"macro\.([^".]+)\.materialization_')
_ONLY_ADAPTERS_DEFINE = ("list_relations_without_caching", "get_columns_in_relation", "create_table_as")


class ManifestMacro(Struct):
    name: str
    package_name: str
    macro_sql: str


class ManifestMacros:
    def __init__(self, manifest: Manifest) -> None:
        self._raw, self._adapter = manifest.macros, manifest.metadata.adapter_type or ""

    @cached_property
    def packages(self) -> dict[str, dict[str, ManifestMacro]]:
        packages: dict[str, dict[str, ManifestMacro]] = {}
        for macro in msgspec.json.decode(self._raw, type=dict[str, ManifestMacro]).values():
            packages.setdefault(macro.package_name, {})[macro.name] = macro
        return packages

    @cached_property
    def adapters(self) -> list[str]:
        """The project's adapter, then those that it extends, as dbt-redshift extends dbt-postgres."""
        extended = (
            package.removeprefix("dbt_")
            for package, macros in self.packages.items()
            if any(f"{package.removeprefix('dbt_')}__{name}" in macros for name in _ONLY_ADAPTERS_DEFINE)
        )
        return list(dict.fromkeys((self._adapter, *extended)))

    @property
    def builtin(self) -> list[str]:
        """The packages of the adapters and of dbt, in the order that dbt searches them."""
        return [*(f"dbt_{adapter}" for adapter in self.adapters), "dbt"]

    def materialization(self, name: str) -> tuple[str, str]:
        """The name that it behaves as, and its source if the project or a package wrote it."""
        return self._authors.materialization(name) if self._authors else (name, "")

    @cached_property
    def _authors(self) -> MacroAuthors | None:
        """None for the usual project, which defines no materialization and need not decode any macro."""
        owners = {owner.decode() for owner in _MATERIALIZATION.findall(memoryview(self._raw))}
        if owners <= {"dbt", f"dbt_{self._adapter}"}:
            return None
        macros = (macro for package in self.packages.values() for macro in package.values())
        return MacroAuthors(macros, self.builtin, self.adapters)
