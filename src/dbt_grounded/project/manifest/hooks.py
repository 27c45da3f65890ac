"""The SQL that a manifest holds only as Jinja: hooks, and an incremental model's other branch."""

import os
import re
import zlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.common.cache_file import CacheFile, digest
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.manifest.artifact import Hook, Manifest, ManifestNode
from dbt_grounded.project.model import Compiled
from dbt_grounded.project.nodes import own_query

if TYPE_CHECKING:
    from dbt_grounded.project.manifest.templating import Renderer

_ONLY_FILTERS = re.compile(
    r"{%-?\s*if\s+is_incremental\(\)[^%]*%}(\s|--[^\n]*\n)*(where|and|or)\b"
    r"((?!\bunion\b|{%-?\s*el).)*?{%-?\s*endif",
    re.IGNORECASE | re.DOTALL,
)


class _Rendered(Struct):
    key: bytes
    environment: list[str]
    """The variables that were read. Their values are in the key."""
    hooks: dict[str, Compiled]


class ManifestHooks:
    def __init__(
        self, manifest: Manifest, config: Mapping[str, Any], target: tuple[str, str], cache_file: Path | None
    ) -> None:
        self._manifest, self._config, self._target = manifest, config, target
        self._cache = CacheFile(cache_file, _Rendered, self._conditions)

    def of(self, node: ManifestNode) -> Compiled:
        """Its hooks, its header and its other branch."""
        return self._from_jinja[node.unique_id] if _has_jinja(node) else self._render(node)

    @cached_property
    def _from_jinja(self) -> dict[str, Compiled]:
        """All at once and cached, so that a later run need not even import Jinja."""
        nodes = [node for node in self._manifest.nodes.values() if _has_jinja(node)]
        known = self._cache.get("hooks")
        if not known or known.key != self._key(nodes, known.environment):
            hooks = {node.unique_id: self._render(node) for node in nodes}
            environment = sorted(self._renderer.environment)
            known = _Rendered(self._key(nodes, environment), environment, hooks)
            self._cache.put("hooks", known)
            self._cache.save()
        return known.hooks

    def _render(self, node: ManifestNode) -> Compiled:
        unread = []

        def render(hooks: list[str]) -> tuple[str, ...]:
            rendered: list[str] = []
            for sql in hooks:
                try:
                    rendered += self._renderer.render_for_any_target(sql, node) if "{" in sql else [sql]
                except GroundedError as error:
                    unread.append(f"the hook `{' '.join(sql.split())[:60]}` {error}")
            return tuple(sql for sql in rendered if sql.strip())

        before, after = map(render, _hooks(node))
        if node.config.sql_header:
            before += (node.config.sql_header,)
        if node.resource_type == "operation" and node.compiled_code is not None:
            after += (node.compiled_code,)
        hooks = Compiled((), before, after, unread=tuple(unread))
        try:
            return replace(hooks, queries=self._other_branch(node) if _has_branches(node) else ())
        except GroundedError as error:
            matters = "is_incremental" in _ONLY_FILTERS.sub("", node.raw_code or "")
            return replace(
                hooks, unread_branch=f"the branch that dbt did not compile {error}" if matters else ""
            )

    def _other_branch(self, node: ManifestNode) -> tuple[str, ...]:
        """Our rendering counts only if it also gives the branch that dbt compiled."""
        branches = self._renderer.render(node.raw_code or "", node).texts
        compiled = own_query(node).split()
        others = tuple(sql for sql in branches if sql.split() != compiled)
        if len(others) == len(branches):
            raise GroundedError("needs dbt to render it")
        return others

    def _key(self, nodes: list[ManifestNode], environment: list[str]) -> bytes:
        known = self._manifest.nodes | self._manifest.sources
        parents = (known.get(id_) for node in nodes if node.depends_on for id_ in node.depends_on.nodes)
        relations = [parent and parent.relation_name for parent in parents]
        return digest((nodes, relations, [os.environ.get(name) for name in environment]))

    def _conditions(self) -> object:
        code = [Path(__file__).with_name(name).read_bytes() for name in ("hooks.py", "templating.py")]
        macros = memoryview(self._manifest.macros)
        return code, len(macros), zlib.crc32(macros), repr(self._config.get("vars")), self._target

    @cached_property
    def _renderer(self) -> "Renderer":
        from dbt_grounded.project.manifest.templating import Renderer

        return Renderer(self._manifest, self._config, *self._target)


def is_our_hook(code: str) -> bool:
    """The dbt package's run hooks render to nothing, and need dbt to do it."""
    return "".join(code.split()) in ("{{grounded.enforce_lock()}}", "{{grounded.record_audit(results)}}")


def _hooks(node: ManifestNode) -> tuple[list[str], list[str]]:
    if node.resource_type == "operation":
        code = node.raw_code or ""
        return [], [code] if node.compiled_code is None and not is_our_hook(code) else []
    return _texts(node.config.pre_hook), _texts(node.config.post_hook)


def _texts(hooks: list[Hook | str] | None) -> list[str]:
    return [hook if isinstance(hook, str) else hook.sql for hook in hooks or ()]


def _has_branches(node: ManifestNode) -> bool:
    return (
        node.config.materialized == "incremental" and node.language != "python" and bool(node.compiled_code)
    )


def _has_jinja(node: ManifestNode) -> bool:
    may_have = node.config.pre_hook or node.config.post_hook or node.resource_type == "operation"
    in_hooks = may_have and any("{" in sql for hooks in _hooks(node) for sql in hooks)
    return bool(in_hooks) or _has_branches(node)
