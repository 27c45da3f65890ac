"""The SQL that a job gives to `spark.sql`: one script a file, since temporary views outlive a statement."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dbt_grounded.project.files.constants import Constants, Names, Value, callee
from dbt_grounded.project.files.embedded import EmbeddedScript, Source, Statement
from dbt_grounded.project.files.text import Text, UnknownError, joined, outside_quotes
from dbt_grounded.project.files.walk import Walk

_VIEW_METHODS = {
    *("createOrReplaceTempView", "createTempView", "registerTempTable"),
    *("createOrReplaceGlobalTempView", "createGlobalTempView"),
}
_KEEPS_COLUMNS = {
    *("cache", "persist", "checkpoint", "repartition", "coalesce", "alias", "hint"),
    *("filter", "where", "limit", "sample", "distinct", "dropDuplicates", "orderBy", "sort"),
}
_SHOWS_NO_ROWS = {"count", "unpersist", "printSchema", "explain", "isEmpty", "cache", "persist"}
_CREATES_VIEW = re.compile(r"(?is)(?:\s|--[^\n]*\n)*create\s+[a-z\s]*?temp(?:orary)?\s+view\s+`?(\w+)")
_NOT_SQL = UnknownError("", 0)
"""Of a DataFrame that was made by other means. Only SQL that reads it is a finding."""


@dataclass(eq=False)
class _Frame:
    """A DataFrame that has the columns of a query."""

    sql: Statement
    leaves: bool
    """Its rows may be used for something other than a view."""
    viewed: bool = False


@dataclass(eq=False)
class _Step:
    frame: _Frame
    view: str = ""
    """The view that is made of the frame. Without one, this is where the frame's own query runs."""


class PySpark:
    def __init__(self, source: Source, tree: ast.Module, constants: Constants, walk: Walk) -> None:
        self._source, self._constants, self._walk = source, constants, walk
        self._parents = {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
        self._escaping = {
            node.id
            for node in self._parents
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and not self._stays(node, False)
        }
        self._steps: list[_Step] = []

    def visit(self, node: ast.AST, names: Names) -> Value | None:
        if isinstance(node, ast.Attribute):
            if node.attr in ("write", "writeTo") and (frame := self._frame(node.value, names)):
                frame.leaves = True
            return None
        if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
            return None
        method, receiver = callee(node), node.func.value
        given = node.args or [each.value for each in node.keywords if each.arg in ("sqlQuery", "name")]
        if method in _KEEPS_COLUMNS:
            return self._frame(receiver, names)
        if method == "sql" and given:
            frame = _Frame(self._query(node, given[0], names), leaves=not self._stays(node, True))
        elif method == "table" and given and "spark" in ast.unparse(receiver).lower():
            table = self._statement(given[0], names)
            frame = _Frame(joined(["select * from ", table]) if isinstance(table, Text) else table, False)
            frame.viewed = True  # It counts as a query only if its rows are used.
        elif method in _VIEW_METHODS and given:
            self._register(receiver, self._statement(given[0], names), names)
            return None
        else:
            return None
        self._steps.append(_Step(frame))
        return frame

    def scripts(self) -> Iterator[EmbeddedScript]:
        statements: list[Statement] = []
        unknown: dict[str, bool] = {}
        for step in self._in_order():
            sql, view = step.frame.sql, _view_made_by(step)
            if not step.view and step.frame.viewed and not step.frame.leaves:
                continue
            if isinstance(sql, Text) and (read := [v for v in _tables(step) if unknown.get(v)]):
                reason = f"reads the view `{read[0]}`, whose columns are known only at run time"
                sql = UnknownError(reason, sql.start)
            if isinstance(sql, Text) and step.view:
                sql = joined([f"create or replace temporary view {step.view} as ", sql])
            unknown[view] = isinstance(sql, UnknownError)
            if sql is not _NOT_SQL:
                statements.append(_without_global_temp(sql))
        if statements:
            yield EmbeddedScript(self._source.path.stem, self._source, statements)

    def _in_order(self) -> list[_Step]:
        """A function may be written above the one that makes its views."""
        makers: dict[str, _Step] = {}
        for step in self._steps:
            makers.setdefault(_view_made_by(step), step)
        ordered: dict[_Step, None] = {}
        seen: set[_Step] = set()

        def add(step: _Step) -> None:
            if step not in seen:
                seen.add(step)
                for name in _tables(step):
                    if name in makers and name not in _tables(makers[name]):
                        add(makers[name])
                ordered[step] = None

        for step in self._steps:
            add(step)
        return list(ordered)

    def _register(self, receiver: ast.expr, name: Statement, names: Names) -> None:
        frame = self._frame(receiver, names) or _Frame(_NOT_SQL, leaves=False)
        if isinstance(name, Text):
            frame.viewed = True
            self._steps.append(_Step(frame, name.value.lower()))

    def _query(self, call: ast.Call, query: ast.expr, names: Names) -> Statement:
        """With keywords, `{name}` is a value, or a DataFrame or column that we do not know."""
        sql = self._statement(query, names)
        given = {each.arg: each.value for each in call.keywords if each.arg not in ("args", "sqlQuery")}
        if isinstance(sql, UnknownError) or not given:
            return sql

        def fill(match: re.Match[str]) -> Text | str:
            node = given.get(match[1], call)
            if (frame := self._frame(node, names)) and isinstance(frame.sql, Text):
                return joined(["(", frame.sql, "\n)"])
            self._constants.text(node, names)
            return "null"

        try:
            return sql.sub(r"\{([^{}]*)\}", fill)
        except UnknownError as error:
            return error

    def _statement(self, node: ast.expr, names: Names) -> Statement:
        value = self._walk.value(node, names)
        return value if isinstance(value, Text | UnknownError) else self._constants.unknown(node)

    def _frame(self, node: ast.expr, names: Names) -> _Frame | None:
        value = self._walk.value(node, names) if isinstance(node, ast.Name | ast.Call) else None
        return value if isinstance(value, _Frame) else None

    def _stays(self, node: ast.AST, through_names: bool) -> bool:
        """Whether all that happens to this value is that it becomes a view."""
        match parent := self._parents[node]:
            case ast.Attribute(attr=method) if method in _KEEPS_COLUMNS:
                return self._stays(self._parents[parent], through_names)
            case ast.Attribute(attr=method):
                return method in _VIEW_METHODS | _SHOWS_NO_ROWS
            case ast.Assign(targets=[ast.Name(id=name)]):
                return through_names and name not in self._escaping
        return isinstance(parent, ast.Expr)


def _view_made_by(step: _Step) -> str:
    created = isinstance(step.frame.sql, Text) and _CREATES_VIEW.match(step.frame.sql.value)
    return step.view or (created[1].lower() if created else "")


def _tables(step: _Step) -> list[str]:
    """The unqualified names that it may read as tables."""
    sql = step.frame.sql.value.lower() if isinstance(step.frame.sql, Text) else ""
    name = r"`?(?:global_temp\.)?\w+\b(?![.(])"
    lists = re.findall(rf"\b(?:from|join|using)\s+((?:[\w.`]+(?:\s+as)?(?:\s+\w+)?\s*,\s*)*{name})", sql)
    return [
        item.split()[0].strip("`").removeprefix("global_temp.") for each in lists for item in each.split(",")
    ]


def _without_global_temp(sql: Statement) -> Statement:
    if isinstance(sql, UnknownError):
        return sql
    return sql.sub(outside_quotes(r"\bglobal_temp\."), lambda match: match["bare"] and "")
