"""The part of dbt's Jinja context that needs neither dbt nor a warehouse.

A template that asks for more is an error, never a guess.
"""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import msgspec
from jinja2 import StrictUndefined
from jinja2.sandbox import SandboxedEnvironment
from msgspec import Struct

from dbt_grounded.common.names import nearest
from dbt_grounded.project.config import DBT_FILTERS, env_var, project_vars
from dbt_grounded.project.manifest.artifact import Manifest, ManifestNode
from dbt_grounded.project.model import EPHEMERAL_PREFIX
from dbt_grounded.project.nodes import relation_of
from dbt_grounded.project.rendering.engine import RenderError

_REQUIRED = object()


class Rendering(Struct):
    text: str = ""
    parents: list[str] = []
    config: dict[str, Any] = {}
    """What it passed to `config()`."""


class UnknownParentError(RenderError):
    """A `ref()` or a `source()` names nothing."""


class _Macro(Struct):
    name: str
    package_name: str
    macro_sql: str


class _Returned(Exception):
    """dbt's `return()` leaves a macro with a value."""


class _TargetName:
    """Stands for `target.name`, which a manifest lacks. It remembers the names that it is compared with."""

    def __init__(self) -> None:
        self.assumed: object = None
        self.candidates: list[object] = [None]

    def __eq__(self, other: object) -> bool:
        if other not in self.candidates:
            self.candidates.append(other)
        return other == self.assumed

    def __str__(self) -> str:
        raise LookupError("the manifest lacks the target's name")


class _Table:
    def __init__(self, node: ManifestNode) -> None:
        self.database, self.schema, self.identifier = relation = relation_of(node)
        self.name = self.table = self.identifier
        inlined = node.config.materialized == "ephemeral"
        self._text = EPHEMERAL_PREFIX + self.name if inlined else node.relation_name or str(relation)

    def __str__(self) -> str:
        return self._text

    def render(self) -> str:
        return self._text


