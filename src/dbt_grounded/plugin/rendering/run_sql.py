"""Gives the pipeline each node's SQL: what dbt compiled in this run, or else a dry render."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.plugin.folders import lasting_folder
from dbt_grounded.plugin.rendering.engine import DbtEngine
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.nodes import without_ephemerals
from dbt_grounded.project.rendering.renderer import Renderer
from dbt_grounded.project.warehouse import Warehouse


class RunSql:
    """`building` is false when no node is going to run."""

    def __init__(
        self, config: Any, manifest: Any, dialect: str, connection: SideConnection, *, building: bool = True
    ) -> None:
        self._manifest, self._flags = manifest, config.args
        self._state: dict[str, Any] = {}
        self._engine = DbtEngine(config, manifest, dialect, connection)
        cache_file = lasting_folder(config) / ("compiled.cache" if building else "offline.cache")
        self._renderer = Renderer(self._engine, cache_file, building=building)
        self._known: dict[str, Compiled] = {}

    def connect(self, warehouse: Warehouse, selected: Collection[str], state: Mapping[str, Any]) -> None:
        """Use the warehouse and the state manifest to avoid rendering the nodes that are not `selected`."""
        self._engine.warehouse = warehouse
        if getattr(self._flags, "DEFER", False):
            self._state = {id_: entry for id_, entry in state.items() if id_ not in selected}

    def of(self, node: Node) -> Compiled:
        if node.is_semantic:
            return Compiled((node.code,))
        if node.id not in self._known:
            self._known.setdefault(node.id, self._from_state(node) or self._renderer.render(node))
        return self._known[node.id]

    def as_compiled(self, node: Node, running: Any, setup: Iterable[str] = ()) -> Compiled:
        """`running` is dbt's node, just compiled. `setup` is what its Jinja sent that the query may need."""
        templates = self._engine.templates(node)
        if templates.query:
            inlined = (cte.sql or "" for cte in running.extra_ctes)
            templates = replace(templates, compiled=without_ephemerals(running.compiled_code, inlined))
        compiled = self._renderer.render_uncached(node, templates)
        self._known[node.id] = compiled = replace(compiled, before=(*setup, *compiled.before))
        return compiled

    def as_inlined(self, cte: Any) -> Compiled:
        """An ephemeral model, as dbt pasted it into a model that reads it."""
        self._known[cte.id] = compiled = Compiled((cte.sql.partition(" as (\n")[2].removesuffix("\n)"),))
        return compiled

    def save(self) -> None:
        self._renderer.save(self._manifest.nodes.__contains__)

    def _from_state(self, node: Node) -> Compiled | None:
        """A deferred table was built from the SQL in the state manifest, unless that is only part of it."""
        is_whole = node.production_sql and node.materialized in ("table", "view") and not node.has_hooks
        if not is_whole or node.id not in self._state or self._state[node.id].raw_code != node.code:
            return None
        is_deferred = self._flags.FAVOR_STATE or not self._engine.warehouse.kind(node.relation)
        return Compiled((node.production_sql,)) if is_deferred else None
