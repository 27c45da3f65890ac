"""Keeps rendered SQL between runs."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct

from dbt_grounded.common.cache_file import CacheFile, digest
from dbt_grounded.project import materializations
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.rendering.engine import Engine


class _Entry(Struct, array_like=True):
    key: bytes
    inputs: list[str]
    """Their values may be secret, so those are only in the key."""
    compiled: Compiled


class RenderCache:
    def __init__(self, file: Path | None, engine: Engine) -> None:
        self._engine = engine
        self._file = CacheFile(
            file,
            _Entry,
            lambda: (source_of(__file__), source_of(materializations.__file__), engine.project_key()),
        )

    def get(self, node: Node) -> Compiled | None:
        entry = self._file.get(node.id)
        return entry.compiled if entry and entry.key == self._key(node, entry.inputs) else None

    def put(self, node: Node, inputs: Iterable[str], compiled: Compiled) -> None:
        names = sorted(inputs)
        self._file.put(node.id, _Entry(self._key(node, names), names, compiled))

    def save(self, keep: Callable[[str], bool]) -> None:
        self._file.save(keep)

    def _key(self, node: Node, inputs: list[str]) -> bytes:
        return digest((self._engine.node_key(node), [self._engine.value_of(name) for name in inputs]))


def source_of(module_file: str) -> list[bytes]:
    """The code of a module's package. As part of a cache key, it makes an upgrade empty the cache."""
    return [file.read_bytes() for file in sorted(Path(module_file).parent.glob("*.py"))]
