import os
from unittest.mock import patch

import pytest

from dbt_grounded.commands.main import run
from tests.dbt_project import QUIET
from tests.lock.plain_dbt import plain_dbt


@pytest.fixture(scope="session")
def dbt(tmp_path_factory):
    with plain_dbt(tmp_path_factory.mktemp("site-packages")) as runner:
        yield runner


@pytest.fixture(scope="session")
def lock():
    """`dbt-grounded lock`, which leaves DuckDB's file free for another process."""
    from dbt.adapters.duckdb.connections import DuckDBConnectionManager

    def command(directory, *arguments):
        with patch.dict(os.environ, QUIET):
            status = run(["lock", "--project-dir", str(directory), *map(str, arguments)])
        DuckDBConnectionManager.close_all_connections()
        return status

    return command