class ManifestJinja:
    def __init__(self, manifest: Manifest, config: Mapping[str, Any], database: str, schema: str) -> None:
        self.environment: set[str] = set()
        """The environment variables that were read."""
        self._manifest, self._vars = manifest, project_vars(config)
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        jinja = SandboxedEnvironment(undefined=StrictUndefined, extensions=extensions)
        jinja.filters.update(dict.fromkeys(DBT_FILTERS, lambda value: value))
        self._template, self._names = cache(jinja.from_string), cache(self._names_in)
        self._by_name = cache(self._index)
        self._globals: dict[str, Any] = {
            **jinja.globals,
            "target": {"database": database, "schema": schema, "type": manifest.metadata.adapter_type},
            "execute": True,
            "invocation_id": "00000000-0000-0000-0000-000000000000",
            "run_started_at": datetime(2000, 1, 1, tzinfo=UTC),
            "adapter": {"dispatch": self._dispatch},
            "ref": self._ref,
            "source": self._source,
            "config": self._configure,
            "var": self._var,
            "env_var": self._env_var,
            "return": _return,
            "log": lambda *arguments, **options: "",
        }
        self._node: ManifestNode
        self._context: dict[str, Any]
        self._rendering: Rendering

    def render_for_any_target(self, code: str, node: ManifestNode, incremental: bool) -> list[str]:
        """The text for each `target.name` that the code asks about, and for any other."""
        texts: list[str] = []
        self._globals["target"]["name"] = name = _TargetName()
        try:
            for candidate in name.candidates:
                name.assumed = candidate
                texts.append(self.render(code, node, incremental).text)
        finally:
            del self._globals["target"]["name"]
        return list(dict.fromkeys(texts))

    def render(self, code: str, node: ManifestNode, incremental: bool = False) -> Rendering:
        self._node, self._context = node, self._names(node.package_name)
        self._rendering = rendering = Rendering()
        this = _Table(node)
        self._context |= {"this": this, "database": this.database, "schema": this.schema}
        self._context["model"] = {"name": node.name, "alias": this.name, "unique_id": node.unique_id}
        self._context["is_incremental"] = lambda: incremental
        if node.resource_type == "operation":  # dbt gives `on-run-end` the schemas that the run wrote to.
            tables = (each for each in self._manifest.nodes.values() if each.relation_name)
            pairs = sorted({(each.database or "", each.schema or "") for each in tables})
            self._context |= {"database_schemas": pairs, "schemas": sorted({schema for _, schema in pairs})}
        try:
            rendering.text = str(self._module(code))
        except UnknownParentError:
            raise
        except Exception as error:  # A user's Jinja can raise anything.
            raise RenderError(f"needs dbt to render it ({error})") from None
        return rendering

    def _module(self, code: str) -> Any:
        # `shared` avoids copying the context, which holds every macro.
        return self._template(code).make_module(self._context, shared=True)

    @cached_property
    def _macros(self) -> dict[str, dict[str, Callable[..., Any]]]:
        packages: dict[str, dict[str, Callable[..., Any]]] = {}
        for macro in msgspec.json.decode(self._manifest.macros, type=dict[str, _Macro]).values():
            packages.setdefault(macro.package_name, {})[macro.name] = self._callable(macro)
        return packages

    def _names_in(self, package: str) -> dict[str, Any]:
        """A bare name is the node's own package's macro, or else the root project's, or else dbt's."""
        names: dict[str, Any] = {name: SimpleNamespace(**calls) for name, calls in self._macros.items()}
        for owner in ("dbt", self._manifest.metadata.project_name or "", package):
            names |= self._macros.get(owner, {})
        return names | self._globals

    def _callable(self, macro: _Macro) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return getattr(self._module(macro.macro_sql), macro.name)(*arguments, **options)
            except _Returned as returned:
                return returned.args[0]

        return call

    def _dispatch(self, macro_name: str, macro_namespace: str = "dbt") -> Callable[..., Any]:
        adapter = self._manifest.metadata.adapter_type
        for package in (self._manifest.metadata.project_name, macro_namespace, f"dbt_{adapter}", "dbt"):
            for prefix in (adapter, "default"):
                if macro := self._macros.get(package or "", {}).get(f"{prefix}__{macro_name}"):
                    return macro
        raise LookupError(f"no macro implements `{macro_name}`")

    def _ref(self, *names: str, v: object = None, version: object = None) -> _Table:
        by_name = self._by_name(False, len(self._manifest.nodes))
        found = [
            node
            for node in by_name.get(names[-1], ())
            if names[:-1] in ((), (node.package_name,))
            and str(node.version) == str(v or version or node.latest_version)
        ]
        found.sort(key=lambda node: node.package_name != self._node.package_name)
        return self._parent("ref", names[-1], found, by_name)

    def _source(self, source_name: str, table_name: str) -> _Table:
        by_name, name = self._by_name(True, len(self._manifest.sources)), f"{source_name}.{table_name}"
        return self._parent("source", name, by_name.get(name, []), by_name)

    def _index(self, of_sources: bool, size: int) -> dict[str, list[ManifestNode]]:
        """`size` is part of the cache key, so that the index is rebuilt when a draft is added."""
        by_name: dict[str, list[ManifestNode]] = {}
        for id_, node in (self._manifest.sources if of_sources else self._manifest.nodes).items():
            if node.resource_type in ("source", "model", "seed", "snapshot"):
                by_name.setdefault(id_.split(".", 2)[2] if of_sources else node.name, []).append(node)
        return by_name

    def _parent(self, call: str, name: str, found: list[ManifestNode], known: Iterable[str]) -> _Table:
        if not found:
            close = " or ".join(f"`{each}`" for each in nearest(name, known))
            hint = f"; did you mean {close}?" if close else ""
            raise UnknownParentError(f"has a {call}() to `{name}`, which the project lacks{hint}")
        self._rendering.parents.append(found[0].unique_id)
        return _Table(found[0])

    def _configure(self, *mappings: dict[str, Any], **options: Any) -> str:
        self._rendering.config.update(*mappings, **options)
        return ""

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
