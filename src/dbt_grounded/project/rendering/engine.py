"""What the renderer needs from a Jinja engine."""

from collections.abc import Collection, Sequence
from enum import IntEnum
from typing import Protocol

from msgspec import Struct

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.materializations.model import MaterializedModel
from dbt_grounded.project.model import Node


class RenderError(GroundedError):
    """A template cannot be rendered without running the node. The message follows "it" or "the hook"."""


class WarehouseAccess(IntEnum):
    """What a template may ask of the warehouse while it is rendered."""

    NOTHING = 0
    METADATA = 1
    QUERIES = 2


class Templates(Struct, frozen=True, kw_only=True):
    """A node's Jinja."""

    query: str = ""
    compiled: str | None = None
    """The query as dbt compiled it, if it has."""
    incremental: bool = False
    header: str = ""
    pre_hooks: tuple[str, ...] = ()
    post_hooks: tuple[str, ...] = ()
    materialized: MaterializedModel | None = None

    @property
    def need_rendering(self) -> bool:
        has_query = self.query and (self.compiled is None or self.incremental)
        return bool(has_query) or any("{" in hook for hook in (*self.pre_hooks, *self.post_hooks))


class NodeContext(Protocol):
    """The Jinja context of one node."""

    @property
    def inputs(self) -> Collection[str]:
        """Names what was read besides the project's files, such as environment variables."""

    @property
    def cacheable(self) -> bool:
        """Whether the results depend only on the project's files and `inputs`."""

    def is_incremental(self) -> bool | None:
        """Which branch dbt takes now, or None if the engine cannot tell."""

    def render(self, template: str, incremental: bool, access: WarehouseAccess) -> Sequence[str]:
        """Each text that the template can give. Raises `RenderError`."""


class Engine(Protocol):
    def templates(self, node: Node) -> Templates: ...

    def context(self, node: Node) -> NodeContext:
        """Raises `RenderError`."""

    def project_key(self) -> object:
        """What every rendering depends on, such as macros and variables."""

    def node_key(self, node: Node) -> object:
        """What else the rendering of this node depends on."""

    def value_of(self, name: str) -> object:
        """The present value of one of a context's `inputs`."""
