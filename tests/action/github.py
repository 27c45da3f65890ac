"""A loopback stand-in for GitHub's API for comments, and a runner for the steps of action.yml."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import yaml

from tests.shared_data import REPOSITORY

TOKEN = "ghs_standin"
BOT = {"login": "github-actions[bot]", "type": "Bot"}
COMMENTS = "/repos/acme/shop/issues/7/comments"


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.comments, self.user, self.read_only = [], BOT, False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def add(self, body, user):
        self.comments.append({"id": len(self.comments) + 1, "body": body, "user": user})
        return self.comments[-1]

    def answer(self, method, path, query, body):
        """The status, the JSON, and whether there is a next page."""
        if (method, path) == ("GET", "/user"):
            return (403, {}, False) if self.user is BOT else (200, self.user, False)
        if (method, path) == ("GET", COMMENTS):
            size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
            return 200, self.comments[(page - 1) * size : page * size], page * size < len(self.comments)
        if self.read_only or len(body["body"]) > 65_536:
            return 403 if self.read_only else 422, {}, False
        if (method, path) == ("POST", COMMENTS):
            return 201, self.add(body["body"], self.user), False
        if method == "PATCH" and (found := re.fullmatch(r"/repos/acme/shop/issues/comments/(\d+)", path)):
            self.comments[int(found[1]) - 1] |= body
            return 200, self.comments[int(found[1]) - 1], False
        return 404, {}, False


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        status, reply, more = 401, {}, False
        if self.headers["Authorization"] == f"Bearer {TOKEN}":
            status, reply, more = self.server.answer(self.command, url.path, parse_qs(url.query), body)
        self.send_response(status)
        if more:
            self.send_header("Link", f'<{self.server.url}{url.path}?page=2>; rel="next"')
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *arguments):
        pass


def run_action(workspace, temp, github, **inputs):
    """The last step's process, the action's outputs and the job's summary."""
    action = yaml.safe_load((REPOSITORY / "action.yml").read_text("utf-8"))
    context = {"github.token": TOKEN}

    def expand(text):
        def value(expression):
            return next(filter(None, (context.get(name.strip()) for name in expression[1].split("||"))), "")

        return re.sub(r"\$\{\{(.*?)\}\}", value, text)

    for name, spec in action["inputs"].items():
        context[f"inputs.{name}"] = inputs.get(name.replace("-", "_"), expand(spec["default"]))
    (temp / "event.json").write_text(json.dumps({"pull_request": {"number": 7}}))
    (temp / "summary").write_text("")
    runner = {
        "GITHUB_ACTION_PATH": str(REPOSITORY),
        "GITHUB_API_URL": github.url,
        "GITHUB_REPOSITORY": "acme/shop",
        "GITHUB_EVENT_PATH": str(temp / "event.json"),
        "GITHUB_OUTPUT": str(temp / "output"),
        "GITHUB_STEP_SUMMARY": str(temp / "summary"),
        "RUNNER_TEMP": str(temp),
        "RUNNER_OS": "Linux",
    }
    for step in action["runs"]["steps"]:
        if "if" in step and context[step["if"].removesuffix(" == ''")]:
            continue
        if "uses" in step:
            context[f"steps.{step['id']}.outputs.python-path"] = sys.executable
            continue
        (temp / "output").write_text("")
        env = os.environ | runner | {name: expand(value) for name, value in step["env"].items()}
        shell = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
        done = subprocess.run(shell, cwd=workspace, env=env, capture_output=True, text=True)
        for name, _, value in (line.partition("=") for line in (temp / "output").read_text().splitlines()):
            context[f"steps.{step['id']}.outputs.{name}"] = value
        if done.returncode:
            break
    outputs = {name: expand(spec["value"]) for name, spec in action["outputs"].items()}
    return done, outputs, (temp / "summary").read_text("utf-8")
