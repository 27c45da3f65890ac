"""Judges the SQL that macros, hooks and materializations send while a node compiles or runs."""

import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.flow.trace import Trace
from dbt_grounded.names import Relation
from dbt_grounded.pipeline import Verifier
from dbt_grounded.plugin.wiretap import MAY_MOVE_DATA, Listener
from dbt_grounded.project.model import Compiled, Node

JINJA = "jinja"
"""The target, in findings and in `allow`, of rows that a macro fetches."""

_HARMLESS_CONFIG = frozenset({"pre_hook", "post_hook", "sql_header", "meta", "docs", "description", "tags"})
_SETS_SOMETHING_UP = re.compile(r"\b(create|use|declare|search_path|into\s+(temp|#))", re.IGNORECASE)
_QUOTED = r"""["`\[]?{}["`\]]?"""

Object = Callable[[Callable[[], Iterable[Finding]]], None]
"""Runs a check, and raises if its findings stop the node."""


class Sentry(Listener):
    def __init__(self, node: Node, running: Any, verifier: Verifier, object_: Object) -> None:
        super().__init__()
        self._node, self._running, self._verifier, self._object = node, running, verifier, object_
        self._judged: set[str] = set()
        self._earlier: list[str] = []
        """The statements that later ones may depend on, such as one that fills a temporary table."""
        self._verdict: Verdict | None = None
        self._last: Trace | None = None

    def cleared(self, verdict: Verdict, compiled: Compiled) -> None:
        """The node passed with this SQL, which need not be judged again as it is sent."""
        self._verdict = verdict
        self._judged.update(sql.strip() for sql in (*compiled.before, *compiled.after))
        self._earlier += [sql for sql in compiled.before if _SETS_SOMETHING_UP.search(sql)]

    def suspect_config(self) -> None:
        config = self._running.config
        given = vars(config) | config._extra
        self.suspect([given[key] for key in given.keys() - _HARMLESS_CONFIG - {"_extra", "materialized"}])
        code = getattr(self._running, "compiled_code", None) or ""
        if not self._verdict and re.search(r";\s*\S", code):
            self.suspect(code)

    def sending(self, sql: str) -> None:
        self._last = None
        if sql.strip() in self._judged:
            if _SETS_SOMETHING_UP.search(sql) and sql.strip() not in self._earlier:
                self._earlier.append(sql.strip())
        elif MAY_MOVE_DATA.search(sql):
            self._object(lambda: self._written(self._simplified(sql)))

    def fetched(self, sql: str, table: Any) -> None:
        """Jinja can disguise a value before it pastes it into SQL, so the fetch itself is what counts."""
        if not self._last or not any(read.taints for read in self._last.inputs):
            return
        results = self._last.scripts[-1].analysis.results
        if results and results[-1].target is None and (table is None or table.rows):
            self._object(lambda: self.returned(self._simplified(sql), JINJA))

    def returned(self, query: str, target: str) -> list[Finding]:
        """What is sensitive in the rows of a query."""
        receiver = replace(self._stand_in, kind="test", relation=Relation("", "", target))
        verdict, _ = self._verifier.try_out(receiver, Compiled((query,), self._prelude(query)))
        leaks = [f for f in verdict.findings if f.target == target or f.outage]
        return [_noted(finding, query) for finding in leaks]

    def _written(self, sql: str) -> list[Finding]:
        verdict, trace = self._verifier.try_out(self._stand_in, Compiled((), self._prelude(sql), (sql,)))
        self._last = trace
        sensitive = any(table.taints for table in trace.inputs)
        analysis = trace.scripts[-1].analysis
        if not analysis.failure and (_SETS_SOMETHING_UP.search(sql) or (sensitive and not _is_query(sql))):
            self._earlier.append(sql)
        return [_noted(f, sql) for f in verdict.findings if self._counts(f, trace, sensitive)]

    def _counts(self, finding: Finding, trace: Trace, sensitive: bool) -> bool:
        """A wrong name fails in the warehouse anyway. Here only what may leak matters."""
        analysis = trace.scripts[-1].analysis
        if finding.outage:
            return True
        if finding.rule == "sensitive-output":
            return not self._already_holds(finding)
        writes = [result for result in analysis.results if result.target is not None]
        if finding.rule == "unknown-table":
            flows = (
                flow for r in writes for flows in (r.rest, *(c.flows for c in r.columns)) for flow in flows
            )
            return any(analysis.tables[flow.table].name.lower() == finding.name.lower() for flow in flows)
        if finding.rule == "unverifiable":
            return (
                sensitive if analysis.failure else bool(writes) or len(analysis.gaps) > len(analysis.results)
            )
        return finding.rule == "unknown-column" and sensitive and bool(writes)

    def _already_holds(self, finding: Finding) -> bool:
        """A materialization moves a model's rows between its own tables."""
        if not self._verdict or finding.target.lower() != str(self._node.relation).lower():
            return False
        held = {trail.key for exposure in self._verdict.exposures for trail in exposure.trails}
        return all(trail.key in held or trail.key.startswith(f"{self._node.id}.") for trail in finding.trails)

    def _prelude(self, sql: str) -> tuple[str, ...]:
        return tuple(earlier for earlier in self._earlier if earlier != sql)

    def _simplified(self, sql: str) -> str:
        """The model's query, and dbt's scratch copies of its table, are all the model."""
        if not self._verdict or self._node.kind not in ("model", "snapshot", "seed"):
            return sql
        own = self._running.relation_name
        if query := (getattr(self._running, "compiled_code", None) or "").strip():
            sql = sql.replace(query, f"select * from {own}")
        return self._scratch.sub(lambda _: own, sql)

    @cached_property
    def _scratch(self) -> re.Pattern[str]:
        database, schema, name = map(re.escape, self._node.relation)
        home = rf"({_QUOTED.format(database)}\.)?{_QUOTED.format(f'({schema}|dbt_temp)')}\."
        table = _QUOTED.format(rf"#?{name}__dbt_\w+")
        return re.compile(rf"""(?<![\w.'"`\[#])({home})?{table}""", re.IGNORECASE)

    @cached_property
    def _stand_in(self) -> Node:
        """To it the node's own table is one like any other, with all the labels that it is going to have."""
        node = self._node
        parents = (*node.parents, node.id) if self._verdict else node.parents
        return replace(
            node,
            id=f"{node.id} (sent)",
            kind="operation",
            relation=Relation("", "", ""),
            parents=parents,
            python=False,
            ephemeral=False,
            columns=(),
            added_columns=(),
        )


def _is_query(sql: str) -> bool:
    return sql.lstrip().lower().startswith("select") and not re.search(r"(?i)\binto\b|;\s*\S", sql)


def _noted(finding: Finding, sql: str) -> Finding:
    excerpt = " ".join(sql.split())
    note = f"It was sent as the node ran: {excerpt[:200]}{'...' if len(excerpt) > 200 else ''}"
    notes = tuple(each for each in finding.notes if each != "It is in a hook.")
    return replace(finding, notes=(note, *notes), spot=None, line=0, column=0, width=0, excerpt="")
