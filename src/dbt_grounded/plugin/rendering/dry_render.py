"""Renders a node's Jinja on the side: nothing is written, logged or changed, in dbt or in the warehouse."""

import re
from collections import ChainMap
from collections.abc import Callable
from copy import copy
from datetime import UTC, datetime, timedelta
from enum import IntEnum
from functools import partial
from types import SimpleNamespace
from typing import Any

from dbt.clients.jinja import get_rendered
from dbt.compilation import Compiler
from dbt.contracts.graph.nodes import BatchContext

from dbt_grounded.plugin.intercept.adapter import Listener, listening
from dbt_grounded.plugin.jinja_view import JinjaView
from dbt_grounded.project.config import emergency_switch

_NEEDS_NO_WAREHOUSE = re.compile(r"quote|convert_type$|escape_|behavior$|render_|valid_incremental")
_LOOKS_UP = re.compile(r"get_|list_|check_|is_|already_exists$|catalog_|location_exists$")
_READS_THE_RUN = re.compile(
    r"\b(graph|flags|selected_resources|invocation_args_dict|dbt_metadata_envs|grounded_plugin)\b"
)


class Reach(IntEnum):
    """What a rendering may ask of the warehouse."""

    NOTHING = 0
    METADATA = 1
    QUERIES = 2


class UnrenderableError(Exception):
    pass


class DryRender(Listener):
    def __init__(self, node: Any, config: Any, manifest: Any, dialect: str) -> None:
        super().__init__()
        self.environment: set[str] = set()
        """The environment variables that it read."""
        self._asked_warehouse = False
        self._texts: list[str] = []
        self._dialect, self._reach = dialect, Reach.NOTHING
        self._node = _understudy(node)
        with listening(self):
            self._context = context = Compiler(config)._create_node_context(self._node, manifest, {})
        self._is_incremental, self._incremental = context["is_incremental"], False
        branch = {"is_incremental": lambda: self._incremental}
        context.update(branch, dbt=ChainMap(branch, context["dbt"]))
        context["adapter"]._adapter = _CarefulAdapter(context["adapter"]._adapter, self._permit)
        silenced = dict.fromkeys(("log", "print", "write"), _nothing)
        replaced = silenced | {
            "env_var": self._recording(context["env_var"]),
            "load_result": partial(_load_result, context["load_result"]),
            "exceptions": context["exceptions"] | {"warn": _nothing},
            "grounded_plugin": JinjaView(emergency_switch()),
        }
        if context["flags"].WHICH != "run":
            # Packages render a stub under the commands that build nothing.
            replaced["flags"] = SimpleNamespace(**vars(context["flags"]) | {"WHICH": "build"})
            replaced["invocation_args_dict"] = context["invocation_args_dict"] | {"which": "build"}
        # Since dbt 1.12 a context is a chain, and `var()` renders with its last link alone.
        for members in (context, context["builtins"], getattr(context, "maps", [context])[-1]):
            members.update(replaced)

    @property
    def repeatable(self) -> bool:
        """Whether the project's files and the environment alone decide what was rendered."""
        texts = (*self._texts, *self.macros.values())
        return not self._asked_warehouse and not any(map(_READS_THE_RUN.search, texts))

    def runs_incrementally(self) -> bool:
        self._reach = Reach.METADATA
        return bool(self._guarded(self._is_incremental))

    def render(self, text: str, reach: Reach, incremental: bool = False) -> str:
        self._texts.append(text)
        self._reach = reach
        self._incremental = incremental
        return str(self._guarded(lambda: get_rendered(text, self._context, self._node)))

    def sending(self, sql: str) -> None:
        from dbt_grounded.sql.effects import only_reads

        self._permit(Reach.QUERIES)
        if not only_reads(sql, self._dialect):
            raise UnrenderableError(f"it sends `{' '.join(sql.split())[:60]}`, which may write")

    def _permit(self, reach: Reach) -> None:
        self._asked_warehouse = True
        if reach > self._reach:
            raise UnrenderableError("it asks the warehouse")

    def _guarded(self, work: Callable[[], object]) -> object:
        try:
            with listening(self):
                return work()
        except Exception as error:  # A project's Jinja can raise anything.
            self._asked_warehouse = True
            cause = str(getattr(error, "msg", error))
            raise UnrenderableError(" ".join(cause.split())[:200]) from None

    def _recording(self, env_var: Callable[..., str]) -> Callable[..., str]:
        def read(var: str, default: str | None = None) -> str:
            self.environment.add(var)
            return env_var(var, default)

        return read


class _CarefulAdapter:
    """Not all that an adapter does goes through SQL, so only the methods that read are let through."""

    def __init__(self, adapter: Any, permit: Callable[[Reach], None]) -> None:
        self._adapter, self._permit = adapter, permit

    def __getattr__(self, name: str) -> Any:
        if name in self._adapter._available_ and name != "execute" and not _NEEDS_NO_WAREHOUSE.match(name):
            if not _LOOKS_UP.match(name):
                raise UnrenderableError(f"it calls `adapter.{name}`, which may write")
            self._permit(Reach.METADATA)
        return getattr(self._adapter, name)

    def get_columns_in_relation(self, relation: Any) -> Any:
        """SQL that is made from the columns of a table that is not there yet is not what will run."""
        self._permit(Reach.METADATA)
        if columns := self._adapter.get_columns_in_relation(relation):
            return columns
        raise UnrenderableError(f"it asks for the columns of {relation}, which is not built")


def _understudy(node: Any) -> Any:
    """A copy of all that rendering changes."""
    twin = copy(node)
    twin.depends_on = copy(node.depends_on)
    twin.depends_on.macros = list(node.depends_on.macros)
    twin.compiled = True  # Else `env_var` records its values in the manifest.
    if node.resource_type != "seed":
        twin.extra_ctes = []
    if node.config.get("incremental_strategy") == "microbatch" and not node.batch:
        start = datetime(2000, 1, 1, tzinfo=UTC)
        twin.batch = BatchContext("20000101", start, start + timedelta(days=1))
    return twin


def _load_result(load: Callable[[str], object], name: str) -> object:
    if name == "main":
        raise UnrenderableError("it reads the result of building the model")
    return load(name)


def _nothing(*arguments: object, **options: object) -> str:
    return ""
