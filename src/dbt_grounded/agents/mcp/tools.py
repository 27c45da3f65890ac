"""The tools for a dbt project. An agent reads their docstrings."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

from dbt_grounded.agents.mcp import checks
from dbt_grounded.agents.mcp.policy import describe_policy
from dbt_grounded.agents.mcp.workspace import Workspace
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Report
from dbt_grounded.impact.assess import compare
from dbt_grounded.impact.render import as_text
from dbt_grounded.loading import ProjectOptions
from dbt_grounded.project.files.files import sql_node
from dbt_grounded.project.selection import select as select_nodes
from dbt_grounded.reports.explain.explain import explain_with
from dbt_grounded.reports.wording import count

_MOST_MODELS = 10
_MOST_LINES = 80
_MOST_COLUMNS = 400


class ProjectTools:
    def __init__(self, options: ProjectOptions) -> None:
        self._options = options
        self._workspace: Workspace | None = None
        self._lock = threading.RLock()
        self._calls = 0
        self.idle = threading.Event()
        """Set when a call ends, and cleared when one starts."""

    def search_catalog(self, query: str) -> str:
        """Find the project's models and DataHub's tables by words in names, descriptions and labels.

        Examples: `customer lifetime value`, `stg_orders`, `pii`. If nothing matches, try other words. If
        that fails too, say that the data was not found rather than invent a name.
        """
        with self._current() as workspace:
            return workspace.search.search(query).describe()

    def describe_table(self, table: str) -> str:
        """List a table's columns, types, descriptions, labels and keys, and the ref() or source() to write.

        `table` is a model's name, `source.table`, or a table's name in the warehouse.
        """
        with self._current() as workspace:
            return _shortened(workspace.tables.describe(table).describe(), _MOST_COLUMNS)

    def policy_for(self, path: str) -> str:
        """Say which sensitive data a model may hold at this path, such as models/marts/orders.sql.

        The file need not exist. A folder stands for any new model in it.
        """
        with self._current() as workspace:
            file = workspace.within(
                path if path.endswith((".sql", ".py")) else f"{path or '.'}/new_model.sql"
            )
            nodes = workspace.verifier.project.nodes.values()
            node = next((each for each in nodes if each.file == file), None)
            if not node:
                node = (
                    workspace.files.drafts.render(file, "")[0]
                    if workspace.files
                    else sql_node("query", "", file)
                )
            return describe_policy(workspace.verifier, node)

    def verify_sql(self, sql: str, path: str = "") -> str:
        """Check SQL before you save or run it: do its names exist, and does it expose personal data?

        It may use ref(), source() and the project's macros. Nothing is run. `path` is the file that it is
        meant for, such as models/marts/orders.sql, since policy can depend on that.
        """
        with self._current() as workspace:
            return checks.check_sql(workspace, sql, path)

    def verify_model(self, model: str) -> str:
        """Check a saved dbt model, by name or file, and every model that reads it. Call it after each edit.

        `dbt build` makes the same check. Where there is a fix, the reply has a diff that you can apply.
        """
        with self._current() as workspace:
            name = workspace.within(model) if model.endswith(".sql") else model
            project = workspace.verifier.project
            named = [
                id_ for id_, node in project.nodes.items() if name in (node.title, id_) and node.runs_sql
            ]
            ids = sorted(named or select_nodes(project, [name]))
            if len(ids) > _MOST_MODELS:
                raise GroundedError(f"`{model}` matches {len(ids)} models. Name one, or call verify_project.")
            return "\n\n".join(checks.check_model(workspace, id_) for id_ in ids)

    def verify_project(self, select: str = "") -> str:
        """Check every model, or those that a dbt selector picks, such as `stg_orders+` or `tag:finance`."""
        with self._current() as workspace:
            project = workspace.verifier.project
            everything = {id_ for id_, node in project.nodes.items() if node.runs_sql}
            return checks.check_project(
                workspace, select_nodes(project, [select]) if select.strip() else everything
            )

    def impact(self, target: str = "") -> str:
        """Show which models and dashboards a change reaches.

        Before an edit, pass `model` or `model.column` to see what reads it. After one, pass nothing to see
        what has changed since dbt last compiled the project, and whether that needs a person's review.
        """
        with self._current() as workspace:
            if target:
                text = explain_with(workspace.verifier, target, onward=True)
                return "\n".join([_shortened(text), *workspace.uncompiled(workspace.verifier.project.nodes)])
            return _impact_of_edits(workspace)

    def explain_column(self, column: str) -> str:
        """Show where `model.column` comes from, step by step, and which labels it carries and why."""
        with self._current() as workspace:
            text = _shortened(explain_with(workspace.verifier, column))
            return "\n".join([text, *workspace.uncompiled(workspace.verifier.project.nodes)])

    def warm_up(self) -> None:
        """Checks the whole project ahead of the next call. It gives way as soon as a call starts."""
        calls = self._calls
        with self._lock:
            self._workspace = self._workspace or Workspace(self._options)
            steps = self._workspace.warm_up()
        while self._calls == calls:
            with self._lock:
                if self._calls != calls or next(steps, self) is self:
                    return

    @contextmanager
    def _current(self) -> Iterator[Workspace]:
        self._calls += 1
        self.idle.clear()
        try:
            with self._lock:
                workspace, self._workspace = self._workspace, None  # A failure must not leave half an update.
                self._workspace = (
                    workspace if workspace and workspace.catch_up() else Workspace(self._options)
                )
                yield self._workspace
        finally:
            self.idle.set()


def _impact_of_edits(workspace: Workspace) -> str:
    before, after = workspace.baseline, workspace.verifier
    stale = [*workspace.uncompiled(after.project.nodes), *workspace.outdated_readers().values()]
    if not workspace.edited and not stale:
        return "No model has changed since dbt last compiled the project. Pass a model to see what reads it."
    ids = list(dict.fromkeys([*workspace.edited, *workspace.affected()]))
    ids = [id_ for id_ in ids if id_ in before.project.nodes or id_ in after.project.nodes]
    report = Report(tuple(map(after.verdict, workspace.affected())))
    both = [id_ for id_ in workspace.edited if id_ in before.project.nodes and id_ in after.project.nodes]
    impact = compare(before, after, report, ids, dict.fromkeys(both, "modified"), stale)
    # The decision comes last in the text, and must survive the cut.
    *details, decision = as_text(impact).split("\n\n")
    return "\n".join([click.unstyle(decision).rstrip(), _shortened("\n".join(details))])


def _shortened(text: str, most: int = _MOST_LINES) -> str:
    lines = [line for line in click.unstyle(text).splitlines() if line]
    more = [f"... and {count(len(lines) - most, 'more line')}"] if len(lines) > most else []
    return "\n".join([*lines[:most], *more])
