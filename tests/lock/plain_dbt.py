"""Real dbt, in a process that cannot import dbt_grounded.

GROUNDED_TEST_DBT names another dbt to test in its place: an older one, or dbt 2.
"""

import json
import os
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

from tests.dbt_project import QUIET, Run

OTHER_DBT = os.environ.get("GROUNDED_TEST_DBT")

# One process serves every command, since importing dbt takes longer than running it.
WORKER = """
import contextlib, importlib.util, io, json, os, sys
from unittest.mock import patch
from dbt import selected_resources
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner

assert importlib.util.find_spec("dbt_grounded") is None
for line in sys.stdin:
    arguments, env = json.loads(line)
    selected_resources.set_selected_resources([])
    with patch.dict(os.environ, env), contextlib.redirect_stdout(io.StringIO()) as console:
        outcome = dbtRunner().invoke(arguments)
    DuckDBConnectionManager.close_all_connections()
    print(json.dumps([outcome.success, console.getvalue()]), flush=True)
"""


@contextmanager
def plain_dbt(folder):
    """Gives `run(directory, *arguments, env={}) -> Run`."""
    if OTHER_DBT:
        yield _run_other
        return
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "dbt_grounded" not in entry.name:
            (folder / entry.name).symlink_to(entry)
    with subprocess.Popen(
        [sys.executable, "-S", "-c", WORKER],
        cwd=folder,
        env=os.environ | QUIET | {"PYTHONPATH": str(folder)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as worker:

        def run(directory, *arguments, env=()):
            print(json.dumps([_command(directory, arguments), dict(env)]), file=worker.stdin, flush=True)
            return Run(*json.loads(worker.stdout.readline()))

        yield run


def _run_other(directory, *arguments, env=()):
    command = [OTHER_DBT, *_command(directory, arguments)]
    environment = os.environ | QUIET | {"DBT_DISABLE_VERSION_CHECK": "1"} | dict(env)
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    return Run(done.returncode == 0, done.stdout + done.stderr)


def _command(directory, arguments):
    return [*map(str, arguments), "--project-dir", str(directory), "--profiles-dir", str(directory)]
