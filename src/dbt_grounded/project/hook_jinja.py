"""Renders a hook, for `verify`, which has no dbt to do it.

This is the part of dbt's context that needs no warehouse. A hook that asks for more is reported as unread.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from functools import cache
from types import SimpleNamespace
from typing import Any

import msgspec
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.artifact import Manifest, ManifestNode
from dbt_grounded.project.config import env_var, project_vars
from dbt_grounded.project.nodes import relation_of

_REQUIRED = object()


class _Macro(msgspec.Struct):
    name: str
    package_name: str
    macro_sql: str


class _Returned(Exception):
    """dbt's `return()` leaves a macro with a value."""


class _Table:
    def __init__(self, node: ManifestNode) -> None:
        self.database, self.schema, self.identifier = relation_of(node)
        self.name = self.table = self.identifier
        self._text = node.relation_name or str(relation_of(node))

    def __str__(self) -> str:
        return self._text

    def render(self) -> str:
        return self._text


class HookRenderer:
    def __init__(self, manifest: Manifest, config: Mapping[str, Any], database: str, schema: str) -> None:
        self._manifest = manifest
        self._vars = project_vars(config)
        self.environment: set[str] = set()
        """The environment variables that hooks have read."""
        jinja = SandboxedEnvironment(
            undefined=StrictUndefined, extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        )
        self._template = cache(jinja.from_string)
        self._packages: dict[str, dict[str, _Macro]] = {}
        for macro in msgspec.json.decode(manifest.macros, type=dict[str, _Macro]).values():
            self._packages.setdefault(macro.package_name, {})[macro.name] = macro
        self._node: ManifestNode
        self._context: dict[str, Any] = {}
        self._globals: dict[str, Any] = {
            **jinja.globals,
            "target": {"database": database, "schema": schema, "type": manifest.metadata.adapter_type},
            "execute": True,
            "invocation_id": "00000000-0000-0000-0000-000000000000",
            "run_started_at": datetime(2000, 1, 1, tzinfo=UTC),
            "adapter": {"dispatch": self._dispatch},
            "ref": lambda *names, **version: self._parent(names[-1]),
            "source": lambda source, table: self._parent(table, source),
            "var": self._var,
            "env_var": self._env_var,
            "return": _return,
            "log": lambda *arguments, **options: "",
        }
        self._calls = {
            package: {name: self._callable(macro) for name, macro in macros.items()}
            for package, macros in self._packages.items()
        }
        self._names = cache(self._names_in)

    def render(self, sql: str, node: ManifestNode) -> str:
        """Both sides of `is_incremental()`, since either may run."""
        self._node = node
        this = _Table(node)
        self._context = self._names(node.package_name)
        self._context |= {"this": this, "database": this.database, "schema": this.schema}
        self._context["model"] = {"name": node.name, "alias": this.name, "unique_id": node.unique_id}
        renderings = []
        for incremental in (False, True)[: 2 if node.config.materialized == "incremental" else 1]:
            self._context["is_incremental"] = lambda answer=incremental: answer
            try:
                renderings.append(str(self._template(sql).make_module(self._context, shared=True)))
            except Exception as error:  # A user's Jinja can raise anything.
                raise GroundedError(
                    f"the hook `{' '.join(sql.split())[:60]}` needs dbt to render it ({error})"
                ) from None
        return "\n;\n".join(dict.fromkeys(renderings))

    def _names_in(self, package: str) -> dict[str, Any]:
        """A bare name is the node's own package's macro, or else the root project's, or else dbt's."""
        names: dict[str, Any] = {name: SimpleNamespace(**calls) for name, calls in self._calls.items()}
        for owner in ("dbt", self._manifest.metadata.project_name or "", package):
            names |= self._calls.get(owner, {})
        return names | self._globals

    def _callable(self, macro: _Macro) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            # `shared` spares a copy of every macro's name, and needs Jinja's own among them.
            module = self._template(macro.macro_sql).make_module(self._context, shared=True)
            try:
                return getattr(module, macro.name)(*arguments, **options)
            except _Returned as returned:
                return returned.args[0]

        return call

    def _dispatch(self, macro_name: str, macro_namespace: str = "dbt") -> Callable[..., Any]:
        adapter = self._manifest.metadata.adapter_type
        for package in (self._manifest.metadata.project_name, macro_namespace, f"dbt_{adapter}", "dbt"):
            for prefix in (adapter, "default"):
                if macro := self._packages.get(package or "", {}).get(f"{prefix}__{macro_name}"):
                    return self._callable(macro)
        raise LookupError(f"no macro implements `{macro_name}`")

    def _parent(self, name: str, source: str | None = None) -> _Table:
        entries = self._manifest.nodes if source is None else self._manifest.sources
        for id_ in self._node.depends_on.nodes if self._node.depends_on else ():
            if id_ in entries and entries[id_].name == name and (source is None or f".{source}." in id_):
                return _Table(entries[id_])
        raise LookupError(f"`{name}` is not among its parents")

    def _env_var(self, name: str, default: str | None = None) -> str:
        self.environment.add(name)
        return env_var(name, default)

    def _var(self, name: str, default: object = _REQUIRED) -> object:
        scoped = self._vars.get(self._node.package_name)
        value = (self._vars | scoped if isinstance(scoped, dict) else self._vars).get(name, default)
        if value is _REQUIRED:
            raise LookupError(f"the variable `{name}` is not in dbt_project.yml")
        return value


def _return(value: object) -> None:
    raise _Returned(value)
