"""The tools. Their docstrings are what an agent reads, and their replies are short enough to act on."""

import threading
from typing import Any

import click

from dbt_grounded.agents.mcp.workspace import Workspace
from dbt_grounded.answers import verify_data_grounding
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Verdict
from dbt_grounded.loading import ProjectOptions
from dbt_grounded.project.selection import select
from dbt_grounded.reports.explain.explain import explain_with
from dbt_grounded.reports.explain.search import describe_search
from dbt_grounded.reports.text import describe

_MOST_FINDINGS = 10
_MOST_MATCHES = 25
_MOST_LINES = 80


class Tools:
    def __init__(self, options: ProjectOptions) -> None:
        self._where = options
        self._workspace: Workspace | None = None
        self._lock = threading.RLock()

    def verify_sql(self, sql: str, path: str = "") -> str:
        """Check SQL before you save or run it: do its names exist, and does it expose personal data?

        It may use ref(), source() and the project's macros. Nothing is run. `path` is the file that it is
        meant for, such as models/marts/orders.sql, since policy can depend on that.
        """
        with self._lock:
            workspace = self._current()
            return _reply(workspace.try_sql(sql, path), workspace)

    def verify_model(self, model: str) -> str:
        """Check a dbt model, by name or file, as its file now stands. `dbt build` makes this same check."""
        with self._lock:
            workspace = self._current()
            project = workspace.verifier.project
            ids = sorted(select(project, [workspace.within(model) if model.endswith(".sql") else model]))
            if len(ids) > _MOST_FINDINGS:
                raise GroundedError(f"`{model}` matches {len(ids)} models. Name one.")
            for id_ in ids:
                if any(id_ in above.parents for above in project.ancestry([id_])):
                    raise GroundedError(f"`{project.nodes[id_].title}` depends on itself, which dbt refuses.")
            return "\n\n".join(_reply(workspace.verifier.verdict(id_), workspace) for id_ in ids)

    def explain_column(self, column: str) -> str:
        """Show where `model.column` comes from, step by step, and which labels it carries and why."""
        with self._lock:
            workspace = self._current()
            lines = click.unstyle(explain_with(workspace.verifier, column)).splitlines()
        more = [f"... and {len(lines) - _MOST_LINES} more lines"] if len(lines) > _MOST_LINES else []
        return "\n".join([*lines[:_MOST_LINES], *more, *_uncompiled(workspace)])

    def search_catalog(self, query: str) -> str:
        """Find the tables and columns that really exist, by words in their names or descriptions.

        When nothing matches, the data is not recorded: say so rather than invent a name.
        """
        with self._lock:
            result = self._current().verifier.catalog.search(query)
        return "\n".join(describe_search(query, result, _MOST_MATCHES))

    def verify_data_grounding(
        self, answer: str, data: str | list[Any] | dict[str, Any], question: str = ""
    ) -> str:
        """Check the numbers and comparisons in an answer against the rows that it came from, by arithmetic.

        `data` is a list of records, {"columns": [...], "rows": [[...]]}, or CSV or a Markdown table as text.
        """
        result = verify_data_grounding(answer, data, question=question or None)
        doubtful = sorted(
            (c for c in result.claims if c.verdict != "supported"), key=lambda claim: claim.verdict
        )
        lines = [
            f"{result.verdict}: {len(result.claims) - len(doubtful)} of {len(result.claims)} claims hold"
        ]
        for claim in doubtful[:_MOST_FINDINGS]:
            right = f" The rows say {claim.expected}: {claim.calculation}" if claim.expected else ""
            lines.append(f'{claim.verdict}: "{claim.text}"{right}')
        return "\n".join(lines)

    def warm_up(self) -> None:
        """Judge every model, one at a time so that a call never waits long."""
        with self._lock:
            workspace = self._current()
            workspace.try_sql("select 1", "")
        for id_ in [id_ for id_, node in workspace.verifier.project.nodes.items() if node.runs_sql]:
            with self._lock:
                workspace.verifier.verdict(id_)
        workspace.verifier.graph.save_analyses()

    def _current(self) -> Workspace:
        if not self._workspace or not self._workspace.catch_up():
            self._workspace = Workspace(self._where)
        return self._workspace


def _reply(verdict: Verdict, workspace: Workspace) -> str:
    stale = workspace.uncompiled
    lines = [f"{verdict.name}: {'unverified' if stale and not verdict.blocked else verdict.status}"]
    lines += [click.unstyle(describe(verdict, finding)) for finding in verdict.findings[:_MOST_FINDINGS]]
    if len(verdict.findings) > _MOST_FINDINGS:
        lines.append(f"... and {len(verdict.findings) - _MOST_FINDINGS} more findings")
    return "\n".join([*lines, *_uncompiled(workspace)])


def _uncompiled(workspace: Workspace) -> list[str]:
    files = ", ".join(workspace.uncompiled[:3])
    return [f"{files} changed since dbt compiled the project: run `dbt compile`."] if files else []
