"""Whatever happens to the checks, every reply arrives, and each one is accounted for."""

import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest

from dbt_grounded.answers.server.contract import BASE_PATH
from tests.serve.harness import Peer, Server, eventually
from tests.serve.samples import RIGHT, UNCITED, WRONG, body

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process controls")


def tally(checks):
    counts = {}
    for check in checks:
        name = check["reason"] or check["verdict"]
        counts[name] = counts.get(name, 0) + check["replies"]
    return counts


def has_ended(process):
    try:
        return process.status() == "zombie"
    except psutil.NoSuchProcess:
        return True


def test_overload_a_kill_and_a_restart(tmp_path, upstream):
    reply = body("messages", RIGHT)
    upstream.answer(reply)
    options = [f"--anthropic={upstream.url}", "--check=bot", "--max-pending=3"]
    with Server(tmp_path / "state", *options) as server:
        server.ask("bot", "messages")
        server.checks("bot")
        eventually(lambda: not server.status()["pending"])
        (worker,) = server.workers()
        assert worker.nice() >= min(psutil.Process().nice() + 10, 19)

        worker.suspend()
        secrets = {
            "headers": {"x-api-key": "sk-provider"},
            "mcp_servers": [{"authorization_token": "sk-mcp"}],
        }
        assert [server.ask("bot", "messages", **secrets).body for _ in range(8)] == [reply] * 8
        eventually(
            lambda: len(server.pending()) == 3 and all(file.stat().st_size for file in server.pending())
        )
        for file in server.pending():
            assert UNCITED in file.read_bytes()
            assert b"sk-" not in file.read_bytes()
        for path in (
            server.state_dir,
            server.state_dir / "trail.db",
            server.pending()[0].parent,
            *server.pending(),
        ):
            assert not path.stat().st_mode & 0o077, path
        worker.kill()
        assert tally(server.checks("bot", 9)) == {"supported": 4, "overload": 5}
        assert server.status()["replies"] == {
            "supported": 4,
            "unchecked": 5,
            "contradicted": 0,
            "unverifiable": 0,
        }

        eventually(lambda: not server.status()["pending"])
        (worker,) = server.workers()
        worker.suspend()
        server.ask("bot", "messages")
        server.ask("bot", "messages")
        eventually(
            lambda: len(server.pending()) == 2 and all(file.stat().st_size for file in server.pending())
        )
    worker.resume()
    eventually(lambda: has_ended(worker))

    torn = server.pending()[0]
    torn.write_bytes(torn.read_bytes()[:50])
    torn.with_name(f"{0:026x}.bot.pending").write_bytes(b"from 1970")
    with Server(tmp_path / "state", *options) as server:
        assert tally(server.checks("bot", 12)) == {
            "supported": 5,
            "overload": 5,
            "unreadable": 1,
            "expired": 1,
        }
        eventually(lambda: not server.pending())


def test_a_disk_that_takes_no_more(gateway, upstream, client):
    reply = body("chat-completions", RIGHT)
    upstream.answer(reply)
    eventually(lambda: not gateway.status()["pending"])
    process = psutil.Process(gateway.process.pid)
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (10, usual[1]))
    try:
        assert [gateway.ask(client).body for _ in range(3)] == [reply] * 3
        eventually(lambda: gateway.status()["problems"] and not gateway.status()["pending"])
        assert not gateway.pending()
    finally:
        process.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert tally(gateway.checks(client, 3)) == {"disk": 3}


def test_two_gateways_share_a_postgres_that_is_down_at_first(tmp_path, upstream, postgres, client):
    reply, database = body("chat-completions", WRONG), f"later_{client}"
    upstream.answer(reply)
    with ExitStack() as stack:
        webhook = stack.enter_context(Peer())
        options = [f"--openai={upstream.url}", "--check-all", f"--webhook={webhook.url}"]
        starting = [Server(tmp_path / name, *options, TRAIL=postgres.url(database)) for name in "ab"]
        servers = [stack.enter_context(server) for server in starting]
        with ThreadPoolExecutor(10) as clients:
            assert list(clients.map(lambda server: server.ask(client).body, servers * 10)) == [reply] * 20
        assert servers[0].call(f"{BASE_PATH}/checks").start == 503
        assert database in servers[0].status()["problems"][0]

        with postgres.connect() as connection:
            connection.execute(f"create database {database}")
        checks = servers[1].checks(client, 20)
        assert tally(checks) == {"contradicted": 20}
        eventually(lambda: len(webhook.received) >= 20)
        assert sorted(call.json()["id"] for call in webhook.received) == sorted(
            check["id"] for check in checks
        )
        assert [server.status()["replies"]["contradicted"] for server in servers] == [10, 10]
