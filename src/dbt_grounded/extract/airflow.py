"""The SQL that a DAG gives to operators, hooks and cursors: a script for each task or call."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from msgspec import Struct

from dbt_grounded.extract.constants import Constants, Names, Value, callee
from dbt_grounded.extract.embedded import Script, Source, Statement
from dbt_grounded.extract.templates import SUFFIXES, render
from dbt_grounded.extract.text import Text, UnknownError, outside_quotes
from dbt_grounded.extract.walk import Walk

_SQL_ARGUMENTS = {"sql", "hql", "sql_query", "select_query", "preoperator", "postoperator"}
_DATABASE = re.compile(
    r"(?i)sql|dbapi|[oj]dbc|postgres|athena|redshift|bigquery|trino|presto|snowflake|hive|databricks|duckdb"
    r"|oracle|vertica|teradata|clickhouse|exasol|impala|druid|drill|basehook"
)
_HOOK_METHODS = {"run", "run_query", "query", "execute", "executemany", "copy_expert"}
_SQL_METHODS = {"get_records", "get_first", "get_pandas_df", "get_df", "read_sql", "read_sql_query"}
_CONNECTION = re.compile(r"(?i)hook|cursor|engine|session|\bdb\b|(\b|_)(cur|con|conn|connection)(\b|_)")
_BIND = outside_quotes(r"%\(\w+\)s|%s(?!\w)|%%")


class _Hook(Struct):
    """The value of a hook, and of the connections and cursors that it hands out."""

    takes_sql: bool


class Airflow:
    def __init__(self, source: Source, constants: Constants, walk: Walk) -> None:
        self._source, self._constants, self._walk = source, constants, walk
        self._folders = [source.path.parent]
        self._params: dict[str, Value] = {}
        self._found: list[tuple[str, list[Statement], dict[str, Value] | None]] = []
        """A name, the SQL, and `params` if the SQL is a template."""

    def visit(self, node: ast.expr, names: Names) -> Value | None:
        if not isinstance(node, ast.Call):
            return None
        name = callee(node)
        keywords = {each.arg or "**": each.value for each in node.keywords}
        receiver = node.func.value if isinstance(node.func, ast.Attribute) else None
        if name in ("DAG", "dag"):
            self._dag(self._given(keywords, names))
        elif name.endswith(("Operator", "Sensor")) or name in ("partial", "expand") or "task_id" in keywords:
            self._operator(node, self._given(keywords, names))
        elif name in _SQL_METHODS or (name in _HOOK_METHODS and receiver and self._connects(receiver, names)):
            given = (keywords.get(key) for key in ("sql", "query", "statement", "operation"))
            if sql := next(filter(None, given), node.args[0] if node.args else None):
                statements = self._statements(self._walk.value(sql, names), sql)
                self._found.append((self._caller, list(statements), None))
        elif name.endswith("Hook"):
            return _Hook(bool(_DATABASE.search(name)))
        elif receiver and isinstance(hook := self._walk.value(receiver, names), _Hook):
            return hook
        return None

    def scripts(self) -> Iterator[Script]:
        for name, statements, params in self._found:
            title = ".".join(filter(None, (self._source.path.stem, name)))
            inline: list[Statement] = []
            for statement in statements:
                if params is None or isinstance(statement, UnknownError):
                    inline.append(_bound(statement))
                elif not statement.value.endswith(SUFFIXES):
                    inline.append(self._rendered(statement, params))
                elif file := self._file(statement.value):
                    yield Script(title, file, [self._rendered(Text.written(file.code), params)])
                else:
                    reason = f"is in `{statement.value}`, which is not a UTF-8 file on the DAG's search path"
                    inline.append(UnknownError(reason, statement.start))
            if inline:
                yield Script(title, self._source, inline)

    def _given(self, keywords: dict[str, ast.expr], names: Names) -> dict[str, Value]:
        given = {key: self._walk.value(value, names) for key, value in keywords.items()}
        return spread | given if isinstance(spread := given.get("**"), dict) else given

    def _dag(self, given: dict[str, Value]) -> None:
        if isinstance(params := given.get("params"), dict):
            self._params |= params
        paths = given.get("template_searchpath")
        for path in paths if isinstance(paths, list) else [paths]:
            # It names a folder on the scheduler, whose last parts are likely the same here.
            parts = PurePosixPath(path.value.lstrip("/")).parts if isinstance(path, Text) else ()
            above = self._source.path.absolute().parents[:3]
            self._folders += [each.joinpath(*parts[cut:]) for cut in range(len(parts)) for each in above]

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
        task, params = given.get("task_id"), given.get("params")
        name = task.value if isinstance(task, Text) else self._caller
        statements = [each for value in values for each in self._statements(value, call)]
        self._found.append((name, statements, params if isinstance(params, dict) else {}))

    def _statements(self, value: Value, node: ast.expr) -> Iterator[Statement]:
        for item in value if isinstance(value, list) else [value]:
            yield item if isinstance(item, Text | UnknownError) else self._constants.unknown(node)

    def _connects(self, receiver: ast.expr, names: Names) -> bool:
        hook = self._walk.value(receiver, names)
        return hook.takes_sql if isinstance(hook, _Hook) else bool(_CONNECTION.search(ast.unparse(receiver)))

    @property
    def _caller(self) -> str:
        return self._walk.function.name if self._walk.function else ""

    def _rendered(self, template: Text, params: dict[str, Value]) -> Statement:
        try:
            return _bound(render(template, self._params | params, self._folders))
        except UnknownError as error:
            return error

    def _file(self, name: str) -> Source | None:
        for file in (Path(folder, name.lstrip("/")) for folder in self._folders):
            try:
                return Source(file, file.read_text("utf-8-sig"))
            except (OSError, ValueError):
                continue
        return None


def _bound(statement: Statement) -> Statement:
    """A bind parameter of `%s` style is a value. SQL's parser knows the other styles."""
    if isinstance(statement, UnknownError):
        return statement
    return statement.sub(_BIND, lambda match: match["bare"] and ("%" if match[0] == "%%" else "(null)"))
