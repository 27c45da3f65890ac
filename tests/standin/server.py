"""The stand-in's HTTP side, and the ways it can be told to fail."""

import json
import re
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.standin import agent_graphql, graphql
from tests.standin.state import Refusal, State

# No `baseUrl`: clients take that to mean DataHub Cloud.
CONFIG = {
    "noCode": "true",
    "patchCapable": True,
    "versions": {"acryldata/datahub": {"version": "v1.7.0"}},
    "datahub": {"serverType": "prod", "serverEnv": "core"},
}


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    body: Any
    authorization: str | None


class StandIn(State):
    """Use it in a `with` block."""

    def __init__(self):
        super().__init__()
        self.token = f"token-{secrets.token_hex(12)}"
        """None lets anyone in."""
        self.requests = []
        self.before = lambda request: None
        """Called before each request is answered, outside the lock: a place to stage a race."""
        self.seconds_an_entity = 0
        """What each URN in a batch adds to the time of its answer."""
        self.closing = threading.Event()
        self._fault = None
        self._lock = threading.Lock()
        self._http = _Server(("127.0.0.1", 0), _Handler)
        self._http.standin = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def environment(self):
        return {"DATAHUB_GMS_URL": self.url, "DATAHUB_GMS_TOKEN": self.token or ""}

    def fail(self, how, *, times=None, when=lambda request: True):
        """Fail every request that `when` accepts, or the next `times` of them. None ends the failing.

        `how` is an HTTP status (429 asks for 60 s), or "down" (the connection is dropped), "hang", "trickle",
        "half-sent", "html" (a web page under HTTP 200) or "graphql" (errors under HTTP 200).
        """
        self._fault = how and {"how": how, "times": times, "when": when}

    def count_rounds(self, quiet=0.3):
        """Hold requests back until no more arrive, and answer them together.

        Returns a list that gains each such round. Its length is the number of requests one after another.
        """
        rounds, state = [], {"open": False}
        changed = threading.Condition()

        def hold(request):
            with changed:
                if not state["open"]:
                    rounds.append([])
                    state["open"] = True
                own = rounds[-1]
                own.append(request)
                size = len(own)
                closed = changed.wait_for(lambda: not state["open"] or own is not rounds[-1], quiet)
                if not closed and len(own) == size:
                    state["open"] = False
                    changed.notify_all()
                changed.wait_for(lambda: not state["open"] or own is not rounds[-1])

        self.before = hold
        return rounds

    def fault_for(self, request):
        with self._lock:
            fault = self._fault
            if not fault or fault["times"] == 0 or not fault["when"](request):
                return None
            if fault["times"]:
                fault["times"] -= 1
            return fault["how"]

    def answer(self, request):
        """The status and the body. The lock makes each request one transaction."""
        if request.path in ("/config", "/health"):
            return 200, json.dumps(CONFIG)
        if self.token and request.authorization != f"Bearer {self.token}":
            return 401, "<html><body>Unauthorized to perform this action.</body></html>"
        with self._lock:
            try:
                status, body = self._route(request)
            except Refusal as refusal:
                status, body = refusal.status, refusal.body
            return status, "" if body is None else json.dumps(body)

    def _route(self, request):
        route = f"{request.method} {request.path}"
        if route == "POST /api/graphql":
            return 200, graphql.answer(self, request.body, graphql.OPERATIONS | agent_graphql.OPERATIONS)
        if re.fullmatch(r"POST /openapi/v3/entity/\w+/batchGet", route):
            return 200, self.batch_get(request.body, request.query.get("systemMetadata") == "true")
        if re.fullmatch(r"(POST|PATCH) /openapi/v3/entity/\w+", route):
            write = self.patch if request.method == "PATCH" else self.replace
            if request.query.get("async") == "false":
                return 200, write(request.body)
            with suppress(Refusal):
                write(request.body)
            return 202, None
        if route == "POST /aspects" and request.query.get("action") == "ingestProposal":
            return 200, self.ingest(request.body["proposal"])
        if deleted := re.fullmatch(r"DELETE /openapi/v3/entity/\w+/([^/]+)", route):
            self.delete(unquote(deleted[1]))
            return 200, None
        if route.startswith("GET /aspects/"):
            name = request.query["aspect"]
            aspect = self.entities.get(unquote(request.path.removeprefix("/aspects/")), {}).get(name)
            if aspect is not None and name.endswith("Key"):
                return 200, {
                    "version": 0,
                    "aspect": {f"com.linkedin.metadata.key.{name[0].upper()}{name[1:]}": aspect},
                }
        raise Refusal(404, f"No endpoint {route}")


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        standin = self.server.standin
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        path = url.path.removeprefix("/api/gms")
        request = Request(self.command, path, dict(parse_qsl(url.query)), body, self.headers["Authorization"])
        standin.requests.append(request)
        standin.before(request)
        if isinstance(body, list):
            standin.closing.wait(standin.seconds_an_entity * len(body))
        fault = standin.fault_for(request)
        if self.command == "PATCH" and path != url.path:  # The web front end has no such route.
            fault = 404
        self.close_connection = fault is not None
        if fault == "hang":
            standin.closing.wait()
        elif isinstance(fault, int):
            # Some proxies repeat the request's headers in their error.
            error = json.dumps({"error": f"Failed on purpose, for {request.authorization}"})
            self._send(fault, error, {429: {"Retry-After": "60"}, 302: {"Location": "/login"}}.get(fault))
        elif fault == "html":
            self._send(200, "<!doctype html><title>DataHub</title>")
        elif fault == "graphql":
            self._send(200, json.dumps({"data": None, "errors": [{"message": "The search index is down"}]}))
        elif fault != "down":
            self._send(*standin.answer(request), fault=fault)

    do_DELETE = do_GET = do_PATCH = do_POST

    def _send(self, status, text, headers=None, fault=None):
        content = text.encode() + (b" " * 10_000 if fault == "trickle" else b"")
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if text.startswith("<") else "application/json")
        self.send_header("Content-Length", str(len(content)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        if self.close_connection:
            self.send_header("Connection", "close")
        self.end_headers()
        if fault == "trickle":
            for byte in content:
                self.wfile.write(bytes([byte]))
                if self.server.standin.closing.wait(0.05):
                    return
        else:
            self.wfile.write(content[: len(content) // 2] if fault == "half-sent" else content)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass
