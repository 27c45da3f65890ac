"""Connects dbt-databricks to DuckDB. sqlglot translates its statements, and views imitate Unity Catalog.

Materialized views and streaming tables become tables, and a metric view becomes an ordinary view.
"""

import json
import re
from types import SimpleNamespace

import databricks.sql
import duckdb
import sqlglot
import yaml
from dbt.adapters.databricks import connections
from sqlglot import exp

_FLAGS = re.IGNORECASE | re.DOTALL
_IGNORED = re.compile(r"(grant|revoke|optimize|generate|refresh|comment|use)\b|.*\bset tblproperties", _FLAGS)
_MAINTAINED = re.compile(r"\Acreate (?:or \w+ )?(?:materialized view|streaming table) (\S+).*?\bas\b", _FLAGS)
_SETUP = """
attach ':memory:' as shop;
attach ':memory:' as unity;
create schema unity.catalog;
create view unity.catalog.tables as
    select *, 'delta' as data_source_format, 'tests' as table_owner from (
        select table_catalog, table_schema, table_name,
            if(table_type = 'VIEW', 'VIEW', 'MANAGED') as table_type
        from information_schema.tables
    );
create view unity.catalog.columns as from information_schema.columns;
create table unity.catalog.row_filters (
    table_catalog text, table_schema text, table_name text, filter_name text, target_columns text
);
"""
_database = duckdb.connect(config={"autoinstall_known_extensions": False})


def _translated(sql, cursor):
    if _IGNORED.match(sql):
        return "select 1 where false"
    if re.match(r"show schemas", sql, _FLAGS):
        return "select schema_name from information_schema.schemata where catalog_name = 'shop'"
    if re.match(r"show grants", sql, _FLAGS):
        return "select '' as Principal, '' as ActionType, '' as ObjectType where false"
    if found := re.match(r"describe (?:table )?(?:extended )?(\S+)( as json)?", sql, _FLAGS):
        return _description(cursor, found[1].replace("`", '"'), as_json=found[2])
    if found := re.match(r"create or replace view (\S+)\s+with metrics.*?\$\$(.*)\$\$", sql, _FLAGS):
        view = yaml.safe_load(found[2])
        fields = ", ".join(
            f"{each['expr']} as `{each['name']}`" for each in view["dimensions"] + view["measures"]
        )
        sql = f"create or replace view {found[1]} as select {fields} from {view['source']} group by all"
    if found := re.match(r"insert into table (\S+) as target\s+replace on (.*?)\n(.*)", sql, _FLAGS):
        table, same_key, rows = found.groups()
        delete = f"delete from {table} as target where exists (select 1 from {rows} where {same_key})"
        return ";".join(
            _translated(each, cursor) for each in (delete, f"insert into {table} select * from {rows}")
        )
    sql = _MAINTAINED.sub(r"create or replace table \1 as", sql)
    sql = re.sub(r"\bstream\(([\w.`]+)\)", r"\1", sql)
    sql = re.sub(r"(`?\w+`?\.)?`?information_schema`?\.", "unity.catalog.", sql, flags=_FLAGS)
    return _in_duckdb(sqlglot.parse_one(sql, "databricks"))


def _in_duckdb(statement):
    if isinstance(statement, exp.Create) and not statement.find(exp.TemporaryProperty):
        statement.set("properties", None)
    if isinstance(statement, exp.Insert) and (statement.args.get("overwrite") or statement.args.get("where")):
        replaced = statement.args.pop("where", None) or exp.true()
        statement.set("overwrite", False)
        delete = exp.delete(statement.this.find(exp.Table).copy(), replaced)
        return f"{delete.sql('duckdb')}; {statement.sql('duckdb')}"
    return statement.sql("duckdb")


def _type(name):
    return exp.DataType.build(str(name), "duckdb").sql("databricks").lower().removesuffix("_ntz")


def _description(cursor, table, as_json):
    columns = [(name, _type(kind)) for name, kind, *_ in cursor.execute(f"describe {table}").fetchall()]
    if as_json:
        text = json.dumps({"columns": [{"name": name, "type": {"name": kind}} for name, kind in columns]})
        return f"select $${text}$$ as json_metadata"
    rows = [(*column, "") for column in (*columns, ("", ""), ("Provider", "delta"))]
    return f"from (values {', '.join(map(repr, rows))}) as t(col_name, data_type, comment)"


class Connection:
    """It is its own cursor, since a DuckDB cursor has temporary views of its own."""

    query_id = None

    def __init__(self, **ignored):
        self._cursor = _database.cursor().execute("use shop")
        self.connection = self

    def cursor(self):
        return SimpleNamespace(execute=self.execute)

    def execute(self, sql, bindings=None):
        sql = re.sub(r"\A(\s|/\*.*?\*/|--[^\n]*)*", "", sql, flags=re.DOTALL)
        if bindings:
            sql %= tuple(exp.convert(value).sql("databricks") for value in bindings)
        self._cursor.execute(_translated(sql, self._cursor))
        return self

    @property
    def description(self):
        return [(name, _type(kind), *rest) for name, kind, *rest in self._cursor.description]

    def get_session_id_hex(self):
        return "0"

    def close(self):
        pass

    def __getattr__(self, name):
        return getattr(self._cursor, name)


def install():
    _database.execute(_SETUP)
    databricks.sql.connect = Connection
    connections.check_spog_preconditions = lambda **ignored: None  # It would ask the host over HTTPS.
