"""A language model that follows a script, behind a real endpoint in OpenAI's or Anthropic's formats.

A step is a text, a list of `(tool, arguments)` to call, an HTTP status to fail with, or a function that takes
the request and gives one of those.
"""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


def sql(query, *notes):
    return "\n".join([f"Here it is.\n```sql\n{query}\n```", *(f"NOT RECORDED: {note}" for note in notes)])


class Scripted:
    def __init__(self):
        self.steps, self.requests, self.paths = [], [], []
        self.finish_reason = "stop"
        self._http = HTTPServer(("127.0.0.1", 0), _Handler)
        self._http.scripted = self
        self.options = ["--model", "scripted", "--base-url", f"http://127.0.0.1:{self._http.server_port}/v1"]

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, request):
        self.requests.append(request)
        self.paths.append(path)
        step = self.steps.pop(0)
        step = step(request) if callable(step) else step
        if isinstance(step, int):
            return step, {"error": {"message": "Overloaded"}}
        text, calls = (step, []) if isinstance(step, str) else (None, step)
        if path.endswith("/responses"):
            return 200, _responses(text, calls)
        return 200, _anthropic(text, calls) if "system" in request else self._openai(text, calls)

    def _openai(self, text, calls):
        functions = ({"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls)
        calls = [{"id": f"c{n}", "type": "function", "function": each} for n, each in enumerate(functions)]
        message = {"role": "assistant", "content": text, "tool_calls": calls}
        choice = {"index": 0, "finish_reason": self.finish_reason, "message": message}
        return {"id": "1", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}


def _responses(text, calls):
    output = [
        {
            "type": "function_call",
            "id": f"fc_{n}",
            "call_id": f"c{n}",
            "name": name,
            "arguments": json.dumps(given),
        }
        for n, (name, given) in enumerate(calls)
    ]
    content = [{"type": "output_text", "text": text, "annotations": []}]
    message = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": content,
    }
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": "m", "status": "completed"}
    return head | {"output": output or [message]}


def _anthropic(text, calls):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": arguments} for name, arguments in calls]
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": uses or [{"type": "text", "text": text}],
        "stop_reason": "tool_use" if uses else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, body = self.server.scripted.answer(self.path, request)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
