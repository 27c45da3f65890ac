"""Judges the SQL that macros, hooks and materializations send while a node compiles or runs.

A wrong name there fails in the warehouse anyway, and most of it works on scratch tables that no catalog
lists. So only what may leak counts.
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
from dbt_grounded.plugin.intercept.adapter import MAY_MOVE_DATA, Listener
from dbt_grounded.project.model import Compiled, Node

JINJA = "jinja"
"""The target, in findings and in `allow`, of rows that a macro fetches."""

_NEVER_PASTED = frozenset({"pre_hook", "post_hook", "sql_header", "meta", "docs", "description", "_extra"})
_SETS_UP = re.compile(r"\b(create|use|declare|search_path|set\s+schema)\b|\binto\s+(temp|#)", re.IGNORECASE)
_RENAMES = re.compile(r"\b(temp|temporary|volatile|use|search_path|set\s+schema)\b|\s#\w", re.IGNORECASE)
_QUERY = re.compile(r"(\s|--[^\n]*\n)*(select|with)\b", re.IGNORECASE)
_CHANGES = re.compile(r"\b(into|insert|update|delete|merge)\b|;\s*\S", re.IGNORECASE)
_OPENING_COMMENT = re.compile(r"\A\s*/\*.*?\*/", re.DOTALL)
_QUOTED = r"""["`\[]?{}["`\]]?"""

Check = Callable[[], Iterable[Finding]]


class StatementChecker(Listener):
    """`enforce` runs a check, and raises if its findings stop the node. `running` is dbt's node."""

    def __init__(
        self,
        node: Node,
        running: Any,
        verifier: Verifier,
        enforce: Callable[[Check], None],
        would_stop: Callable[[Iterable[Finding]], bool],
    ) -> None:
        super().__init__()
        self.setup: list[str] = []
        """The statements since one changed what names mean, as a temporary table or USE does."""
        self._node, self._running, self._verifier, self._enforce = node, running, verifier, enforce
        self._would_stop = would_stop
        self._own: Trace | None = None
        """The facts about the node, once it has passed."""
        self._judged: set[str] = set()
        self._earlier: list[str] = []
        """The statements so far that a later one may read from."""
        self._postponed: list[Check] = []
        self._last: Trace | None = None

    def cleared(self, trace: Trace) -> None:
        """The node passed with this SQL, which need not be judged again as it is sent."""
        self._own, compiled = trace, trace.compiled
        self._judged.update(sql.strip() for sql in (*compiled.before, *compiled.after))
        self._earlier += [sql for sql in compiled.before if _SETS_UP.search(sql) and sql not in self._earlier]

    def start(self) -> None:
        """The node's materialization is next."""
        self._catch_up()
        config = self._running.config
        self.suspect(
            [value for key, value in (vars(config) | config._extra).items() if key not in _NEVER_PASTED]
        )
        code = getattr(self._running, "compiled_code", None) or ""
        if not self._own and re.search(r";\s*\S", code):
            self.suspect(code)
        self.materializing = True

    def sending(self, sql: str) -> None:
        self._last = None
        if sql.strip() in self._judged:
            if _SETS_UP.search(sql) and sql.strip() not in self._earlier:
                self._earlier.append(sql.strip())
        elif MAY_MOVE_DATA.search(sql) and not self._can_wait(sql):
            self._catch_up()
            self._enforce(partial(self._written, sql))

    def fetched(self, sql: str, table: Any) -> None:
        """Jinja can disguise a value before it pastes it into SQL, so reading one is what counts."""
        has_rows = table is None or bool(table.rows)
        if self._can_wait(sql):
            self._postponed.append(lambda: [*self._written(sql), *(self._fetched(sql) if has_rows else ())])
        elif has_rows:
            self._enforce(partial(self._withheld, sql, table))

    def returned(self, query: str, target: str) -> list[Finding]:
        """What is sensitive in the rows of a query."""
        receiver = replace(self._stand_in(), kind="test", relation=Relation("", "", target))
        compiled = Compiled((query,), self._prelude(query))
        verdict, _ = self._verifier.try_out(
            receiver, compiled, lambda finding, _: finding.target == target or finding.outage
        )
        return _noted(verdict, query)

    def _can_wait(self, sql: str) -> bool:
        """An incremental model asks its own table for a watermark, before its SQL says what that holds."""
        node = self._node
        compiling = node.kind == "model" and not node.ephemeral and not self._running.compiled
        return compiling and node.relation.name in sql and _is_query(sql)

    def _catch_up(self) -> None:
        while self._postponed:
            self._enforce(self._postponed.pop(0))

    def _withheld(self, sql: str, table: Any) -> list[Finding]:
        """A macro may want only the columns' names or the number of rows, so only a value stops it."""
        findings = self._fetched(sql)
        if table is None or not self._would_stop(findings):
            return findings
        stop = partial(self._enforce, lambda: findings)
        for row in table.rows:
            row._values = _Withheld(len(row), stop)  # Every way to a value in agate leads here.
        return []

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
        if analysis.failure or _is_query(sql) or not (sensitive or _SETS_UP.search(sql)):
            return findings
        self._earlier.append(sql)
        if any(map(_RENAMES.search, self._earlier)):
            self.setup.append(sql)
            if query := self._own_query:  # It was judged without this.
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
        """A materialization moves a model's rows between its own tables. Readers know only their columns."""
        if not self._own or not finding.paths or finding.target.lower() != str(self._node.relation).lower():
            return False
        column = finding.name.lower()
        anywhere = column == "*" or (self._node.kind == "snapshot" and column.startswith("dbt_"))
        held = {taint.origin.key for _, taint in self._own.table.taints.around(() if anywhere else (column,))}
        return all(column_path.key in held for column_path in finding.paths)

    def _prelude(self, sql: str) -> tuple[str, ...]:
        return tuple(earlier for earlier in self._earlier if earlier != sql)

    def _stand_in(self) -> Node:
        """To it the node's own table is one like any other, with all the labels that it is going to have."""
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
        """The model's query, and dbt's scratch copies of its table, are all the model."""
        if not self._own or self._node.kind not in ("model", "snapshot", "seed"):
            return sql
        own = self._running.relation_name
        for end in " \n);" if self._own_query else "":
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


class _Withheld(list[Any]):
    """In place of a row's values. It is a list so that `tojson` tries to read it too."""

    def __init__(self, length: int, stop: Callable[[], None]) -> None:
        super().__init__()
        self._length, self._stop = length, stop

    def __len__(self) -> int:
        return self._length

    def _read(self, *_: object) -> Any:
        self._stop()

    __getitem__ = __iter__ = __reversed__ = __contains__ = __repr__ = __eq__ = __ne__ = _read
    __add__ = __radd__ = __mul__ = index = count = _read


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
    return finding.rule == "sensitive-output"


def _is_query(sql: str) -> bool:
    return bool(_QUERY.match(sql)) and not _CHANGES.search(sql)


def _noted(verdict: Verdict, sql: str) -> list[Finding]:
    if not verdict.findings and not verdict.waived:
        return []
    excerpt = " ".join(_OPENING_COMMENT.sub("", sql).split())
    note = f"It was sent as the node ran: {excerpt[:200]}{'...' if len(excerpt) > 200 else ''}"
    return [
        replace(finding, notes=(note, *finding.notes), spot=None, line=0, column=0, width=0, excerpt="")
        for finding in (*verdict.findings, *verdict.waived)
    ]
