"""Renders a node's query, both branches of an incremental model, and its hooks."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.project.materializations.known import as_materialized
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.rendering.cache import RenderCache
from dbt_grounded.project.rendering.engine import Engine, NodeContext, RenderError, Templates, WarehouseAccess

_FILTER_ONLY_BRANCH = re.compile(
    r"{%-?\s*if\s+is_incremental\(\)[^%]*%}(\s|--[^\n]*\n)*(where|and|or)\b"
    r"((?!\bunion\b|{%-?\s*el).)*?{%-?\s*endif",
    re.IGNORECASE | re.DOTALL,
)


class Renderer:
    """With `building`, a hook or a branch that cannot be rendered now is left to be checked when it runs."""

    def __init__(self, engine: Engine, cache_file: Path | None, *, building: bool = False) -> None:
        self._engine, self._building = engine, building
        self._cache = RenderCache(cache_file, engine)

    def render(self, node: Node) -> Compiled:
        templates = self._engine.templates(node)
        if not templates.need_rendering:
            return self.render_uncached(node, templates)
        if cached := self._cache.get(node):
            return cached
        job = _Job(self._engine, node, templates, self._building)
        compiled = job.run()
        if job.context and job.context.cacheable:
            self._cache.put(node, job.context.inputs, compiled)
        return compiled

    def render_uncached(self, node: Node, templates: Templates) -> Compiled:
        return _Job(self._engine, node, templates, self._building).run()

    def save(self, keep: Callable[[str], bool]) -> None:
        """Write the cache, with the nodes whose ids `keep` accepts."""
        self._cache.save(keep)


class _Job:
    def __init__(self, engine: Engine, node: Node, templates: Templates, building: bool) -> None:
        self._engine, self._node, self._templates, self._building = engine, node, templates, building
        self._branches = (False, True) if templates.incremental else (False,)
        self._unread: list[str] = []
        self._unread_branch = ""
        self.context: NodeContext | None = None
        """Made on first use, because it is costly."""

    def run(self) -> Compiled:
        templates = self._templates
        try:
            queries = self._queries() if templates.compiled is None else self._beside(templates.compiled)
        except RenderError as error:
            return Compiled(missing=f"it {error}")
        before = self._hooks(templates.pre_hooks) + ((templates.header,) if templates.header else ())
        after = self._hooks(templates.post_hooks)
        compiled = Compiled(queries, before, after)
        if not self._building:
            compiled = replace(compiled, unread=tuple(self._unread), unread_branch=self._unread_branch)
        model = templates.materialized
        return as_materialized(compiled, model, intercepted=self._building) if model else compiled

    def _queries(self) -> tuple[str, ...]:
        if not self._templates.query:
            return ()
        queries = self._render(self._templates.query, [False], WarehouseAccess.QUERIES)
        try:
            queries += self._render(self._templates.query, self._branches[1:], WarehouseAccess.QUERIES)
        except RenderError as error:
            self._unread.append(f"its incremental branch {error}")
        return tuple(dict.fromkeys(queries))

    def _beside(self, compiled: str) -> tuple[str, ...]:
        """The query that dbt compiled, then the branch that it did not."""
        if not self._templates.incremental:
            return (compiled,)
        try:
            taken = self._context().is_incremental()
            wanted = self._branches if taken is None else [not taken]
            rendered = self._render(self._templates.query, wanted, WarehouseAccess.METADATA)
            others = [sql for sql in rendered if sql.split() != compiled.split()]
            if taken is None and others == rendered:
                raise RenderError("needs dbt to render it")  # Neither branch is what dbt made of it.
        except RenderError as error:
            if "is_incremental" in _FILTER_ONLY_BRANCH.sub("", self._templates.query):
                self._unread_branch = f"the branch that dbt did not compile {error}"
            return (compiled,)
        return (compiled, *others)

    def _hooks(self, hooks: Iterable[str]) -> tuple[str, ...]:
        # In a build, the warehouse will have changed by the time that a hook runs.
        access = WarehouseAccess.NOTHING if self._building else WarehouseAccess.QUERIES
        rendered: list[str] = []
        for hook in hooks:
            try:
                forms = self._render(hook, self._branches, access) if "{" in hook else [hook]
            except RenderError as error:
                self._unread.append(f"the hook `{' '.join(hook.split())[:60]}` {error}")
            else:
                rendered += dict.fromkeys(filter(None, map(str.strip, forms)))
        return tuple(rendered)

    def _render(self, template: str, branches: Iterable[bool], access: WarehouseAccess) -> list[str]:
        texts = (text for branch in branches for text in self._context().render(template, branch, access))
        return list(dict.fromkeys(texts))

    def _context(self) -> NodeContext:
        self.context = self.context or self._engine.context(self._node)
        return self.context
