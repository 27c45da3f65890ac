import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dbt_grounded.answers import verify_data_grounding
from dbt_grounded.errors import MissingExtraError, SettingsError
from dbt_grounded.language_model import language_model

ROWS = [{"customer": "Acme", "orders": 12, "note": "asked to cancel"}]
ANSWER = "Acme had 15 orders. Acme seems delighted with the service."
CITED = [{"table": 0, "row": 0, "column": "note"}]


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(
            (self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": self.server.reply},
        }
        body = {"id": "1", "object": "chat.completion", "created": 1, "model": "local", "choices": [choice]}
        self.send_response(self.server.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-openai")
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.requests, server.status, server.reply = [], 200, ""
        server.model = language_model("llama3:8b", f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_model_judges_what_is_left_and_cannot_overrule_arithmetic(server):
    opinions = [
        {"id": 0, "verdict": "supported", "cells": CITED},
        {"id": 1, "verdict": "contradicted", "cells": CITED},
    ]
    server.reply = f"```json\n{json.dumps({'opinions': opinions})}\n```"
    number, statement = verify_data_grounding(ANSWER, ROWS, model=server.model).claims
    assert (number.verdict, number.judge) == ("contradicted", "arithmetic")
    assert (statement.verdict, statement.judge, statement.cells[0].value) == (
        "contradicted",
        "model",
        "asked to cancel",
    )
    ((headers, request),) = server.requests
    assert "15 orders" not in json.dumps(request) and "asked to cancel" in json.dumps(request)
    assert request["model"] == "llama3:8b" and "meant-for-openai" not in str(headers)


@pytest.mark.parametrize(
    "reply",
    [
        "Looks fine!",
        '{"opinions": [{"id": 1, "verdict": "supported", "cells": [{"row": 9, "column": "note"}]}]}',
    ],
)
def test_a_reply_without_evidence_decides_nothing(server, reply):
    server.reply = reply
    assert verify_data_grounding(ANSWER, ROWS, model=server.model).claims[1].verdict == "unverifiable"


def test_nothing_is_sent_when_arithmetic_settles_everything(server):
    assert verify_data_grounding("Acme had 12 orders.", ROWS, model=server.model).verdict == "supported"
    assert not server.requests


def test_a_model_that_fails_is_named_and_hides_no_contradiction(server, caplog):
    server.status, server.reply = 401, "a secret"
    number, statement = verify_data_grounding(ANSWER, ROWS, model=server.model).claims
    assert (number.verdict, statement.verdict) == ("contradicted", "unverifiable")
    assert statement.calculation == "The model `llama3:8b` did not answer (HTTP 401)."
    assert statement.calculation in caplog.text and "a secret" not in caplog.text


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_provider_needs_its_key(monkeypatch, provider):
    for name in ("API_KEY", "AUTH_TOKEN", "BASE_URL"):
        monkeypatch.delenv(f"{provider.upper()}_{name}", raising=False)
    with pytest.raises(SettingsError, match=f"{provider.upper()}_API_KEY"):
        language_model(f"{provider}:some-model")
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "key")
    assert language_model(f"{provider}:some-model").system == provider


def test_a_bare_name_needs_an_endpoint():
    with pytest.raises(SettingsError, match="no provider"):
        language_model("some-model")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(MissingExtraError, match="llm"):
        language_model("openai:some-model")
