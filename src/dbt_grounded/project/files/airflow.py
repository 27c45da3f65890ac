"""The SQL that a DAG gives to operators, hooks and cursors: a script for each task or call."""

import ast
import re
from collections.abc import Iterator

from msgspec import Struct

from dbt_grounded.project.files.constants import Constants, Names, Value, callee
from dbt_grounded.project.files.embedded import EmbeddedScript, Source, Statement
from dbt_grounded.project.files.search_path import SUFFIXES, SearchPath
from dbt_grounded.project.files.templates import render
from dbt_grounded.project.files.text import Text, UnknownError, outside_quotes
from dbt_grounded.project.files.walk import Walk

_SQL_ARGUMENTS = {"sql", "hql", "sql_query", "select_query", "preoperator", "postoperator"}
_DATABASE = re.compile(
    r"(?i)sql|dbapi|[oj]dbc|postgres|athena|redshift|bigquery|trino|presto|snowflake|hive|databricks|duckdb"
    r"|oracle|vertica|teradata|clickhouse|exasol|impala|druid|drill|basehook"
)
_MAKE_A_TASK = {"partial", "expand", "__init__"}
_HOOK_METHODS = {"run", "run_query", "query", "execute", "executemany", "copy_expert"}
_SQL_METHODS = {"get_records", "get_first", "get_pandas_df", "get_df", "read_sql", "read_sql_query"}
_CONNECTION = re.compile(r"(?i)hook|cursor|engine|\bdb\b|(\b|_)(cur|con|conn|connection)(\b|_)")
_READS_LIKE_SQL = re.compile(
    r"(?i)\b(select\b.*\bfrom|(insert|merge)\s+into|delete\s+from|update\b.*\bset)\b", re.S
)
_BIND = outside_quotes(r"%\(\w+\)s|%s(?!\w)|%%")


class _Hook(Struct):
    """The value of a hook, and of the connections and cursors that it hands out."""

    takes_sql: bool


class Airflow:
    def __init__(self, source: Source, constants: Constants, walk: Walk) -> None:
        self._source, self._constants, self._walk = source, constants, walk
        self._path = SearchPath(source.path)
        self._params: dict[str, Value] = {}
        self._found: list[tuple[str, list[Statement], dict[str, Value] | None]] = []
        """A name, the SQL, and `params` if the SQL is a template."""

    def visit(self, node: ast.AST, names: Names) -> Value | None:
        if isinstance(node, ast.Return) and node.value and self._in_sql_task:
            self._add(self._caller, self._walk.value(node.value, names), node.value, dict(self._params))
        if not isinstance(node, ast.Call):
            return None
        name = callee(node)
        keywords = {each.arg or "**": each.value for each in node.keywords}
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
        if name in ("DAG", "dag"):
            self._dag(self._given(keywords, names))
        elif name.endswith(("Operator", "Sensor")) or name in _MAKE_A_TASK or "task_id" in keywords:
            self._operator(node, self._given(keywords, names))
        elif name in _SQL_METHODS or name in _HOOK_METHODS:
            given = (keywords.get(key) for key in ("sql", "query", "statement", "operation"))
            sql = next(filter(None, given), node.args[0] if node.args else None)
            if sql and (name in _SQL_METHODS or self._sends_sql(receiver, sql, names)):
                self._add(self._caller, self._walk.value(sql, names), sql, None)
        elif name.endswith("Hook") or name == "Client":
            return _Hook(bool(_DATABASE.search(ast.unparse(node.func))))
        elif receiver and isinstance(hook := self._walk.value(receiver, names), _Hook):
            return hook
        return None

    def scripts(self) -> Iterator[EmbeddedScript]:
        for name, statements, params in self._found:
            title = ".".join(filter(None, (self._source.path.stem, name)))
            inline: list[Statement] = []
            for statement in statements:
                if params is None or isinstance(statement, UnknownError):
                    inline.append(_bound(statement))
                elif not statement.value.endswith(SUFFIXES):
                    inline.append(self._rendered(statement, params))
                elif file := self._path.find(statement.value):
                    yield EmbeddedScript(title, file, [self._rendered(Text.written(file.code), params)])
                else:
                    reason = f"is in `{statement.value}`, which is not a text file on the DAG's search path"
                    inline.append(UnknownError(reason, statement.start))
            if inline:
                yield EmbeddedScript(title, self._source, inline)

    def _given(self, keywords: dict[str, ast.expr], names: Names) -> dict[str, Value]:
        given = {key: self._walk.value(value, names) for key, value in keywords.items()}
        return spread | given if isinstance(spread := given.get("**"), dict) else given

    def _dag(self, given: dict[str, Value]) -> None:
        if isinstance(params := given.get("params"), dict):
            self._params |= params
        paths = given.get("template_searchpath", [])
        for path in paths if isinstance(paths, list) else [paths]:
            self._path.add(path.value if isinstance(path, Text) else None)

    def _operator(self, call: ast.Call, given: dict[str, Value]) -> None:
        operator = ast.unparse(call.func)
        values = [given[key] for key in sorted(_SQL_ARGUMENTS & given.keys())]
        if _DATABASE.search(operator):
            job = given.get("configuration")
            if isinstance(job, dict):
                job = query.get("query") if isinstance(query := job.get("query"), dict) else query
            values += filter(None, (given.get("query"), job))
            if not values and isinstance(given.get("**"), UnknownError):
                values.append(given["**"])
        task, params = given.get("task_id"), given.get("params") or {}
        name = task.value if isinstance(task, Text) else self._caller
        # Params that are not known may override any of the DAG's.
        self._add(name, values, call, self._params | params if isinstance(params, dict) else {})

    def _add(self, name: str, sql: Value, node: ast.expr, params: dict[str, Value] | None) -> None:
        def statements(value: Value) -> list[Statement]:
            if isinstance(value, list):
                return [each for item in value for each in statements(item)]
            return [value if isinstance(value, Text | UnknownError) else self._constants.unknown(node)]

        self._found.append((name, statements(sql), params))

    def _sends_sql(self, receiver: ast.expr | None, argument: ast.expr, names: Names) -> bool:
        """Whether the call sends SQL, judged by its argument or its receiver: many objects have a `run`."""
        value = self._walk.value(argument, names)
        if _READS_LIKE_SQL.search(value.value if isinstance(value, Text) else ast.unparse(argument)):
            return True
        if receiver and isinstance(hook := self._walk.value(receiver, names), _Hook):
            return hook.takes_sql
        return bool(receiver and _CONNECTION.search(ast.unparse(receiver)))

    @property
    def _in_sql_task(self) -> bool:
        decorators = self._walk.function.decorator_list if self._walk.function else ()
        return any(re.match(r"task\.sql\b", ast.unparse(each)) for each in decorators)

    @property
    def _caller(self) -> str:
        return self._walk.function.name if self._walk.function else ""

    def _rendered(self, template: Text, params: dict[str, Value]) -> Statement:
        try:
            return _bound(render(template, params, self._path))
        except UnknownError as error:
            return error


def _bound(statement: Statement) -> Statement:
    """A bind parameter of `%s` style is a value. SQL's parser knows the other styles."""
    if isinstance(statement, UnknownError):
        return statement
    return statement.sub(_BIND, lambda match: match["bare"] and ("%" if match[0] == "%%" else "(null)"))
