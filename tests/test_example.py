"""The README's first command, and what it says of the example."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb

from tests.shared_data import REPOSITORY


def test_it_is_green_until_its_mistakes_are_on_and_those_are_never_written(tmp_path):
    shop = shutil.copytree(REPOSITORY / "examples" / "shop", tmp_path / "shop", ignore=_built)

    def build(*arguments):
        command = [Path(sys.executable).with_name("dbt"), "build", "--no-use-colors", *arguments]
        environment = os.environ | {"DO_NOT_TRACK": "1"}
        return subprocess.run(command, cwd=shop, env=environment, capture_output=True, encoding="utf-8")

    assert build().returncode == 0
    failed = build("--vars", "mistakes: true")
    assert failed.returncode == 1
    mistakes = {"refunds", "daily_orders", "newsletter"}
    assert set(re.findall(r"FAIL 1 grounded_(\w+)", failed.stdout)) == mistakes
    shown = (REPOSITORY / "README.md").read_text("utf-8").split("```")[1].splitlines()[3:]
    assert [line for line in shown if line.strip() not in failed.stdout] == []
    with duckdb.connect(shop / "shop.duckdb") as warehouse:
        tables = {name for (name,) in warehouse.execute("select table_name from duckdb_tables()").fetchall()}
    assert "support_queue" in tables
    assert not tables & mistakes


_built = shutil.ignore_patterns("target", "logs", "*.duckdb")
