import gzip
import http.client
import json
import threading
import zlib

import brotli
import msgspec
import pytest

from dbt_grounded.answers.server import limits
from dbt_grounded.answers.server.checks import check_pending
from dbt_grounded.answers.server.contract import new_id
from dbt_grounded.answers.server.spool import Pending
from tests.serve.harness import Peer, eventually
from tests.serve.samples import PATHS, REQUESTS, RIGHT, TOOL_CALL, UNCITED, WRONG, body, stream, whole

CHAT = "chat-completions"
EVENTS = [("Content-Type", "text/event-stream")]


def outcomes(checks):
    return [(check["verdict"], check["reason"]) for check in checks]


@pytest.mark.parametrize("api", PATHS)
def test_replies_pass_unchanged_and_are_checked(gateway, upstream, client, api):
    for reply in (body(api, RIGHT), body(api, WRONG), stream(api, RIGHT), stream(api, WRONG)):
        upstream.answer(reply)
        assert gateway.ask(client, api).body == (reply if isinstance(reply, bytes) else b"".join(reply))
    checks = gateway.checks(client, 4)[::-1]
    assert [check["verdict"] for check in checks] == ["supported", "contradicted"] * 2
    assert [check["verification"]["answer"] for check in checks] == [RIGHT, WRONG] * 2
    assert {(check["api"], check["model"], check["reply_id"]) for check in checks} == {(api, "m", "reply-1")}


@pytest.mark.parametrize(
    ("encoding", "pack"), [("gzip", gzip.compress), ("deflate", zlib.compress), ("br", brotli.compress)]
)
def test_compressed_bodies_stay_compressed(gateway, upstream, client, encoding, pack):
    request, reply = pack(json.dumps(REQUESTS[CHAT]).encode()), pack(b"".join(stream(CHAT, WRONG)))
    upstream.answer([reply[:20], reply[20:]], [("Content-Encoding", encoding)])
    got = gateway.call(PATHS[CHAT], request, {"Content-Encoding": encoding, "X-Grounded-Client": client})
    assert (upstream.received[-1].body, got.body) == (request, reply)
    assert outcomes(gateway.checks(client)) == [("contradicted", None)]


@pytest.mark.parametrize("status", [200, 307, 401, 429, 529])
def test_status_and_headers_pass_both_ways(gateway, upstream, status):
    headers = [
        ("Date", "Mon, 01 Jan 2024 00:00:00 GMT"),
        ("Location", f"{upstream.url}/moved"),
        ("Set-Cookie", "a=1"),
        ("Set-Cookie", "b=2"),
        ("x-note", "caf\xc3\xa9"),
    ]
    upstream.answer(b"any \xff bytes", [*headers, ("Keep-Alive", "timeout=5")], status)
    sent = {
        "Authorization": "Bearer sk-1",
        "X-Grounded-Client": "a",
        "Connection": "close, X-Hop",
        "X-Hop": "1",
    }
    got = gateway.call("/openai/files/a%2Fb?x=%20+y&x=2", headers=sent)
    assert got == (status, [*headers, ("Content-Length", "11"), ("Connection", "close")], b"any \xff bytes")
    path, received, _ = upstream.received[-1]
    assert path == "/v1/files/a%2Fb?x=%20+y&x=2"
    assert dict(received) == {
        "Host": upstream.url[7:],
        "Accept-Encoding": "identity",
        "Authorization": "Bearer sk-1",
    }


def test_an_event_is_passed_on_before_the_next_exists(gateway, upstream):
    seen = threading.Event()

    def events():
        yield b"first\n"
        yield b"second\n" if seen.wait(20) else b"late\n"

    upstream.answer(events(), EVENTS)
    with gateway.open("/openai/events") as response:
        assert response.readline() == b"first\n"
        seen.set()
        assert response.read() == b"second\n"


@pytest.mark.parametrize("api", PATHS)
def test_a_broken_stream_looks_broken_and_is_not_judged(gateway, upstream, client, api):
    events = stream(api, RIGHT)[:7]
    upstream.answer([*events, None], EVENTS)
    with pytest.raises(http.client.IncompleteRead) as broken:
        gateway.ask(client, api)
    assert broken.value.partial == b"".join(events)
    assert outcomes(gateway.checks(client)) == [("unchecked", "incomplete")]


def test_a_client_that_leaves_on_the_last_event_is_still_checked(gateway, upstream, client):
    checked, events = threading.Event(), b"".join(stream(CHAT, WRONG))

    def lingering():
        yield events
        checked.wait(40)
        yield None

    upstream.answer(lingering(), EVENTS)
    with gateway.open(PATHS[CHAT], REQUESTS[CHAT], {"X-Grounded-Client": client}) as response:
        assert response.read(len(events)) == events
    assert outcomes(gateway.checks(client)) == [("contradicted", None)]
    checked.set()


