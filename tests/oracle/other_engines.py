"""Engines for long runs only. Each needs its own client: pyspark, chdb, pymysql, trino or zetasql."""

import json
import logging
import os
import tempfile
from importlib.metadata import version

from tests.oracle import schema
from tests.oracle.engines import ROWS, SECONDS, Answer, Engine, fetched
from tests.oracle.grammar import grammar_of


class Spark(Engine):
    dialect = "spark"
    database = "spark_catalog"
    name_errors = (
        r"UNRESOLVED_(COLUMN|USING|FIELD)|AMBIGUOUS_(REFERENCE|COLUMN|LATERAL)|TABLE_OR_VIEW_NOT_FOUND"
        r"|FIELD_NOT_FOUND|CANNOT_RESOLVE_STAR_EXPAND"
    )
    create_table = "create view {} as {}"

    def __init__(self, stack):
        from py4j.protocol import Py4JJavaError
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession

        logging.disable()  # It logs each refusal at length.
        os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
        settings = {
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.ui.enabled": False,
            "spark.ui.showConsoleProgress": False,
            "spark.log.level": "OFF",
            "spark.sql.warehouse.dir": stack.enter_context(tempfile.TemporaryDirectory()),
            "spark.sql.shuffle.partitions": 1,
            "spark.sql.adaptive.enabled": False,
            "spark.sql.codegen.wholeStage": False,
            "spark.sql.codegen.factoryMode": "NO_CODEGEN",
        }
        self.session = stack.enter_context(
            SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
        )
        self.error = (PySparkException, Py4JJavaError)
        self.version = self.session.version
        self.execute(f"create schema {schema.SCHEMA}")
        self.execute(f"use {schema.SCHEMA}")
        self.load()

    def execute(self, sql):
        frame = self.session.sql(sql)
        return Answer(frame.columns, frame.take(ROWS))


class ClickHouse(Engine):
    dialect = "clickhouse"
    error = RuntimeError
    name_errors = r"UNKNOWN_IDENTIFIER|UNKNOWN_TABLE|AMBIGUOUS_IDENTIFIER"
    create_table = "create table {} engine = Memory as {}"

    def __init__(self, stack):
        from chdb.session import Session

        self.session = stack.enter_context(Session())
        self.version = self.execute("select version()").rows[0][0]
        self.execute(f"create database {schema.SCHEMA}")
        self.execute(f"use {schema.SCHEMA}")
        self.execute(f"set max_threads = 1, max_execution_time = {SECONDS}")
        self.load()

    def execute(self, sql):
        lines = self.session.query(sql, "JSONCompactEachRowWithNames").bytes().decode(errors="replace")
        names, *rows = [json.loads(line) for line in lines.splitlines()] or [[]]
        return Answer(names, rows)


class MySQL(Engine):
    """Signs in as `root` with no password, and works in a new database `shop`, which it drops."""

    dialect = "mysql"
    name_errors = r"^\((1051|1052|1054|1146),"

    def __init__(self, stack, port):
        import pymysql

        self.error = pymysql.Error
        self.cursor = stack.enter_context(
            pymysql.connect(host="127.0.0.1", port=port, user="root", collation="utf8mb4_0900_ai_ci")
        ).cursor()
        self.version = self.execute("select version()").rows[0][0]
        self.execute(f"create database {schema.SCHEMA}")
        stack.callback(self.execute, f"drop database {schema.SCHEMA}")
        self.execute(f"use {schema.SCHEMA}")
        self.execute(f"set max_execution_time = {SECONDS * 1000}")
        self.load()

    def execute(self, sql):
        self.cursor.execute(sql)
        return fetched(self.cursor)


class Trino(Engine):
    """Works in a new schema `shop` of the catalog `memory`, which it drops."""

    dialect = "trino"
    database = "memory"
    name_errors = r"name=(COLUMN_NOT_FOUND|TABLE_NOT_FOUND|AMBIGUOUS_NAME)"

    def __init__(self, stack, port):
        import trino

        self.error = trino.exceptions.Error
        connection = trino.dbapi.connect(
            "127.0.0.1", port, "oracle", catalog=self.database, schema=schema.SCHEMA
        )
        self.cursor = stack.enter_context(connection).cursor()
        self.version = self.execute("select version()").rows[0][0]
        self.execute(f"create schema {schema.SCHEMA}")
        stack.callback(self.execute, f"drop schema {schema.SCHEMA} cascade")
        self.load()

    def execute(self, sql):
        self.cursor.execute(sql)
        return fetched(self.cursor)


class ZetaSQL(Engine):
    """BigQuery's own analyser, with its reference implementation to run the queries."""

    dialect = "bigquery"
    name_errors = (
        r"Unrecognized name|Table not found|is ambiguous|Name \S+( \S+)? not found inside"
        r"|Field name .* does not exist|in USING clause not found|in SELECT \* \w+ list does not exist"
    )

    def __init__(self):
        from zetasql import types
        from zetasql.core import ServerError, ZetaSqlLocalService

        self.error, self.version = ServerError, version("zetasql")
        self.service = ZetaSqlLocalService.get_instance()
        language = types.LanguageOptions.maximum_features()
        language.product_mode = types.ProductMode.PRODUCT_EXTERNAL
        language.reserved_keywords = ["QUALIFY"]
        self.options = types.AnalyzerOptions(language_options=language)
        functions = types.ZetaSQLBuiltinFunctionOptions(language_options=language)
        self.catalog, self.contents = (
            types.SimpleCatalog(name="oracle", builtin_function_options=functions),
            {},
        )
        for table in schema.TABLES:
            reply = self.evaluate(schema.rows(table, grammar_of(self.dialect).literals))
            columns = [types.SimpleColumn(name=each.name, type=each.type) for each in reply.prepared.columns]
            self.catalog.table.append(types.SimpleTable(name=table, column=columns))
            self.contents[table] = reply.content

    def evaluate(self, sql):
        return self.service.evaluate_query(
            sql=sql, options=self.options, simple_catalog=self.catalog, table_content=self.contents
        )

    def execute(self, sql):
        reply = self.evaluate(sql)
        rows = reply.content.table_data.row if reply.content and reply.content.table_data else ()
        return Answer([column.name for column in reply.prepared.columns], [row.cell for row in rows[:ROWS]])
