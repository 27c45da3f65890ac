"""What every command owes the console."""

import json
import os
import subprocess
import sys

from dbt_grounded.commands.main import run
from tests.manifests import Shop


def test_a_report_is_utf_8_under_a_legacy_encoding(tmp_path):
    shop = Shop(tmp_path)
    shop.source("customers", "id, email #pii")
    shop.model("names", "select id as 名前 from {{ source('raw', 'customers') }}")
    command = [sys.executable, "-c", "from dbt_grounded.commands.main import main; main()"]
    done = subprocess.run(
        [*command, "verify", "--format", "json"],
        cwd=shop.write(),
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        capture_output=True,
        check=True,
    )
    assert json.loads(done.stdout.decode())["models"][0]["columns"] == ["名前"]


def test_a_failure_that_nobody_foresaw_is_an_error_without_a_traceback(monkeypatch, capsys):
    def fail(*_):
        raise KeyError("model.shop.orders")

    monkeypatch.setattr("dbt_grounded.loading.open_project", fail)
    assert run(["verify"]) == 1
    assert "KeyError: 'model.shop.orders'" in capsys.readouterr().err