def test_an_upstream_that_gives_no_reply_is_a_502(gateway, upstream):
    upstream.answer(b"", status=12345)
    reply = gateway.call("/openai/models?key=sk-in-query")
    assert reply.start == 502
    eventually(lambda: "upstream did not answer" in gateway.log)
    assert "sk-in-query" not in gateway.log + reply.body.decode()


@pytest.mark.parametrize(
    "path", ["/openai/../admin", "/openai/%2e%2e/admin", "/openai/a/..%2f..%2fadmin", "/openai/..;/admin"]
)
def test_a_path_stays_under_the_base_url(gateway, upstream, path):
    before = len(upstream.received)
    assert gateway.call(path).start == 400
    assert len(upstream.received) == before


def test_a_request_cannot_choose_the_upstream(gateway, upstream, webhook):
    upstream.answer(b"from the upstream")
    other = webhook.url.removeprefix("http://")
    for path in (f"/anthropic//{other}/x", f"/anthropic/@{other}/x", f"{webhook.url}/anthropic/x"):
        assert gateway.call(path, headers={"Host": other}).body == b"from the upstream"


def test_each_choice_is_judged_and_a_tool_call_is_not(gateway, upstream, client):
    right, wrong = (whole(CHAT, text)["choices"][0] for text in (RIGHT, WRONG))
    choices = [right, wrong, {"message": TOOL_CALL}, right | {"finish_reason": "length"}]
    upstream.answer(json.dumps({"choices": choices}).encode())
    gateway.ask(client)
    assert outcomes(gateway.checks(client, 3)) == [
        ("unchecked", "incomplete"),
        ("contradicted", None),
        ("supported", None),
    ]


def test_talk_without_data_is_counted_but_not_kept(gateway, upstream, client):
    upstream.answer(body(CHAT, "A private matter."))
    gateway.ask(client, messages=[{"role": "user", "content": "Hello"}])
    (check,) = gateway.checks(client)
    assert (check["verdict"], check["reason"], check["verification"]) == ("unverifiable", "no-data", None)


def test_what_cannot_be_checked_passes_and_is_counted(gateway, upstream, client):
    for reply in (b"<html>", b'{"choices": 1}', bytes(limits.CHECKED_BYTES + 1)):
        upstream.answer(reply)
        assert gateway.ask(client).body == reply
    assert sorted(outcomes(gateway.checks(client, 3))) == [
        ("unchecked", "too-large"),
        *[("unchecked", "unreadable")] * 2,
    ]


def test_a_contradiction_alerts_and_leaves_only_the_cited_cells(gateway, upstream, webhook, client):
    upstream.answer(body(CHAT, WRONG))
    gateway.ask(client, headers={"Authorization": "Bearer sk-provider"})
    (check,) = gateway.checks(client)
    (alert,) = eventually(lambda: [call.json() for call in webhook.received if client.encode() in call.body])
    assert (alert["id"], alert["errors"]) == (check["id"], ["wrong-value"])
    eventually(lambda: alert["text"] in gateway.log and not gateway.pending())
    assert "1200" in [cell["value"] for cell in check["verification"]["claims"][0]["cells"]]
    stored = (gateway.state_dir / "trail.db").read_bytes()
    for secret in (UNCITED, b"sk-provider", b"hook-secret"):
        assert secret not in stored + gateway.log.encode()
    assert "North" not in gateway.log + str(alert)


def test_a_figure_after_a_failed_query_raises_an_alert(gateway, upstream, webhook, client):
    upstream.answer(body(CHAT, WRONG))
    failed = {"role": "tool", "tool_call_id": "c1", "content": "ERROR: permission denied for table sales"}
    gateway.ask(client, messages=[*REQUESTS[CHAT]["messages"][:2], failed])
    (alert,) = eventually(lambda: [call.json() for call in webhook.received if client.encode() in call.body])
    assert alert["errors"] == ["no-data"]
    assert (
        'grounded_replies_total{reason="",verdict="contradicted"} 0.0'
        not in gateway.call("/metrics").body.decode()
    )


def test_several_replies_are_translated_at_once(tmp_path):
    """The model answers nobody until it has been asked about every reply."""
    everyone = threading.Barrier(3, timeout=30)
    translation = {"checks": [{"stated": "4600", "sql": "select sum(revenue) from t"}]}

    class Translation:
        def __iter__(self):
            everyone.wait()
            yield json.dumps(whole(CHAT, json.dumps(translation)) | {"object": "chat.completion"}).encode()

    prompt = json.dumps(REQUESTS[CHAT]).encode()
    names = [f"{new_id()}.bot.pending" for _ in range(3)]
    for name in names:
        (tmp_path / name).write_bytes(
            msgspec.msgpack.encode(Pending(1, CHAT, prompt, body(CHAT, "Son 4600."), ""))
        )
    with Peer() as model:
        model.answer(Translation(), [("Content-Type", "application/json")])
        done = check_pending(tmp_path, names, ("local", model.url))
    assert [entry.verdict for entries in done.values() for entry in entries] == ["supported"] * 3
