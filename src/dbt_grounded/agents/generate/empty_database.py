"""An in-memory DuckDB database with a candidate's input tables and no rows, to bind the query against."""

import re
from collections.abc import Iterator

from dbt_grounded.agents.generate.runtime import OnDuckDB
from dbt_grounded.agents.generate.statement import runnable_sql, upstream_tables
from dbt_grounded.lineage.table import Table
from dbt_grounded.lineage.trace import Trace
from dbt_grounded.pipeline import Verifier

_TYPE = re.compile(r"[\w (),\[\]]+")


def empty_database(verifier: Verifier, trace: Trace) -> OnDuckDB:
    """A model becomes a view of its SQL, so that DuckDB works out its types. Others get the catalog's."""
    project = verifier.project
    tables = [table for table in upstream_tables(verifier, trace) if table.relation.schema]
    homes = dict.fromkeys([(project.database, project.schema), *(table.relation[:2] for table in tables)])
    setup = [f"create schema if not exists {_quoted(*home)}" for home in homes]
    setup.append(f"use {_quoted(project.database, project.schema)}")
    # The masking functions live in the real database. An untyped NULL binds wherever their result would.
    overloads = ", ".join(f"({', '.join('abcd'[:arity])}) as null" for arity in range(1, 5))
    setup += (f"create macro {_quoted(name)}{overloads}" for name in verifier.graph.context.masking_functions)
    setup += (statement for table in tables for statement in _definitions(verifier, table))
    databases = tuple({database.lower(): database for database, _ in homes if database}.values())
    return OnDuckDB(None, databases=databases, setup=tuple(setup))


def _definitions(verifier: Verifier, table: Table) -> Iterator[str]:
    """Ways to create the table, best first. The first that DuckDB accepts is the one that counts."""
    name = _quoted(*table.relation)
    maker = verifier.graph.maker(table)
    if maker and maker.node.kind == "model" and maker.compiled.queries:
        yield f"create view {name} as (\n{runnable_sql(verifier, maker)}\n)"
    fields = [field for dataset in table.datasets[:1] for field in dataset.fields if len(field.path) == 1]
    if fields and all(_TYPE.fullmatch(field.type) for field in fields):
        yield f"create table {name} ({', '.join(f'{_quoted(each.name)} {each.type}' for each in fields)})"


def _quoted(*parts: str) -> str:
    return ".".join('"{}"'.format(part.replace('"', '""')) for part in parts if part)
