"""Keeps the SQL of nodes that a run did not select. A damaged file is an empty one."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from hashlib import blake2b
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
from dbt_common.context import get_invocation_context
from msgspec import Raw, Struct

from dbt_grounded.files import write_whole
from dbt_grounded.plugin.project import our_folder
from dbt_grounded.project.model import Compiled

_FLAGS = ("FULL_REFRESH", "EMPTY", "SAMPLE", "DEFER", "FAVOR_STATE")
_ABOUT_A_NODE = ("raw_code", "fqn", "database", "schema", "alias", "tags", "meta", "columns", "version")
_SEAL_SIZE = 16


class _Entry(Struct, array_like=True):
    key: bytes
    environment: list[str]
    compiled: Compiled


class RenderCache:
    def __init__(self, config: Any, manifest: Any) -> None:
        self._config, self._manifest = config, manifest
        self._file = our_folder(config) / "compiled.cache"
        self._changed = False

    def get(self, node: Any) -> Compiled | None:
        if node.unique_id not in self._entries:
            return None
        entry = msgspec.msgpack.decode(self._entries[node.unique_id], type=_Entry)
        return entry.compiled if entry.key == self._key(node, entry.environment) else None

    def put(self, node: Any, environment: Iterable[str], compiled: Compiled) -> None:
        names = sorted(environment)
        self._entries[node.unique_id] = Raw(
            msgspec.msgpack.encode(_Entry(self._key(node, names), names, compiled))
        )
        self._changed = True

    def save(self) -> None:
        if self._changed:
            kept = {id_: entry for id_, entry in self._entries.items() if id_ in self._manifest.nodes}
            body = msgspec.msgpack.encode(kept)
            with suppress(OSError):
                write_whole(self._file, _digest(self._project_key + body) + body)

    def _key(self, node: Any, environment: list[str]) -> bytes:
        manifest, values = self._manifest, get_invocation_context().env
        parents = [manifest.nodes.get(id_) or manifest.expect(id_) for id_ in node.depends_on_nodes]
        facts = (
            [getattr(node, name, None) for name in _ABOUT_A_NODE],
            vars(node.config),
            getattr(node, "test_metadata", None),
            [(parent.unique_id, _as_named(parent)) for parent in parents],
            [values.get(name) for name in environment],
        )
        return _digest(repr(facts).encode())

    @cached_property
    def _project_key(self) -> bytes:
        config = self._config
        facts = (
            [version(name) for name in ("dbt-core", "dbt-adapters")],
            [file.read_bytes() for file in sorted(Path(__file__).parent.glob("re*.py"))],
            sorted((id_, macro.macro_sql) for id_, macro in self._manifest.macros.items()),
            {name: project.vars.to_dict() for name, project in sorted(config.load_dependencies().items())},
            (config.cli_vars, config.dispatch, config.quoting, config.to_target_dict() | {"threads": 0}),
            [getattr(config.args, flag, None) or None for flag in _FLAGS],
        )
        return _digest(msgspec.msgpack.encode(facts, enc_hook=repr))

    @cached_property
    def _entries(self) -> dict[str, Raw]:
        with suppress(OSError):
            content = self._file.read_bytes()
            seal, body = content[:_SEAL_SIZE], content[_SEAL_SIZE:]
            if seal == _digest(self._project_key + body):
                return msgspec.msgpack.decode(body, type=dict[str, Raw])
        return {}


def _as_named(parent: Any) -> tuple[object, ...]:
    """What decides how a `ref()` or a `source()` is rendered."""
    deferred = getattr(parent, "defer_relation", None)
    return (
        [getattr(parent, name, None) for name in ("database", "schema", "identifier", "relation_name")],
        deferred and deferred.relation_name,
        parent.config.get("event_time"),
        parent.is_ephemeral_model,
    )


def _digest(content: bytes) -> bytes:
    return blake2b(content, digest_size=_SEAL_SIZE).digest()
