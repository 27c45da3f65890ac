"""The real command in a process of its own, and a scripted peer to stand for a provider or a webhook."""

import http.client
import json
import os
import re
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import psutil

from dbt_grounded.answers.server.contract import BASE_PATH
from tests.serve import samples


def eventually(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


class Message(NamedTuple):
    start: int | str
    """The status, or the path."""
    headers: list
    body: bytes

    def json(self):
        return json.loads(self.body)


class Peer(ThreadingHTTPServer):
    """Sends `self.reply`. A body of bytes goes whole; any other is iterated, and None in it hangs up."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _PeerHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []
        self.answer(b"{}")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, body, headers=(), status=200):
        self.reply = Message(status, list(headers), body)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _PeerHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.reply
        self.server.received.append(Message(self.path, self.headers.items(), sent))
        whole = isinstance(body, bytes)
        self.send_response_only(status)
        for header in [
            *headers,
            ("Content-Length", len(body)) if whole else ("Transfer-Encoding", "chunked"),
        ]:
            self.send_header(*header)
        self.end_headers()
        if whole:
            self.wfile.write(body)
            return
        for chunk in body:
            if chunk is None:
                self.close_connection = True
                return
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST


class Server:
    def __init__(self, state_dir, *options, key=None, **variables):
        self.state_dir, self.log = state_dir, ""
        self.headers = {"X-Grounded-Key": key} if key else {}
        variables |= {"KEY": key or "", "STATE_DIR": str(state_dir)}
        self.process = subprocess.Popen(
            [
                sys.executable,
                "-c",
                "from dbt_grounded.commands.main import main; main()",
                "serve",
                "--port=0",
                *options,
            ],
            env=os.environ | {f"DBT_GROUNDED_SERVE_{name}": value for name, value in variables.items()},
            stderr=subprocess.PIPE,
            encoding="utf-8",
        )
        threading.Thread(target=self._read_log, daemon=True).start()

    def _read_log(self):
        with self.process.stderr as lines:
            for line in lines:
                self.log += line

    def __enter__(self):
        eventually(lambda: "Listening on" in self.log or self.process.poll() is not None)
        assert "Listening on" in self.log, self.log
        self.port = int(re.search(r"Listening on .*:(\d+)", self.log)[1])
        self.url = f"http://127.0.0.1:{self.port}"
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def open(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=40)
        body = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = self.headers | {"Connection": "close"} | (headers or {})
        connection.request("GET" if body is None else "POST", path, body, headers)
        return connection.getresponse()

    def call(self, path, body=None, headers=None):
        with self.open(path, body, headers) as response:
            return Message(response.status, response.getheaders(), response.read())

    def ask(self, client, api="chat-completions", headers=None, **fields):
        headers = {"X-Grounded-Client": client} | (headers or {})
        return self.call(samples.PATHS[api], samples.REQUESTS[api] | fields, headers)

    def status(self):
        return self.call(f"{BASE_PATH}/status").json()

    def checks(self, client, replies=1):
        """The client's entries, newest first, once they account for that many replies."""

        def enough():
            found = self.call(f"{BASE_PATH}/checks?client={client}&limit=500").json().get("checks", [])
            return sum(check["replies"] for check in found) >= replies and found

        return eventually(enough)

    def pending(self):
        return sorted((self.state_dir / "pending").iterdir())

    def workers(self):
        children = psutil.Process(self.process.pid).children()
        return [
            child for child in children if child.status() != "zombie" and "spawn_main" in str(child.cmdline())
        ]
