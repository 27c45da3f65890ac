"""The part of dbt's Jinja context that needs neither dbt nor a warehouse.

A template that asks for more is an error, never a guess.
"""

from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property, partial
from itertools import product
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import msgspec
from jinja2.sandbox import SandboxedEnvironment
from msgspec import Struct

from dbt_grounded.common.names import nearest
from dbt_grounded.project.artifact import Manifest, ManifestNode
from dbt_grounded.project.config import DBT_FILTERS, env_var, package_folder, read_project_file
from dbt_grounded.project.manifest.context import (
    BASE_CONTEXT,
    BehaviorFlags,
    DbtUndefined,
    Members,
    NodeConfig,
    Returned,
    Variables,
)
from dbt_grounded.project.manifest.macros import ManifestMacro, ManifestMacros
from dbt_grounded.project.manifest.relation import JinjaRelation, column_type_functions, quoted
from dbt_grounded.project.rendering.engine import RenderError

_GRAPH = ("nodes", "sources", "exposures", "metrics", "groups", "semantic_models", "saved_queries")


class Rendering(Struct):
    text: str = ""
    parents: list[str] = []
    config: dict[str, Any] = {}
    """What it passed to `config()`."""


class UnknownParentError(RenderError):
    """A `ref()` or a `source()` names nothing."""


class _RunSetting:
    """Stands for a value that a manifest lacks, such as `target.name`. It notes what it is compared with."""

    def __init__(self, title: str, *candidates: object) -> None:
        self._title, self.candidates = title, list(candidates)
        self.assumed = candidates[0]

    def __eq__(self, other: object) -> bool:
        if other not in self.candidates:
            self.candidates.append(other)
        return other == self.assumed

    def __bool__(self) -> bool:
        return self.__eq__(True) if isinstance(self.assumed, bool) else True

    def __str__(self) -> str:
        raise LookupError(f"the manifest lacks {self._title}")

    def __getitem__(self, name: object) -> Any:
        raise NotImplementedError(f"the manifest lacks {self._title}")


class _LazyMapping(Mapping[str, Any]):
    """Has the keys of `ready`, and calls `load` for any other."""

    def __init__(self, load: Callable[[], Mapping[str, Any]], **ready: Any) -> None:
        self._load, self._ready = load, ready

    def __getitem__(self, key: str) -> Any:
        return self._ready[key] if key in self._ready else self._load()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._load())

    def __len__(self) -> int:
        return len(self._load())


