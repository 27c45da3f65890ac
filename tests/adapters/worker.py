"""Runs dbt in an adapter's own environment: each line of input is a JSON request, and gets a JSON reply.

One process serves a whole test session, because importing an adapter, or starting Spark, takes seconds.
"""

import io
import json
import os
import runpy
import sys
import traceback
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from unittest.mock import patch

from dbt.adapters.factory import get_adapter_by_type
from dbt.cli.main import dbtRunner
from dbt_common.tests import enable_test_caching

ADAPTER = sys.argv[1]


def dbt(arguments, env):
    with patch.dict(os.environ, env), redirect_stdout(io.StringIO()) as console:
        outcome = dbtRunner().invoke(arguments)
    results = getattr(outcome.result, "results", ())
    return {
        "success": outcome.success,
        "output": console.getvalue(),
        "statuses": {each.node.name: str(each.status) for each in results},
    }


@contextmanager
def connected():
    """The adapter of the last dbt command."""
    adapter = get_adapter_by_type(ADAPTER)
    with adapter.connection_named("tests"):
        yield adapter
    adapter.cleanup_connections()


def execute(statements):
    with connected() as adapter:
        for sql in statements:
            adapter.execute(sql)
        if ADAPTER == "postgres":
            adapter.execute("commit")


def rows(database, schema):
    """The rows of every table and view in a schema, as text."""
    with connected() as adapter:
        home = adapter.Relation.create(database=database, schema=schema, quote_policy=adapter.config.quoting)
        return {
            relation.identifier.lower(): [
                " ".join(map(str, row)) for row in adapter.execute(f"select * from {relation}", fetch=True)[1]
            ]
            for relation in adapter.list_relations_without_caching(home)
            if relation.schema  # Spark also lists the session's temporary views.
        }


def materializations():
    """The source of each materialization that dbt and the adapter ship."""
    macros = get_adapter_by_type(ADAPTER).get_macro_resolver().macros.values()
    return [
        each.macro_sql
        for each in macros
        if each.name.startswith("materialization_") and each.package_name != "shop"
    ]


def main():
    enable_test_caching()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Drivers and Java print to standard output too.
    driver = Path(__file__).parent / "drivers" / f"{ADAPTER}_driver.py"
    if driver.exists():
        runpy.run_path(str(driver))["install"]()
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        try:
            reply = {"value": globals()[name](*arguments)}
        except Exception:
            reply = {"error": traceback.format_exc()}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
