"""The process in which untrusted queries run. It reads one JSON request a line and writes one reply.

It is started as a script and imports nothing of this package, so that it starts quickly.
"""

import json
import os
import signal
import sys
import threading
from decimal import Decimal
from queue import SimpleQueue
from typing import Any

import duckdb


class QueryRunner:
    def __init__(self, memory: int) -> None:
        self._connection = duckdb.connect(
            config={
                "threads": 1,
                "memory_limit": f"{memory}B",
                "temp_directory": "",
                "autoinstall_known_extensions": False,
                "autoload_known_extensions": False,
                "python_enable_replacements": False,
            }
        )
        self._connection.execute(
            "set enable_progress_bar = false; set enable_external_access = false; "
            "set lock_configuration = true"
        )
        self._tables: list[str] = []

    def load(self, tables: dict[str, list[tuple[str, str, list[Any]]]]) -> None:
        """Replace the tables. Each is a list of columns: a name, a type and the values."""
        while self._tables:
            self._connection.execute(f"drop table {self._tables.pop()}")
        for table, columns in tables.items():
            items = [f"unnest(from_json(?, '[\"{kind}\"]')) as {_quoted(name)}" for name, kind, _ in columns]
            values = [json.dumps(column[2]) for column in columns]
            self._connection.execute(f"create table {table} as select {', '.join(items)}", values)
            self._tables.append(table)

    def parse(self, sql: str) -> Any:
        """DuckDB serializes only SELECT statements, and reports an error for any other."""
        return json.loads(self._connection.execute("select json_serialize_sql(?)", [sql]).fetchall()[0][0])

    def run(self, sql: str) -> list[list[Any]]:
        """The first two rows, which is enough to tell that there is more than one."""
        return [list(map(_scalar, row)) for row in self._connection.execute(sql).fetchmany(2)]

    def select_rows(self, request: tuple[Any, Any, int]) -> tuple[int, list[int]]:
        """How many rows of a table meet a parsed condition, and the first few of them."""
        condition, source, most = request
        tree = self.parse("select count(*) over (), rowid from t order by rowid")
        tree["statements"][0]["node"] |= {"where_clause": condition, "from_table": source}
        sql = self._connection.execute("select json_deserialize_sql(?)", [json.dumps(tree)]).fetchall()[0][0]
        rows = self._connection.execute(sql).fetchmany(most)
        return rows[0][0] if rows else 0, [row[1] for row in rows]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _scalar(value: object) -> object:
    if isinstance(value, Decimal):
        return float(value)
    if value is None or isinstance(value, bool | int | float):
        return value
    return type(value).__name__


def _read_requests(requests: "SimpleQueue[bytes]") -> None:
    """Exit as soon as the parent has gone, even in the middle of a query."""
    for line in sys.stdin.buffer:
        requests.put(line)
    os._exit(0)


def main(memory: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    runner = QueryRunner(memory)
    requests: SimpleQueue[bytes] = SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests,), daemon=True).start()
    if sys.platform == "linux":
        import resource

        # DuckDB's own limit does not count every allocation.
        resource.setrlimit(resource.RLIMIT_DATA, (2 * memory, 2 * memory))
    while True:
        method, argument = json.loads(requests.get())
        try:
            reply = json.dumps({"value": getattr(runner, method)(argument)})
        except Exception as error:
            reply = json.dumps({"error": str(error)[:2000] or type(error).__name__})
        print(reply, flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]))
