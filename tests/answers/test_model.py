import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from dbt_grounded.answers import verify_data_grounding
from dbt_grounded.errors import MissingExtraError, SettingsError
from dbt_grounded.language_model import language_model

ROWS = [
    {"customer": "Acme", "orders": 12, "note": "asked to cancel"},
    {"customer": "Bolt", "orders": 977, "note": None},
    {"customer": "Core", "orders": 4711, "note": None},
    {"customer": "Dyna", "orders": 3, "note": None},
]
ANSWER = "Acme zählt 977."


class Scripted(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.requests.append(
            (self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        )
        choice = {
            "index": 0,
            "finish_reason": "stop",
            "message": {"role": "assistant", "content": self.server.replies.pop(0)},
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
        server.requests, server.status, server.replies = [], 200, []
        server.model = language_model("llama3:8b", f"http://127.0.0.1:{server.server_port}/v1")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def check(server, *replies, answer=ANSWER, **options):
    server.replies = [reply if isinstance(reply, str) else json.dumps(reply) for reply in replies]
    result = verify_data_grounding(answer, ROWS, model=server.model, **options)
    assert not server.replies
    return result


def orders_of(customer, column="orders"):
    return f"select {column} from t where customer = '{customer}'"


def orders(stated, customer="Acme", column="orders"):
    return {"checks": [{"stated": stated, "sql": orders_of(customer, column)}]}


def prompt(server, number):
    return json.loads(server.requests[number][1]["messages"][-1]["content"])


def test_the_model_sees_no_rows_and_arithmetic_decides(server):
    result = check(server, f"Here you go:\n```json\n{json.dumps(orders('12'))}\n```", answer="Acme zählt 12.")
    assert [(claim.verdict, claim.judge) for claim in result.claims] == [("supported", "arithmetic")]
    ((headers, request),) = server.requests
    assert prompt(server, 0)["tables"]["t"]["columns"]["orders"] == {"type": "BIGINT", "range": [3, 4711]}
    assert "977" not in json.dumps(request)
    assert request["model"] == "llama3:8b" and "meant-for-openai" not in str(headers)


@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (orders("977"), "contradicted"),
        (orders("977", "Bolt"), "unverifiable"),
        (orders("977", "Core"), "unverifiable"),
        ({"checks": orders("977")["checks"] + orders("977", "Bolt")["checks"]}, "unverifiable"),
        ("I agree!", "unverifiable"),
    ],
)
def test_a_contradiction_stands_only_if_a_second_translation_agrees(server, second, verdict):
    assert check(server, orders("977"), second).verdict == verdict
    assert "select" not in json.dumps(prompt(server, 1))


def test_a_wrong_sign_is_settled_by_a_check_of_the_direction(server):
    size = {"stated": "965", "sql": f"select ({orders_of('Acme')}) - ({orders_of('Bolt')})"}
    ahead = {"quote": "965 vorn", "sql": "select arg_max(customer, orders) = 'Acme' from t"}
    answer = "Acme liegt 965 vorn."
    assert check(server, {"checks": [size]}, {"checks": [size]}, answer=answer).verdict == "unverifiable"
    assert (
        check(server, {"checks": [size]}, {"checks": [size, ahead]}, answer=answer).verdict == "contradicted"
    )


@pytest.mark.parametrize(("repair", "verdict"), [("orders", "supported"), ("still_wrong", "unverifiable")])
def test_a_failed_query_gets_one_repair_that_reveals_no_cell(server, repair, verdict):
    result = check(
        server, orders("12", column="note::int"), orders("12", column=repair), answer="Acme zählt 12."
    )
    assert [claim.verdict for claim in result.claims] == [verdict]
    (failed,) = prompt(server, 1)["failed"]
    assert "Conversion Error" in failed["reason"] and "cancel" not in failed["reason"]


def test_a_model_cannot_wave_a_figure_or_a_rank_through(server):
    answer = "Acme zählt 12. Bolt zählt 5. Acme is the largest. Thanks for asking."
    lazy = orders("12") | {"ignore": ["Bolt zählt 5", "Acme is the largest", "Thanks for asking"]}
    result = check(server, lazy, {"remarks": ["Bolt zählt 5"]}, answer=answer)
    assert [gap["text"] for gap in prompt(server, 1)["uncovered"]] == ["5", "Acme is the largest."]
    assert result.verdict == "unverifiable"


def test_a_translation_that_mostly_fails_decides_nothing(server):
    answer = "Acme zählt 12. Bolt zählt 977. Core zählt 4711."
    result = check(server, orders("12", "Dyna"), "I cannot do that.", answer=answer)
    assert {claim.verdict for claim in result.claims} == {"unverifiable"}
    assert any("none of it is trusted" in claim.calculation for claim in result.claims)


@pytest.mark.parametrize("stated", ["12", "977"])
def test_a_check_of_words_that_the_model_also_ignores_decides_nothing(server, stated):
    answer = f"Acme zählt {stated}."
    assert check(server, orders(stated) | {"ignore": [answer]}, answer=answer).verdict == "unverifiable"


def test_one_gap_does_not_hide_a_contradiction(server):
    answer = "Acme zählt 977. Bolt zählt 5."
    assert check(server, orders("977"), {}, orders("977"), answer=answer).verdict == "contradicted"


def test_the_callers_checks_need_no_model(server):
    assert check(server, **orders("977")).verdict == "contradicted"
    assert not server.requests


@pytest.mark.parametrize(("row", "verdict"), [(0, "contradicted"), (9, "unverifiable")])
def test_a_remark_is_judged_from_the_rows_and_must_cite_one(server, row, verdict):
    opinion = {"id": 0, "verdict": "contradicted", "cells": [{"row": row, "column": "note"}]}
    remark = "Acme seems delighted"
    (claim,) = check(server, {"remarks": [remark]}, {"opinions": [opinion]}, answer=remark).claims
    assert (claim.verdict, claim.judge) == (verdict, "model")


def test_a_model_that_fails_is_named_and_hides_no_plain_contradiction(server, caplog):
    server.status = 401
    number, statement = check(server, "a secret", answer="Acme had 15 orders. Acme seems delighted.").claims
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
