"""Checks the SQL that macros, hooks and materializations send while a node compiles or runs.

Only possible leaks are reported. A wrong name fails in the warehouse anyway, and most of this SQL works on
scratch tables that no catalog lists.
"""

import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any

from msgspec.structs import replace

from dbt_grounded.common.names import Relation
from dbt_grounded.findings import Finding, Verdict
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier
from dbt_grounded.plugin.intercept.adapter import Listener
from dbt_grounded.plugin.intercept.rows import without_values
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.sql.classification import (
    is_plain_query,
    may_be_script,
    may_define_names,
    may_move_data,
    may_shadow_names,
)

JINJA = "jinja"
"""The target, in findings and in `allow`, of rows that a macro fetches."""

_NEVER_PASTED = frozenset({"pre_hook", "post_hook", "sql_header", "meta", "docs", "description", "_extra"})
_OPENING_COMMENT = re.compile(r"\A\s*/\*.*?\*/", re.DOTALL)
_QUOTED = r"""["`\[]?{}["`\]]?"""

Check = Callable[[], Iterable[Finding]]


class StatementChecker(Listener):
    """`enforce` runs a check, and raises if its findings stop the node. `running` is dbt's node.

    `passed` is told of each trace whose SQL may now be sent.
    """

    def __init__(
        self,
        node: Node,
        running: Any,
        verifier: Verifier,
        enforce: Callable[[Check], None],
        passed: Callable[[Trace], None],
        would_stop: Callable[[Iterable[Finding]], bool],
    ) -> None:
        super().__init__()
        self.setup: list[str] = []
        """Statements that the node's query may depend on: a temporary table or USE, and what followed."""
        self._node, self._running, self._verifier, self._enforce = node, running, verifier, enforce
        self._passed, self._would_stop = passed, would_stop
        self._own: Trace | None = None
        """The node's trace, once it has passed."""
        self._judged: set[str] = set()
        self._earlier: list[str] = []
        """The statements so far that a later one may read from."""
        self._postponed: list[Check] = []
        self._last: Trace | None = None

    def cleared(self, trace: Trace) -> None:
        """The node passed with this SQL, so its hooks need no second check when they are sent."""
        self._own, compiled = trace, trace.compiled
        self._passed(trace)
        self._judged.update(sql.strip() for sql in (*compiled.before, *compiled.after))
        self._earlier += [
            sql for sql in compiled.before if may_define_names(sql) and sql not in self._earlier
        ]

    def start(self) -> None:
        """Call this just before the node's materialization runs."""
        self._catch_up()
        config = self._running.config
        self.suspect(
            [value for key, value in (vars(config) | config._extra).items() if key not in _NEVER_PASTED]
        )
        code = getattr(self._running, "compiled_code", None) or ""
        if not self._own and may_be_script(code):
            self.suspect(code)
        self.materializing = True

    def sending(self, sql: str) -> None:
        self._last = None
        if sql.strip() in self._judged:
            if may_define_names(sql) and sql.strip() not in self._earlier:
                self._earlier.append(sql.strip())
        elif may_move_data(sql) and not self._can_wait(sql):
            self._catch_up()
            self._enforce(partial(self._written, sql))
            if self._last:
                self._passed(self._last)

    def fetched(self, sql: str, table: Any) -> Any:
        """Jinja can disguise a value before pasting it into SQL, so reading a sensitive value is refused."""
        has_rows = table is None or bool(table.rows)
        if self._can_wait(sql):
            self._postponed.append(lambda: [*self._written(sql), *(self._fetched(sql) if has_rows else ())])
        elif has_rows:
            findings: list[Finding] = []

            def check() -> list[Finding]:
                findings.extend(self._fetched(sql))
                return [] if table is not None and self._would_stop(findings) else findings

            self._enforce(check)
            if findings and self._would_stop(findings):
                # The macro may want only the column names or the number of rows.
                return without_values(table, partial(self._enforce, lambda: findings))
        return table

    def returned(self, query: str, target: str) -> list[Finding]:
        """Findings for the sensitive columns in a query's result."""
        receiver = replace(self._stand_in(), kind="test", relation=Relation("", "", target))
        compiled = Compiled((query,), self._prelude(query))
        verdict, _ = self._verifier.try_out(
            receiver, compiled, lambda finding, _: finding.target == target or finding.outage
        )
        return _noted(verdict, query)

    def _can_wait(self, sql: str) -> bool:
        """A model that reads a watermark from its own table is checked once its SQL is known."""
        node = self._node
        compiling = node.kind == "model" and not node.ephemeral and not self._running.compiled
        return compiling and node.relation.name in sql and is_plain_query(sql)

    def _catch_up(self) -> None:
        while self._postponed:
            self._enforce(self._postponed.pop(0))

    def _fetched(self, sql: str) -> list[Finding]:
        if not self._last or not any(table.taints for table in self._last.inputs):
            return []
        results = self._last.scripts[-1].analysis.results
        return self.returned(self._simplified(sql), JINJA) if results and results[-1].target is None else []

    def _written(self, sent: str) -> list[Finding]:
        sql = self._simplified(sent)
        findings, self._last = self._try(sql)
        analysis = self._last.scripts[-1].analysis
        sensitive = any(table.taints for table in self._last.inputs)
        if analysis.failure or is_plain_query(sql) or not (sensitive or may_define_names(sql)):
            return findings
        self._earlier.append(sql)
        if any(map(may_shadow_names, self._earlier)):
            self.setup.append(sql)
            if query := self._own_query:  # The query was checked before this statement existed.
                findings += self._try(f"create table {self._running.relation_name} as\n{query}")[0]
        return findings

    def _try(self, sql: str) -> tuple[list[Finding], Trace]:
        verdict, trace = self._verifier.try_out(
            self._stand_in(),
            Compiled((), self._prelude(sql), (sql,)),
            lambda finding, trace: _may_leak(finding, trace) and not self._already_holds(finding),
        )
        return _noted(verdict, sql), trace

    def _already_holds(self, finding: Finding) -> bool:
        """Whether the data goes into a column of the node's own table that is known to hold it."""
        if not self._own or not finding.paths or finding.target.lower() != str(self._node.relation).lower():
            return False
        column = finding.name.lower()
        anywhere = column == "*" or (self._node.kind == "snapshot" and column.startswith("dbt_"))
        held = self._own.table.taints.origin_keys(() if anywhere else (column,))
        return all(column_path.key in held for column_path in finding.paths)

    def _prelude(self, sql: str) -> tuple[str, ...]:
        return tuple(earlier for earlier in self._earlier if earlier != sql)

    def _stand_in(self) -> Node:
        """A node for one statement. It sees the sender's table as an input, with the labels it will have."""
        node = self._node
        return Node(
            id=f"{node.id} (sent)",
            sender=node.id,
            kind="operation",
            parents=(*node.parents, node.id) if self._own else node.parents,
            **{
                name: getattr(node, name)
                for name in ("name", "version", "package", "path", "file", "placement")
            },
        )

    def _simplified(self, sql: str) -> str:
        """Replace the model's query, and the names of dbt's scratch copies of its table, with the table."""
        if not self._own or self._node.kind not in ("model", "snapshot", "seed"):
            return sql
        own = self._running.relation_name
        # A snapshot's table has more columns than its query, which would misalign the unions around it.
        for end in " \n);" if self._own_query and self._node.kind == "model" else "":
            sql = sql.replace(self._own_query + end, f"select * from {own}{end}")
        return self._scratch.sub(lambda found: f"{found['kind'] or ''}{own}", sql)

    @property
    def _own_query(self) -> str:
        has_one = self._own and self._node.kind in ("model", "snapshot") and not self._node.python
        return (self._running.compiled_code or "").strip() if has_one else ""

    @cached_property
    def _scratch(self) -> re.Pattern[str]:
        database, schema, name = map(re.escape, self._node.relation)
        temporary = r"((local|global)\s+)?temp(orary)?\s+(?P<kind>(table|view)\s+(if\s+not\s+exists\s+)?)"
        home = rf"({_QUOTED.format(database)}\.)?{_QUOTED.format(f'({schema}|dbt_temp)')}\."
        table = _QUOTED.format(rf"#?{name}__dbt_\w+")
        return re.compile(rf"""({temporary})?(?<![\w.'"`\[#])({home})?{table}""", re.IGNORECASE)


def _may_leak(finding: Finding, trace: Trace) -> bool:
    analysis = trace.scripts[-1].analysis
    sensitive = any(table.taints for table in trace.inputs)
    writes = [result for result in analysis.results if result.target]
    match finding.rule:
        case "unknown-table":
            outputs = [flow for write in writes for column in write.columns for flow in column.flows]
            copied = {
                analysis.tables[f.table].name.lower() for f in outputs + [f for w in writes for f in w.rest]
            }
            return finding.name.lower() in copied
        case "unknown-column":
            return sensitive and bool(writes)
        case "unverifiable":
            return finding.outage or (sensitive if analysis.failure else bool(writes or finding.spot))
    return finding.rule in ("sensitive-output", "sensitive-access")


def _noted(verdict: Verdict, sql: str) -> list[Finding]:
    if not verdict.findings and not verdict.waived:
        return []
    excerpt = " ".join(_OPENING_COMMENT.sub("", sql).split())
    note = f"It was sent as the node ran: {excerpt[:200]}{'...' if len(excerpt) > 200 else ''}"
    return [
        replace(finding, notes=(note, *finding.notes), spot=None, line=0, column=0, width=0, excerpt="")
        for finding in (*verdict.findings, *verdict.waived)
    ]
