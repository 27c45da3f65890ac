import socket
import subprocess
import sys

import pytest

from dbt_grounded.commands.main import run

KEY = "0123456789abcdef"


@pytest.fixture
def error(tmp_path, capsys, monkeypatch):
    def start(*options, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(f"DBT_GROUNDED_SERVE_{name}", value)
        assert run(["serve", "--port=0", f"--state-dir={tmp_path}", *options]) == 1
        return capsys.readouterr().err

    return start


@pytest.mark.parametrize(
    ("options", "variables", "says"),
    [
        (["--host=0.0.0.0"], {}, "Set DBT_GROUNDED_SERVE_KEY"),
        (["--host=::"], {"KEY": " "}, "Set DBT_GROUNDED_SERVE_KEY"),
        (["--host="], {}, "Set DBT_GROUNDED_SERVE_KEY"),
        ([], {"HOST": "0.0.0.0"}, "Set DBT_GROUNDED_SERVE_KEY"),
        ([], {"KEY": "secret"}, "at least 16"),
        ([], {"CLIENT_KEYS": "secret"}, "NAME=KEY"),
        ([], {"CLIENT_KEYS": f"a={KEY},b={KEY}"}, "the same"),
        (["--openai=provider.example"], {}, "--openai must be a URL"),
        (["--anthropic=https://me:secret@provider.example"], {}, "no credentials"),
        (["--check-all"], {}, "need --openai or --anthropic"),
        (["--model-url=http://model.example"], {}, "needs --model"),
        (["--retention-days=0"], {}, "--retention-days"),
        (["--retention-days=nan"], {}, "--retention-days"),
    ],
)
def test_bad_settings(error, options, variables, says):
    message = error(*options, **variables)
    assert says in message
    assert "secret" not in message


@pytest.mark.parametrize(
    ("option", "says"),
    [
        ("--check=a,b", "A client's name"),
        ("--webhook=secret", "--webhook must be a URL"),
        ("--trail=mysql://me:secret@db.example/trail", "postgresql://"),
    ],
)
def test_bad_gateway_settings(error, upstream, option, says):
    message = error(f"--openai={upstream.url}", option)
    assert says in message
    assert "secret" not in message


def test_a_port_in_use(error):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Cannot listen on 127.0.0.1 port {port}" in error(f"--port={port}")


def test_a_state_folder_in_use(error, gateway, upstream):
    assert "Another gateway uses" in error(f"--openai={upstream.url}", f"--state-dir={gateway.state_dir}")


def test_a_damaged_trail_is_left_alone(error, upstream, tmp_path):
    (tmp_path / "trail.db").write_bytes(b"my notes" * 100)
    assert "not a database" in error(f"--openai={upstream.url}")
    assert (tmp_path / "trail.db").read_bytes() == b"my notes" * 100


def test_a_missing_extra():
    program = (
        "import sys; sys.modules['sqlalchemy'] = None; from dbt_grounded.commands.main import main; main()"
    )
    done = subprocess.run(
        [sys.executable, "-c", program, "serve", "--port=0"], capture_output=True, timeout=40
    )
    assert done.returncode == 1
    assert b"pip install 'dbt-grounded[serve]'" in done.stderr
