"""Real dbt, in a process that cannot import dbt_grounded.

It reports a date as its version, as dbt-core does in dbt Cloud, unless GROUNDED_TEST_OWN_VERSION is set.
GROUNDED_TEST_DBT names a dbt 2 program to test in its place.
"""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from contextlib import contextmanager
from pathlib import Path

import duckdb

from tests.dbt_project import QUIET, DbtProject, Run
from tests.package.install import install_package

OTHER_DBT = os.environ.get("GROUNDED_TEST_DBT")

# One process serves every command, since importing dbt takes longer than running it.
WORKER = """
import contextlib, importlib.util, io, json, os, sys
from unittest.mock import patch
from dbt import selected_resources
from dbt.adapters.duckdb.connections import DuckDBConnectionManager
from dbt.cli.main import dbtRunner
from dbt.context import base
from dbt_common.tests import enable_test_caching

enable_test_caching()
if not os.environ.get("GROUNDED_TEST_OWN_VERSION"):
    patch.object(base, "dbt_version", "2025.10.10+79ec687").start()
assert importlib.util.find_spec("dbt_grounded") is None
for line in sys.stdin:
    arguments, env = json.loads(line)
    selected_resources.set_selected_resources([])
    with patch.dict(os.environ, env), contextlib.redirect_stdout(io.StringIO()) as console:
        outcome = dbtRunner().invoke(arguments)
    DuckDBConnectionManager.close_all_connections()
    print(json.dumps([outcome.success, console.getvalue()]), flush=True)
"""


def portable_project(directory, files, **options):
    """A project whose database file can also be opened by dbt 2, which has its own release of DuckDB."""
    duckdb.connect(directory / "shop.duckdb", config={"storage_compatibility_version": "v1.0.0"}).close()
    return DbtProject(directory, files, **options)


def install_declared(project):
    """Install our package, and declare all installed packages, as dbt 1.12 and dbt 2 require."""
    install_package(project.directory)
    vendor = shutil.copytree(project.directory / "dbt_packages", project.directory / "vendor")
    packages = [{"local": f"vendor/{each.name}", "name": each.name} for each in sorted(vendor.iterdir())]
    declared = [{"local": each["local"]} for each in packages]
    project.write({"packages.yml": {"packages": declared}, "package-lock.yml": {"packages": packages}})


@contextmanager
def plain_dbt(folder):
    """Gives `run(directory, *arguments, env={}) -> Run`."""
    if OTHER_DBT:
        yield _run_other
        return
    _link_other_packages(folder)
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


def plain_dbt_program(folder):
    """The same dbt, as a program."""
    if OTHER_DBT:
        return OTHER_DBT
    (packages := folder / "site-packages").mkdir()
    _link_other_packages(packages)
    program, start = folder / "dbt", "from dbt.cli.main import cli; cli()"
    program.write_text(f'#!/bin/sh\nPYTHONPATH="{packages}" exec "{sys.executable}" -SP -c "{start}" "$@"\n')
    program.chmod(0o755)
    return program


def _link_other_packages(folder):
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "dbt_grounded" not in entry.name:
            (folder / entry.name).symlink_to(entry)


def _run_other(directory, *arguments, env=()):
    command = [OTHER_DBT, *_command(directory, arguments)]
    environment = os.environ | QUIET | {"DBT_DISABLE_VERSION_CHECK": "1"} | dict(env)
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    return Run(done.returncode == 0, done.stdout + done.stderr)


def _command(directory, arguments):
    return [*map(str, arguments), "--project-dir", str(directory), "--profiles-dir", str(directory)]
