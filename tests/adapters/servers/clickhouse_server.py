"""Serves chdb, which is the real ClickHouse engine, over ClickHouse's HTTP interface on a loopback port."""

import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from chdb.session import Session

session, lock = Session("data"), threading.Lock()


def _with_keys_listed(sql):
    """A DELETE in chdb cannot read another table."""
    found = re.search(r"\bdelete from .*? in \((select [^)]*)\)", sql, re.DOTALL)
    return (
        sql.replace(found[1], session.query(found[1], "Values").bytes().decode() or "null") if found else sql
    )


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        parameters = dict(parse_qsl(urlsplit(self.path).query))
        sql = f"{parameters.get('query', '')}\n{self._body().decode()}".strip()
        chosen = re.search(r"\sFORMAT (Native)\Z", sql)
        try:
            with lock:
                session.query(f"use `{parameters.get('database', 'default')}`")
                sql = _with_keys_listed(sql)
                result = (
                    session.query(sql[: chosen.start()], chosen[1]) if chosen else session.query(sql, "TSV")
                )
                status, reply = 200, result.bytes()
        except RuntimeError as error:
            status, reply = 500, str(error).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(reply)))
        if status != 200:
            self.send_header("X-ClickHouse-Exception-Code", re.search(rb"\d+", reply)[0].decode())
        self.end_headers()
        self.wfile.write(reply)

    def _body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def log_message(self, *arguments):
        pass


session.query("set allow_nondeterministic_mutations = 1, mutations_sync = 2, max_threads = 1")
ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
