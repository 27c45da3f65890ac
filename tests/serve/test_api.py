import gzip
import json
import sys

import jsonschema
import pytest

from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.checks import verify_request
from dbt_grounded.answers.server.contract import BASE_PATH
from dbt_grounded.commands.main import run
from tests.serve.harness import Server
from tests.serve.samples import REQUESTS, RIGHT, ROWS, WRONG, body

VERIFY = f"{BASE_PATH}/verify"


def conforms(gateway, path, method, value):
    """Validate against the served document, reading `nullable` as OpenAPI 3.0 does."""

    def as_json_schema(node):
        return {"anyOf": [node, {"type": "null"}]} if node.pop("nullable", False) else node

    document = json.loads(gateway.call("/openapi.json").body, object_hook=as_json_schema)
    schema = document["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"]
    jsonschema.validate(value, {"allOf": [schema], "components": document["components"]})


def test_a_wrong_number_is_contradicted_with_the_right_value(gateway):
    found = gateway.call(VERIFY, {"answer": WRONG, "data": ROWS}).json()
    assert found["verdict"] == "contradicted"
    assert found["claims"][0]["expected"].replace(",", "") == "1200"
    conforms(gateway, VERIFY, "post", found)


def test_a_conversation_with_a_byte_order_mark_and_gzip(gateway):
    messages = [*REQUESTS["messages"]["messages"], {"role": "assistant", "content": RIGHT}]
    packed = gzip.compress(json.dumps({"messages": messages, "sql": None}).encode("utf-8-sig"))
    assert gateway.call(VERIFY, packed, {"Content-Encoding": "gzip"}).json()["verdict"] == "supported"


def test_the_trail_and_the_status_match_the_document(gateway, upstream, client):
    upstream.answer(body("chat-completions", WRONG))
    gateway.ask(client)
    gateway.checks(client)
    for path in (f"{BASE_PATH}/checks", f"{BASE_PATH}/status"):
        conforms(gateway, path, "get", gateway.call(path).json())


def test_the_document_is_printed_without_a_server(gateway, capsys):
    assert run(["serve", "--openapi"]) == 0
    assert json.loads(capsys.readouterr().out) == gateway.call("/openapi.json").json()


@pytest.mark.parametrize(
    ("path", "sent", "headers", "status", "says"),
    [
        (VERIFY, b"{", {}, 400, "not a valid request"),
        (VERIFY, b'{"answer": "\xff"}', {}, 400, "not a valid request"),
        (VERIFY, b'{"data": ' + b"[" * 100_000, {}, 400, "not a valid request"),
        (VERIFY, b"plain", {"Content-Encoding": "gzip"}, 400, "not a valid request"),
        (VERIFY, {"answer": 1}, {}, 400, "$.answer"),
        (VERIFY, {"anwser": RIGHT}, {}, 400, "anwser"),
        (VERIFY, {"data": ROWS}, {}, 400, "answer"),
        (VERIFY, {"answer": "word " * 30_000, "data": ROWS}, {}, 413, "limit"),
        (VERIFY, b"", {"Content-Length": str(limits.REQUEST_BYTES + 1)}, 413, "64 MiB"),
        (VERIFY, gzip.compress(bytes(limits.MIB)) * 65, {"Content-Encoding": "gzip"}, 413, "64 MiB"),
        (VERIFY, None, {}, 405, "Method Not Allowed"),
        ("/v1/chat/completions", {}, {}, 404, "/openai"),
        (f"{BASE_PATH}/checks?verdict=wrong", None, {}, 400, "$.verdict"),
        (f"{BASE_PATH}/checks?since=yesterday", None, {}, 400, "$.since"),
        (f"{BASE_PATH}/checks?client=%00", None, {}, 400, "$.client"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_bad_input_is_explained(gateway, path, sent, headers, status, says):
    reply = gateway.call(path, sent, headers)
    assert reply.start == status
    assert says in reply.json()["error"]["message"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM")
def test_the_api_alone_stores_nothing_and_stops_cleanly(tmp_path):
    with Server(tmp_path / "state") as server:
        assert "Listening on http://127.0.0.1:" in server.log
        assert server.call(VERIFY, {"answer": RIGHT, "data": ROWS}).json()["verdict"] == "supported"
        server.process.terminate()
        assert server.process.wait(30) == 0
    assert len(server.log.splitlines()) == 1
    assert not list(tmp_path.iterdir())


def test_a_model_that_fails_hides_no_contradiction(upstream, caplog):
    upstream.answer(b"{}", status=400)
    request = json.dumps({"answer": f"{WRONG} North is a coastal region.", "data": ROWS}).encode()
    assert json.loads(verify_request(request, "", ("judge", upstream.url)))["verdict"] == "contradicted"
    assert "did not answer" in caplog.text


def test_a_caller_may_supply_checks(gateway):
    checks = [{"stated": "5.000", "sql": "select sum(revenue) from t"}]
    found = gateway.call(VERIFY, {"answer": "Insgesamt 5.000.", "data": ROWS, "checks": checks}).json()
    assert [(claim["verdict"], claim["expected"]) for claim in found["claims"]] == [("contradicted", "4,600")]
    conforms(gateway, VERIFY, "post", found)
