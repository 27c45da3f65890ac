"""Renders the SQL that a manifest holds only as Jinja: hooks, and an incremental model's other branch."""

import os
import zlib
from collections.abc import Mapping, Sequence
from functools import cache, cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from dbt_grounded.project.artifact import Hook, Manifest, ManifestNode
from dbt_grounded.project.config import package_folder
from dbt_grounded.project.manifest import watermarks
from dbt_grounded.project.manifest.macros import ManifestMacros
from dbt_grounded.project.materializations.model import MaterializedModel
from dbt_grounded.project.model import Node
from dbt_grounded.project.nodes import own_query, relation_of
from dbt_grounded.project.rendering.cache import source_of
from dbt_grounded.project.rendering.engine import RenderError, Templates, WarehouseAccess

if TYPE_CHECKING:
    from dbt_grounded.project.manifest.jinja import ManifestJinja


class ManifestEngine:
    """`target` is the target's database and schema."""

    def __init__(
        self, manifest: Manifest, config: Mapping[str, Any], directory: Path, target: tuple[str, str]
    ) -> None:
        self._manifest, self._config, self._directory, self._target = manifest, config, directory, target
        self._macros = ManifestMacros(manifest)
        self._package_file = cache(self._read_package_file)

    def templates(self, node: Node) -> Templates:
        entry = self._manifest.nodes[node.id]
        if node.kind == "operation":
            is_pending = entry.compiled_code is None and not is_our_hook(node.code)
            return Templates(post_hooks=(node.code,) if is_pending else ())
        has_query = entry.compiled_code is not None and node.kind != "seed" and not node.python
        return Templates(
            query=node.code if has_query else "",
            compiled=own_query(entry) if has_query else None,
            incremental=entry.config.materialized == "incremental",
            header=entry.config.sql_header or "",
            pre_hooks=_texts(entry.config.pre_hook),
            post_hooks=_texts(entry.config.post_hook),
            materialized=materialized_model(entry, self._manifest, self._macros)
            if node.kind == "model"
            else None,
        )

    def context(self, node: Node) -> "_ManifestContext":
        return _ManifestContext(self._jinja, self._manifest.nodes[node.id])

    def project_key(self) -> object:
        macros = memoryview(self._manifest.macros)
        variables = repr([self._config.get(key) for key in ("vars", "dispatch", "flags")])
        return source_of(__file__), len(macros), zlib.crc32(macros), variables, self._target

    def node_key(self, node: Node) -> object:
        manifest = self._manifest
        parents = (manifest.nodes.get(id_) or manifest.sources.get(id_) for id_ in node.parents)
        relations = [parent and parent.relation_name for parent in parents]
        if node.kind == "operation":  # It may loop over `schemas`.
            relations += sorted({f"{each.database}.{each.schema}" for each in manifest.nodes.values()})
        return replace(manifest.nodes[node.id], created_at=0), relations, self._package_file(node.package)

    def value_of(self, name: str) -> str | None:
        return os.environ.get(name)

    def _read_package_file(self, package: str) -> bytes:
        """A package's dbt_project.yml holds the defaults of its variables."""
        file = self._directory / package_folder(self._config, package) / "dbt_project.yml"
        return file.read_bytes() if package and file.is_file() else b""

    @cached_property
    def _jinja(self) -> "ManifestJinja":
        # A run that finds everything in the cache does not import Jinja.
        from dbt_grounded.project.manifest.jinja import ManifestJinja

        return ManifestJinja(self._manifest, self._config, self._directory, *self._target)


class _ManifestContext:
    def __init__(self, jinja: "ManifestJinja", node: ManifestNode) -> None:
        self._jinja, self._node = jinja, node
        self.inputs = jinja.environment

    @property
    def cacheable(self) -> bool:
        return self._node.unique_id not in self._jinja.read_whole_manifest

    def is_incremental(self) -> None:
        return None

    def render(self, template: str, incremental: bool, access: WarehouseAccess) -> Sequence[str]:
        if self._node.resource_type != "operation" and template == self._node.raw_code:
            sql = self._jinja.render(template, self._node, incremental, **watermarks.QUERY_FUNCTIONS).text
            if not watermarks.only_fills_strings(sql):
                raise RenderError("needs dbt to render it (it is made from the rows of a query)")
            compiled = own_query(self._node)
            return [compiled if watermarks.matches(sql, compiled) else sql]
        # A hook is often written for one target, and the manifest does not say which target it is for.
        return self._jinja.render_for_any_target(template, self._node, incremental)


def materialized_model(entry: ManifestNode, manifest: Manifest, macros: ManifestMacros) -> MaterializedModel:
    name, custom_macro = macros.materialization(entry.config.materialized or "view")
    ids = entry.depends_on.nodes if entry.depends_on else ()
    parents = filter(None, (manifest.nodes.get(id_) or manifest.sources.get(id_) for id_ in ids))
    return MaterializedModel(
        adapter=manifest.metadata.adapter_type or "",
        materialization=name,
        custom_macro=custom_macro,
        schema=entry.schema or "",
        parents=tuple(parent.relation_name or str(relation_of(parent)) for parent in parents),
        option=partial(getattr, entry.config),
    )


def is_our_hook(code: str) -> bool:
    """Whether it is a run hook of our dbt package. Those send no SQL, and only dbt can render them."""
    return "".join(code.split()) in ("{{grounded.enforce_lock()}}", "{{grounded.record_audit(results)}}")


def _texts(hooks: list[Hook | str] | None) -> tuple[str, ...]:
    return tuple(hook if isinstance(hook, str) else hook.sql for hook in hooks or ())
