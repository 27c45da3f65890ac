"""Keeps the SQL of the nodes that a run did not select."""

from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dbt_common.context import get_invocation_context
from msgspec import Struct

from dbt_grounded.common.cache_file import CacheFile, digest
from dbt_grounded.plugin.project import our_folder
from dbt_grounded.project.model import Compiled

_FLAGS = ("FULL_REFRESH", "EMPTY", "SAMPLE", "DEFER", "FAVOR_STATE")
_ABOUT_A_NODE = ("raw_code", "fqn", "relation_name", "tags", "meta", "columns", "version", "test_metadata")


class _Entry(Struct, array_like=True):
    key: bytes
    environment: list[str]
    """The names of the variables that it read. Their values are only in the key."""
    compiled: Compiled


class RenderCache:
    def __init__(self, config: Any, manifest: Any) -> None:
        self._config, self._manifest = config, manifest
        self._file = CacheFile(our_folder(config) / "compiled.cache", _Entry, self._conditions)

    def get(self, node: Any) -> Compiled | None:
        entry = self._file.get(node.unique_id)
        return entry.compiled if entry and entry.key == self._key(node, entry.environment) else None

    def put(self, node: Any, environment: Iterable[str], compiled: Compiled) -> None:
        names = sorted(environment)
        self._file.put(node.unique_id, _Entry(self._key(node, names), names, compiled))

    def save(self) -> None:
        self._file.save(self._manifest.nodes.__contains__)

    def _key(self, node: Any, environment: list[str]) -> bytes:
        values = get_invocation_context().env
        facts = (
            [getattr(node, name, None) for name in _ABOUT_A_NODE],
            vars(node.config),
            [_as_named(each) for each in (node, *map(self._manifest.expect, node.depends_on_nodes))],
            [values.get(name) for name in environment],
        )
        return digest(repr(facts))

    def _conditions(self) -> object:
        config = self._config
        settings = (
            {name: project.vars.to_dict() for name, project in sorted(config.load_dependencies().items())},
            (config.cli_vars, config.dispatch, config.quoting, config.to_target_dict() | {"threads": 0}),
            [getattr(config.args, flag, None) or None for flag in _FLAGS],
        )
        return (
            [version(name) for name in ("dbt-core", "dbt-adapters")],
            [Path(__file__).with_name(name).read_bytes() for name in ("dry_render.py", "renderer.py")],
            {id_: macro.macro_sql for id_, macro in self._manifest.macros.items()},
            repr(settings),
        )


def _as_named(node: Any) -> tuple[object, ...]:
    """What decides how `this`, a `ref()` or a `source()` is rendered."""
    deferred = getattr(node, "defer_relation", None)
    return (
        [
            getattr(node, name, None)
            for name in ("unique_id", "database", "schema", "identifier", "relation_name")
        ],
        deferred and deferred.relation_name,
        node.config.get("event_time"),
        node.is_ephemeral_model,
    )
