import json
import subprocess
import sys

import pytest

from dbt_grounded.commands.main import run

CSV = "region,orders\nZürich,120\nSouth,340\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(("answer", "status"), [("Zürich had 120 orders.", 0), ("Zürich had 340 orders.", 2)])
def test_exit_status(tmp_path, capsys, encoding, answer, status):
    (tmp_path / "rows.csv").write_text(CSV, encoding=encoding)
    assert run(["verify-data", "--data", str(tmp_path / "rows.csv"), "--answer", answer]) == status
    assert "= 120" in capsys.readouterr().out


def test_a_saved_request_is_a_conversation(tmp_path, capsys):
    request = {
        "system": f"```csv\n{CSV}```",
        "messages": [{"role": "assistant", "content": "South had 12 orders."}],
    }
    (tmp_path / "chat.json").write_text(json.dumps(request))
    assert run(["verify-data", "--messages", str(tmp_path / "chat.json"), "--format", "json"]) == 2
    assert json.loads(capsys.readouterr().out)["claims"][0]["expected"] == "340"


def test_a_conversation_without_rows_is_not_a_pass(tmp_path, capsys):
    (tmp_path / "chat.json").write_text('[{"role": "assistant", "content": "It was 12."}]')
    assert run(["verify-data", "--messages", str(tmp_path / "chat.json")]) == 1
    assert "no query result" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("answer", "verdict", "status"), [("5 orders", "supported", 1), ("6 orders", "contradicted", 2)]
)
def test_a_bad_batch_line_loses_no_other(tmp_path, capsys, answer, verdict, status):
    good = json.dumps({"id": "c", "columns": ["orders"], "rows": [[5]], "answer": answer})
    (tmp_path / "batch.jsonl").write_text(f'{{broken\n{{"id": "b", "rows": []}}\n\n{good}\n')
    assert run(["verify-data", "--batch", str(tmp_path / "batch.jsonl"), "--format", "json"]) == status
    lines = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert [(line["id"], line["verdict"]) for line in lines] == [
        (None, "unverifiable"),
        ("b", "unverifiable"),
        ("c", verdict),
    ]
    assert "line 2" in lines[1]["error"] and "columns" in lines[1]["error"]


def test_the_check_imports_neither_the_gate_nor_an_extra():
    code = "import sys, dbt_grounded.answers; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    ours = {name.split(".")[1] for name in loaded if name.startswith("dbt_grounded.")}
    assert ours == {"answers", "errors"}
    assert not {"sqlglot", "pydantic_ai", "datahub", "dbt"} & set(loaded)


def test_an_answer_that_an_ascii_locale_left_undecoded(tmp_path):
    (tmp_path / "rows.csv").write_text(CSV, encoding="utf-8")
    answer = "Zürich had 340 orders.".encode().decode("ascii", "surrogateescape")
    assert run(["verify-data", "--data", str(tmp_path / "rows.csv"), "--answer", answer]) == 2
