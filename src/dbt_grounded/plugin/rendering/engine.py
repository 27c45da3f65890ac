"""dbt's own Jinja, as an engine for the renderer."""

from importlib.metadata import version
from typing import Any

from dbt_common.context import get_invocation_context

from dbt_grounded.common.names import Relation
from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.plugin.materializations import macro_authors, materialized
from dbt_grounded.plugin.rendering.dry_render import DryRender, unrenderable
from dbt_grounded.project.model import LOCK_MACRO, Node
from dbt_grounded.project.rendering.cache import source_of
from dbt_grounded.project.rendering.engine import Templates
from dbt_grounded.project.warehouse import Warehouse, WarehouseError

_FLAGS = ("FULL_REFRESH", "EMPTY", "SAMPLE", "DEFER", "FAVOR_STATE")
_NODE_FIELDS = ("raw_code", "fqn", "relation_name", "tags", "meta", "columns", "version", "test_metadata")
_NAME_FIELDS = ("unique_id", "database", "schema", "identifier", "relation_name")


class DbtEngine:
    def __init__(self, config: Any, manifest: Any, dialect: str, connection: SideConnection) -> None:
        self._config, self._manifest, self._dialect, self._connection = config, manifest, dialect, connection
        self.warehouse = Warehouse()
        """If it is connected, SQL that was generated from a table's columns is cached too."""
        self._authors = macro_authors(manifest, config.credentials.type)

    def templates(self, node: Node) -> Templates:
        if node.kind == "operation":
            return Templates(post_hooks=(node.code,))
        query = "" if node.kind == "seed" or node.python else node.code
        if node.ephemeral:
            return Templates(query=query)
        entry, adapter = self._manifest.expect(node.id), self._config.credentials.type
        config = entry.config
        model = materialized(entry, self._manifest, adapter, self._authors) if node.kind == "model" else None
        return Templates(
            query=query,
            incremental=config.materialized == "incremental",
            header=(config.get("sql_header") or "").strip(),
            pre_hooks=tuple(hook.sql for hook in getattr(config, "pre_hook", ())),
            post_hooks=tuple(hook.sql for hook in getattr(config, "post_hook", ())),
            materialized=model,
        )

    def context(self, node: Node) -> DryRender:
        entry = self._manifest.expect(node.id)
        try:
            return DryRender(
                entry, self._config, self._manifest, self._dialect, self._connection, self.warehouse.connected
            )
        except Exception as error:  # A generic test's arguments are rendered with its context.
            raise unrenderable(error) from None

    def project_key(self) -> object:
        config = self._config
        settings = (
            {name: project.vars.to_dict() for name, project in sorted(config.load_dependencies().items())},
            (config.cli_vars, config.dispatch, config.quoting, config.to_target_dict() | {"threads": 0}),
            [getattr(config.args, flag, None) or None for flag in _FLAGS],
        )
        return (
            [version(name) for name in ("dbt-core", "dbt-adapters")],
            source_of(__file__),
            {
                id_: macro.macro_sql
                for id_, macro in self._manifest.macros.items()
                if macro.name != LOCK_MACRO
            },
            repr(settings),
        )

    def node_key(self, node: Node) -> object:
        entry = self._manifest.expect(node.id)
        named = (entry, *map(self._manifest.expect, entry.depends_on_nodes))
        fields = [getattr(entry, name, None) for name in _NODE_FIELDS]
        return repr((fields, vars(entry.config), [_reference_key(each) for each in named]))

    def value_of(self, name: str) -> object:
        kind, _, key = name.partition(":")
        if kind == "env":
            return get_invocation_context().env.get(key)
        if kind == "command":
            return self._config.args.WHICH == "run"
        try:
            return self.warehouse.columns(Relation(*key.split("\n")))
        except WarehouseError:
            return None


def _reference_key(entry: Any) -> tuple[object, ...]:
    """What decides how `this`, a `ref()` or a `source()` is rendered."""
    deferred = getattr(entry, "defer_relation", None)
    return (
        [getattr(entry, name, None) for name in _NAME_FIELDS],
        deferred and deferred.relation_name,
        entry.config.get("event_time"),
        entry.is_ephemeral_model,
    )
