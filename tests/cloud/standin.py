"""dbt Cloud's Administrative API (v2) on loopback, as its OpenAPI description has it."""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

ACCOUNT = 7
TOKEN = "dbtc_stand-in-secret"
HEAD = "a1b2c3d4" * 5
SET_UP = ("Clone git repository", "Create profile from connection DuckDB", "Invoke dbt with `dbt deps`")


@dataclass
class Job:
    steps: list = field(default_factory=list)
    """Each a command and its artifacts by name."""
    outcome: int = 10
    commit: str | None = HEAD


class DbtCloud(ThreadingHTTPServer):
    """A run moves on by one status each time that it is looked at."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.jobs, self.runs, self.triggers = {}, {}, []
        self.retry_after = 0
        self.faults = []
        """The statuses to answer the next requests with. 0 hangs up."""

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def start(self, job, git_sha=None, git_branch="main", cause=""):
        id_ = len(self.runs) + 1
        self.runs[id_] = {
            "id": id_,
            "job_definition_id": job,
            "status": 1,
            "git_sha": git_sha or self.jobs[job].commit,
            "git_branch": git_branch,
            "href": f"{self.url}/deploy/{ACCOUNT}/projects/1/runs/{id_}/",
            "status_message": None,
            "artifacts_saved": False,
            "run_steps": [],
        }
        return self.runs[id_]

    def answer(self, method, path, query, body):
        """A status, and the data or the file."""
        route = f"{method} {path.removeprefix(f'/api/v2/accounts/{ACCOUNT}/')}"
        numbers = [int(number) for number in re.findall(r"/(\d+)/", route)]
        if re.fullmatch(r"POST jobs/\d+/run/", route) and numbers[0] in self.jobs:
            if not body.get("cause"):
                return 400, None
            self.triggers.append((numbers[0], body))
            return 200, self.start(numbers[0], **body)
        if route == "GET runs/":
            return self._list(query)
        if re.fullmatch(r"GET runs/\d+/", route) and numbers[0] in self.runs:
            return 200, self._look(self.runs[numbers[0]], "run_steps" in query.get("include_related", ""))
        if re.fullmatch(r"GET runs/\d+/artifacts/.+", route) and self.runs[numbers[0]]["artifacts_saved"]:
            steps = self._steps(self.runs[numbers[0]])
            file = steps[int(query.get("step", len(steps))) - 1][1].get(route.partition("artifacts/")[2])
            return (200, file) if file else (404, None)
        return 404, None

    def _list(self, query):
        limit, offset = int(query.get("limit", 100)), int(query.get("offset", 0))
        runs = [
            run for run in self.runs.values() if str(run["job_definition_id"]) == query["job_definition_id"]
        ]
        runs.sort(key=lambda run: run["id"], reverse=query.get("order_by") == "-id")
        return (200, runs[offset : offset + limit]) if limit <= 100 else (400, None)

    def _look(self, run, with_steps):
        outcome = self.jobs[run["job_definition_id"]].outcome
        run["artifacts_saved"] = run["status"] >= 10 and bool(self.jobs[run["job_definition_id"]].steps)
        run["status"] = {1: 2, 2: 3, 3: outcome}.get(run["status"], run["status"])
        run["status_message"] = "Database Error" if run["status"] == 20 else None
        steps = [
            {"index": index, "name": name, "status": 10}
            for index, (name, _) in enumerate(self._steps(run), 1)
        ]
        return run | {"run_steps": steps if with_steps else []}

    def _steps(self, run):
        own = self.jobs[run["job_definition_id"]].steps
        return [(name, {}) for name in SET_UP] + [(f"Invoke dbt with `{step}`", files) for step, files in own]


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        given = self.headers.get("Authorization")
        if self.server.faults:
            status, data = self.server.faults.pop(0), None
        elif given not in (f"Bearer {TOKEN}", f"Token {TOKEN}"):
            status, data = 401, None
        else:
            status, data = self.server.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
        if not status:
            return
        # A real server would not echo the token. This one does, to show that it goes no further.
        said = "Success!" if status == 200 else f"Refused {given}."
        outcome = {"code": status, "is_success": status == 200, "user_message": said, "developer_message": ""}
        content = data if isinstance(data, bytes) else json.dumps({"status": outcome, "data": data}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        if status == 429:
            self.send_header("Retry-After", str(self.server.retry_after))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_GET

    def log_message(self, *arguments):
        pass
