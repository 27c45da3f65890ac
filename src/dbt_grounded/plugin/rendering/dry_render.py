"""Renders a node's Jinja without side effects: nothing is logged or changed, in dbt or in the warehouse."""

import re
from collections import ChainMap
from collections.abc import Callable
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import partial
from types import SimpleNamespace
from typing import Any

from dbt.clients.jinja import add_rendered_test_kwargs, get_rendered
from dbt.context.providers import generate_runtime_model_context
from dbt.contracts.graph.nodes import BatchContext, GenericTestNode

from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.plugin.intercept.adapter import Listener, listening
from dbt_grounded.plugin.jinja_view import JinjaView
from dbt_grounded.project.config import emergency_switch
from dbt_grounded.project.rendering.engine import RenderError, WarehouseAccess

_NEEDS_NO_WAREHOUSE = re.compile(r"quote|convert_type$|escape_|behavior$|render_|valid_incremental")
_LOOKS_UP = re.compile(r"get_|list_|check_|is_|already_exists$|catalog_|location_exists$")
_READS_THE_RUN = re.compile(
    r"\b(graph|selected_resources|invocation_args_dict|dbt_metadata_envs|grounded_plugin)\b"
    r"|\bflags\b(?!\.(WHICH|FULL_REFRESH|EMPTY)\b)"
)


class _ForbiddenError(Exception):
    """The template did something that a dry render does not allow."""


class DryRender(Listener):
    def __init__(
        self,
        node: Any,
        config: Any,
        manifest: Any,
        dialect: str,
        connection: SideConnection,
        caches_columns: bool,
    ) -> None:
        super().__init__()
        self._inputs: set[str] = set()
        self._asked_warehouse, self._caches_columns = False, caches_columns
        self._texts: list[str] = []
        self._dialect, self._connection, self._access = dialect, connection, WarehouseAccess.NOTHING
        self._node = _copy_for_rendering(node)
        with listening(self):
            self._context = context = generate_runtime_model_context(self._node, config, manifest)
            if isinstance(node, GenericTestNode):
                add_rendered_test_kwargs(context, self._node)
        self._is_incremental, self._incremental = context["is_incremental"], False
        branch = {"is_incremental": lambda: self._incremental}
        context.update(branch, dbt=ChainMap(branch, context["dbt"]))
        context["adapter"]._adapter = _ReadOnlyAdapter(
            context["adapter"]._adapter, self._permit, self._permit_columns
        )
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
        # Since dbt 1.12 the context is a ChainMap, and `var()` renders with only its last map.
        for members in (context, context["builtins"], getattr(context, "maps", [context])[-1]):
            members.update(replaced)

    @property
    def inputs(self) -> set[str]:
        reads_command = any("flags.WHICH" in text for text in (*self._texts, *self.macros.values()))
        return self._inputs | {"command:"} if reads_command else self._inputs

    @property
    def cacheable(self) -> bool:
        texts = (*self._texts, *self.macros.values())
        return not self._asked_warehouse and not any(map(_READS_THE_RUN.search, texts))

    def is_incremental(self) -> bool:
        self._access = WarehouseAccess.METADATA
        return bool(self._guarded(self._is_incremental))

    def render(self, template: str, incremental: bool, access: WarehouseAccess) -> tuple[str]:
        self._texts.append(template)
        self._access = access
        self._incremental = incremental
        return (str(self._guarded(lambda: get_rendered(template, self._context, self._node))),)

    def sending(self, sql: str) -> None:
        from dbt_grounded.sql.effects import only_reads

        self._permit(WarehouseAccess.QUERIES)
        if not only_reads(sql, self._dialect):
            raise _ForbiddenError(f"it sends `{' '.join(sql.split())[:60]}`, which may write")

    def _permit(self, access: WarehouseAccess) -> None:
        self._asked_warehouse = True
        if access > self._access:
            raise _ForbiddenError("it asks the warehouse")

    def _permit_columns(self, relation: Any) -> None:
        parts = [getattr(relation, part, None) or "" for part in ("database", "schema", "identifier")]
        if self._caches_columns and self._access >= WarehouseAccess.METADATA and all(parts[1:]):
            self._inputs.add("columns:" + "\n".join(parts))
        else:
            self._permit(WarehouseAccess.METADATA)

    def _guarded(self, work: Callable[[], object]) -> object:
        def listened() -> object:
            with listening(self):
                return work()

        try:
            return self._connection.run(listened)
        except Exception as error:  # A project's Jinja can raise anything.
            self._asked_warehouse = True
            raise unrenderable(error) from None

    def _recording(self, env_var: Callable[..., str]) -> Callable[..., str]:
        def read(var: str, default: str | None = None) -> str:
            self._inputs.add(f"env:{var}")
            return env_var(var, default)

        return read


def unrenderable(error: Exception) -> RenderError:
    cause = " ".join(str(getattr(error, "msg", error)).split())[:200]
    return RenderError(f"cannot be compiled without running it: {cause}")


class _ReadOnlyAdapter:
    """Some adapter methods write without sending SQL, so only those that are known to read are allowed."""

    def __init__(
        self, adapter: Any, permit: Callable[[WarehouseAccess], None], permit_columns: Callable[[Any], None]
    ) -> None:
        self._adapter, self._permit, self._permit_columns = adapter, permit, permit_columns

    def __getattr__(self, name: str) -> Any:
        if name in self._adapter._available_ and name != "execute" and not _NEEDS_NO_WAREHOUSE.match(name):
            if not _LOOKS_UP.match(name):
                raise _ForbiddenError(f"it calls `adapter.{name}`, which may write")
            self._permit(WarehouseAccess.METADATA)
        return getattr(self._adapter, name)

    def get_columns_in_relation(self, relation: Any) -> Any:
        """If the table is not built yet, SQL generated from its columns would differ from what will run."""
        self._permit_columns(relation)
        if columns := self._adapter.get_columns_in_relation(relation):
            return columns
        raise _ForbiddenError(f"it asks for the columns of {relation}, which is not built")


def _copy_for_rendering(node: Any) -> Any:
    """Rendering changes a node, so it gets a copy of the parts that it changes."""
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
        raise _ForbiddenError("it reads the result of building the model")
    return load(name)


def _nothing(*arguments: object, **options: object) -> str:
    return ""
