"""Has dbt render a whole project, for commands of ours that run without a build."""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from dbt.adapters.factory import get_adapter
from dbt.cli.main import dbtRunner
from dbt.task.list import ListTask

from dbt_grounded.errors import GroundedError
from dbt_grounded.plugin.connection import SideConnection
from dbt_grounded.plugin.intercept.adapter import intercepted
from dbt_grounded.plugin.internals import moved, wrapped
from dbt_grounded.plugin.project import project_of, settings_of
from dbt_grounded.plugin.rendering.run_sql import RunSql
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings
from dbt_grounded.sql.dialects import dialect_named

_QUIETLY = ("--log-level", "none", "--no-write-json", "--no-send-anonymous-usage-stats")


class CompiledProject(NamedTuple):
    project: Project
    manifest: Any
    """dbt's own object."""
    settings: Settings


def compile_project(directory: Path, arguments: Sequence[str] = ()) -> CompiledProject:
    """Render both branches and the hooks of every node, sending the warehouse only read-only queries.

    `arguments` are dbt's, such as `--target` and `--vars`.
    """
    if missing := moved():
        raise GroundedError(f"This dbt-core has moved {', '.join(missing)}. Use dbt-core 1.9 to 1.12.")
    compiled: list[CompiledProject] = []

    def run(_: Callable[..., Any], task: Any) -> list[str]:
        compiled.append(_compile(task))
        return []

    # `ls` is the command that parses and does nothing else.
    with wrapped(ListTask, "run", run):
        outcome = dbtRunner().invoke(["ls", "--project-dir", str(directory), *_QUIETLY, *arguments])
    if isinstance(outcome.exception, GroundedError):
        raise outcome.exception
    if not compiled:
        raise GroundedError(f"dbt cannot parse the project: {outcome.exception}")
    return compiled[0]


def _compile(task: Any) -> CompiledProject:
    config = task.config
    settings = settings_of(config)
    dialect = dialect_named(settings.dialect or config.credentials.type)
    adapter = get_adapter(config)
    with intercepted(adapter), closing(SideConnection(adapter)) as connection:
        sql = RunSql(config, task.manifest, dialect, connection, building=False)
        project = project_of(task, sql.of)
        rendered = {id_: sql.of(node) for id_, node in project.nodes.items() if node.kind != "source"}
        sql.save()
    project.compile = lambda node: rendered[node.id]
    return CompiledProject(project, task.manifest, settings)