class ManifestJinja:
    def __init__(
        self, manifest: Manifest, config: Mapping[str, Any], directory: Path, database: str, schema: str
    ) -> None:
        self.environment: set[str] = set()
        """The environment variables that were read."""
        self.read_whole_manifest: set[str] = set()
        """The nodes that read more of it than a cache key covers, such as `graph`."""
        self._manifest, self._config, self._directory = manifest, config, directory
        self._macros = ManifestMacros(manifest)
        self._root = manifest.metadata.project_name or ""
        self._adapter = adapter = manifest.metadata.adapter_type or ""
        self._target = {"database": database, "schema": schema, "type": adapter}
        extensions = ["jinja2.ext.do", "jinja2.ext.loopcontrols"]
        jinja = SandboxedEnvironment(undefined=DbtUndefined, extensions=extensions)
        jinja.filters.update(dict.fromkeys(DBT_FILTERS, lambda value: value))
        self._template, self._names = cache(jinja.from_string), cache(self._names_in)
        self._by_name = cache(self._index)
        builtins = {
            **BASE_CONTEXT,
            "project_name": self._root,
            "dbt_version": manifest.metadata.dbt_version,
            "graph": _LazyMapping(lambda: {key: self._saved().get(key, {}) for key in _GRAPH}),
            "api": Members(
                "api",
                Relation=self._any_relation(),
                Column=Members("api.Column", **column_type_functions(adapter)),
            ),
            "adapter": Members(
                "adapter",
                dispatch=self._dispatch,
                quote=partial(quoted, "" if adapter == "clickhouse" else adapter),  # Unlike its relations.
                type=lambda: adapter,
                behavior=BehaviorFlags(config.get("flags") or {}),
            ),
            "ref": self._ref,
            "source": self._source,
            "env_var": self._env_var,
            "render": self._text,
        }
        self._globals = {**jinja.globals, **builtins, "builtins": Members("builtins", **builtins)}
        self._node: ManifestNode
        self._context: Any
        self._rendering: Rendering

    def render_for_any_target(self, code: str, node: ManifestNode, incremental: bool) -> list[str]:
        """The text for each target, command and `--full-refresh` that the code asks about."""
        name = _RunSetting("the target's name", None)
        command, full_refresh = _RunSetting("the command", "build"), _RunSetting("the flags", False)
        run = {
            "target": Members("target", **self._target, name=name),
            "flags": Members("flags", WHICH=command, FULL_REFRESH=full_refresh),
        }
        texts: dict[tuple[int, ...], str] = {}
        settings = (name, command, full_refresh)
        while untried := [
            c for c in product(*(range(len(s.candidates)) for s in settings)) if c not in texts
        ]:
            for choice in untried:
                for setting, index in zip(settings, choice, strict=True):
                    setting.assumed = setting.candidates[index]
                texts[choice] = self.render(code, node, incremental, **run).text
        return list(dict.fromkeys(texts.values()))

    def render(self, code: str, node: ManifestNode, incremental: bool = False, **run: object) -> Rendering:
        """`run` replaces members of the context."""
        self._node = node
        self._rendering = rendering = Rendering()
        this = JinjaRelation.of(node, self._adapter)
        identity = {key: getattr(node, key) for key in ("name", "unique_id", "resource_type", "package_name")}
        model = _LazyMapping(self._saved_node, alias=this.identifier, schema=this.schema, **identity)
        names = self._names(node.package_name)
        names["dbt"].is_incremental = lambda: incremental
        members = {
            "this": this,
            "database": this.database,
            "schema": this.schema,
            "model": model,
            "config": NodeConfig(lambda: model["config"], rendering.config),
            "target": Members("target", **self._target),
            "flags": Members("flags", WHICH="build", FULL_REFRESH=False),
            "is_incremental": lambda: incremental,
            **run,
        }
        if node.resource_type == "operation":  # dbt gives `on-run-end` the schemas that the run wrote to.
            tables = (each for each in self._manifest.nodes.values() if each.relation_name)
            pairs = sorted({(each.database or "", each.schema or "") for each in tables})
            members |= {"database_schemas": pairs, "schemas": sorted({schema for _, schema in pairs})}
        self._context = ChainMap(members, names)
        try:
            rendering.text = self._text(code)
        except UnknownParentError:
            raise
        except Exception as error:  # A user's Jinja can raise anything.
            raise RenderError(f"needs dbt to render it ({error})") from None
        return rendering

    def _text(self, code: str) -> str:
        return str(self._module(code))

    def _module(self, code: str) -> Any:
        # `shared` avoids copying the context, which holds every macro.
        return self._template(code).make_module(self._context, shared=True)

    def _saved(self) -> dict[str, Any]:
        self.read_whole_manifest.add(self._node.unique_id)
        return self._decoded

    def _saved_node(self) -> Mapping[str, Any]:
        """A draft is not in the saved manifest."""
        saved: Mapping[str, Any] | None = self._saved().get("nodes", {}).get(self._node.unique_id)
        return saved or {"config": {}}

    @cached_property
    def _decoded(self) -> dict[str, Any]:
        return msgspec.json.decode(self._manifest.content, type=dict[str, Any])

    def _any_relation(self) -> JinjaRelation:
        """One with the project's quoting policy."""
        tables = (node for node in self._manifest.nodes.values() if node.relation_name)
        unknown = ManifestNode(unique_id="", resource_type="model", name="t", database="d", schema="s")
        return JinjaRelation.of(next(tables, unknown), self._adapter)

    @cached_property
    def _packages(self) -> dict[str, dict[str, Callable[..., Any]]]:
        """Each package's macros. As in dbt, the package `dbt` includes the adapter's."""
        packages = {
            package: {name: self._callable(macro) for name, macro in macros.items()}
            for package, macros in self._macros.packages.items()
        }
        builtin = [packages.get(package, {}) for package in reversed(self._macros.builtin)]
        return packages | {"dbt": {name: call for macros in builtin for name, call in macros.items()}}

    def _names_in(self, package: str) -> dict[str, Any]:
        """A bare name is the node's own package's macro, or else the root project's, or else dbt's."""
        names: dict[str, Any] = {name: SimpleNamespace(**calls) for name, calls in self._packages.items()}
        for owner in ("dbt", self._root, package):
            names |= self._packages.get(owner, {})
        # A project may override these two with macros that call `builtins`.
        wrappers = {name: names[name] for name in ("ref", "source") if name in names}
        names |= self._globals | wrappers | {"var": Variables(self._variables(package), self._text)}
        return names

    def _variables(self, package: str) -> dict[str, Any]:
        """A package's own, then the root project's. In each, those scoped to the package win."""
        folder = self._directory / package_folder(self._config, package)
        values: dict[str, Any] = {}
        for project in ({} if package == self._root else read_project_file(folder), self._config):
            if isinstance(given := project.get("vars"), dict):
                values |= given | (scoped if isinstance(scoped := given.get(package), dict) else {})
        return values

    def _callable(self, macro: ManifestMacro) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            try:
                return getattr(self._module(macro.macro_sql), macro.name)(*arguments, **options)
            except Returned as returned:
                return returned.args[0]

        return call

    def _dispatch(self, macro_name: str, macro_namespace: str | None = None) -> Callable[..., Any]:
        configured = {
            rule["macro_namespace"]: rule["search_order"] for rule in self._config.get("dispatch", ())
        }
        is_package = macro_namespace in self._packages
        searched = configured.get(macro_namespace) or ([self._root, macro_namespace] if is_package else [])
        for names in [self._packages.get(package, {}) for package in searched] or [self._context]:
            for prefix in (*self._macros.adapters, "default"):
                if macro := names.get(f"{prefix}__{macro_name}"):
                    return macro
        raise LookupError(f"no macro implements `{macro_name}`")

    def _ref(self, *names: str, v: object = None, version: object = None) -> JinjaRelation:
        by_name = self._by_name(False, len(self._manifest.nodes))
        found = [
            node
            for node in by_name.get(names[-1], ())
            if names[:-1] in ((), (node.package_name,))
            and str(node.version) == str(v or version or node.latest_version)
        ]
        found.sort(key=lambda node: node.package_name != self._node.package_name)
        return self._parent("ref", names[-1], found, by_name)

    def _source(self, source_name: str, table_name: str) -> JinjaRelation:
        by_name, name = self._by_name(True, len(self._manifest.sources)), f"{source_name}.{table_name}"
        return self._parent("source", name, by_name.get(name, []), by_name)

    def _index(self, of_sources: bool, size: int) -> dict[str, list[ManifestNode]]:
        """`size` is part of the cache key, so that the index is rebuilt when a draft is added."""
        by_name: dict[str, list[ManifestNode]] = {}
        for id_, node in (self._manifest.sources if of_sources else self._manifest.nodes).items():
            if node.resource_type in ("source", "model", "seed", "snapshot"):
                by_name.setdefault(id_.split(".", 2)[2] if of_sources else node.name, []).append(node)
        return by_name

    def _parent(self, call: str, name: str, found: list[ManifestNode], known: Iterable[str]) -> JinjaRelation:
        if not found:
            close = " or ".join(f"`{each}`" for each in nearest(name, known))
            hint = f"; did you mean {close}?" if close else ""
            raise UnknownParentError(f"has a {call}() to `{name}`, which the project lacks{hint}")
        self._rendering.parents.append(found[0].unique_id)
        return JinjaRelation.of(found[0], self._adapter)

    def _env_var(self, name: str, default: str | None = None) -> str:
        self.environment.add(name)
        return env_var(name, default)
