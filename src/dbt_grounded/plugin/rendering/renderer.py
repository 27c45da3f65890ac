"""Gives the pipeline each node's SQL: what dbt compiled to run now, or else a rehearsal."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
from typing import Any, TypeVar

from dbt.adapters.factory import get_adapter
from msgspec.structs import replace

from dbt_grounded.plugin.intercept.adapter import listening
from dbt_grounded.plugin.rendering.cache_keys import RenderCache
from dbt_grounded.plugin.rendering.dry_render import DryRender, Reach, UnrenderableError
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.nodes import without_ephemerals

Outcome = TypeVar("Outcome")


class Renderer:
    """With `thorough`, nothing is going to run, so what cannot be rendered now is reported as unread."""

    def __init__(self, config: Any, manifest: Any, dialect: str, thorough: bool = False) -> None:
        self._config, self._manifest, self._dialect, self._thorough = config, manifest, dialect, thorough
        self._cache = RenderCache(config, manifest)
        self._known: dict[str, Compiled] = {}
        # A thread of its own has a connection of its own, whose failures end nobody's transaction.
        self._aside = ThreadPoolExecutor(1, "dbt-grounded")

    def __call__(self, node: Node) -> Compiled:
        if node.id not in self._known:
            entry = self._manifest.nodes[node.id]
            if node.kind == "seed" and not node.has_hooks:
                return Compiled()
            if getattr(entry, "is_external_node", False):
                return Compiled(missing="it belongs to another project")
            cached = None if self._thorough else self._cache.get(entry)
            self._known.setdefault(node.id, cached or self._on_the_side(partial(self._rehearse, node, entry)))
        return self._known[node.id]

    def as_compiled(self, node: Node, running: Any, setup: Iterable[str] = ()) -> Compiled:
        """`running` is dbt's node, just compiled, and `setup` what compiling it sent for its query's sake."""
        # A batch's node is a copy that may lack the hooks.
        entry = self._manifest.nodes[node.id]
        queries: tuple[str, ...] = ()
        if node.kind != "seed" and not node.python:
            queries = (
                without_ephemerals(running.compiled_code, (cte.sql or "" for cte in running.extra_ctes)),
            )
        complete = partial(self._complete, node, entry, queries)
        needs_jinja = _has_branches(entry) or any("{" in hook for hook in _hooks(entry))
        compiled = self._on_the_side(complete) if needs_jinja else complete()
        self._known[node.id] = compiled = replace(compiled, before=(*setup, *compiled.before))
        return compiled

    def as_inlined(self, cte: Any) -> Compiled:
        """An ephemeral model, as dbt pasted it into a reader."""
        self._known[cte.id] = compiled = Compiled((cte.sql.partition(" as (\n")[2].removesuffix("\n)"),))
        return compiled

    def close(self) -> None:
        self._aside.shutdown(cancel_futures=True)
        self._cache.save()

    def _complete(self, node: Node, entry: Any, queries: tuple[str, ...]) -> Compiled:
        """Add the other branch and the hooks. What will not render now is judged when it runs."""
        dry_render = cache(partial(self._dry_render, entry))
        if queries and _has_branches(entry):
            with suppress(UnrenderableError):
                other = dry_render().render(node.code, Reach.METADATA, not dry_render().runs_incrementally())
                queries += () if other == queries[0] else (other,)
        return self._with_hooks(entry, dry_render, queries, [])

    def _rehearse(self, node: Node, entry: Any) -> Compiled:
        queries: dict[str, None] = {}
        unread: list[str] = []
        try:
            dry_render = self._dry_render(entry)
        except Exception as error:  # A generic test's arguments are rendered with its context.
            return Compiled(missing=f"it cannot be compiled without running it: {error}")
        if node.kind == "operation":
            after = self._render_hooks([node.code], entry, lambda: dry_render, unread)
            return Compiled(after=after, unread=tuple(unread))
        for incremental in () if node.kind == "seed" or node.python else _branches(entry):
            try:
                queries[dry_render.render(node.code, Reach.QUERIES, incremental)] = None
            except UnrenderableError as error:
                if not queries:
                    return Compiled(missing=f"it cannot be compiled without running it: {error}")
                unread.append(f"its incremental branch cannot be compiled without running it: {error}")
        compiled = self._with_hooks(entry, lambda: dry_render, tuple(queries), unread)
        if dry_render.repeatable and not self._thorough:
            self._cache.put(entry, dry_render.environment, compiled)
        return compiled

    def _with_hooks(
        self, entry: Any, dry_render: Callable[[], DryRender], queries: tuple[str, ...], unread: list[str]
    ) -> Compiled:
        before = self._render_hooks(_hooks(entry, "pre_hook"), entry, dry_render, unread)
        after = self._render_hooks(_hooks(entry, "post_hook"), entry, dry_render, unread)
        header = "" if entry.is_ephemeral_model else (entry.config.get("sql_header") or "").strip()
        unseen = tuple(unread) if self._thorough else ()
        return Compiled(queries, (*before, header) if header else before, after, unread=unseen)

    def _render_hooks(
        self, hooks: Iterable[str], entry: Any, dry_render: Callable[[], DryRender], unread: list[str]
    ) -> tuple[str, ...]:
        # The warehouse will have changed by the time that a hook runs, so its answers now would mislead.
        reach = Reach.QUERIES if self._thorough else Reach.NOTHING
        rendered: list[str] = []
        for hook in hooks:
            try:
                forms = (
                    [dry_render().render(hook, reach, b) for b in _branches(entry)] if "{" in hook else [hook]
                )
            except UnrenderableError as error:
                unread.append(f"the hook `{' '.join(hook.split())[:60]}` cannot be rendered ahead: {error}")
            else:
                rendered += dict.fromkeys(form.strip() for form in forms if form.strip())
        return tuple(rendered)

    def _dry_render(self, entry: Any) -> DryRender:
        return DryRender(entry, self._config, self._manifest, self._dialect)

    def _on_the_side(self, work: Callable[[], Outcome]) -> Outcome:
        def connected() -> Outcome:
            with listening(None), get_adapter(self._config).connection_named("dbt-grounded"):
                return work()

        return self._aside.submit(copy_context().run, connected).result()


def _hooks(entry: Any, *kinds: str) -> list[str]:
    if entry.is_ephemeral_model:
        return []
    return [
        hook.sql for kind in kinds or ("pre_hook", "post_hook") for hook in getattr(entry.config, kind, ())
    ]


def _has_branches(entry: Any) -> bool:
    return bool(entry.config.materialized == "incremental")


def _branches(entry: Any) -> tuple[bool, ...]:
    return (False, True) if _has_branches(entry) else (False,)
