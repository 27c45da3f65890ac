"""Where a candidate is run: on a DuckDB file, or through the project's dbt adapter."""

import json
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Protocol

import psutil
from msgspec import Struct

from dbt_grounded.agents.generate.contract import QueryResult
from dbt_grounded.agents.generate.dbt_text import literal
from dbt_grounded.errors import GroundedError

MOST_ROWS = 200_000
_STARTING_DBT = 120
_NO_DBT = "install it and its adapter where dbt-grounded is installed."
_QUOTED = re.compile(r"'[^\n]*'|\"[^\n]*\"")


class QueryError(Exception):
    """The query failed, and the database is not to blame."""


class Runner(Protocol):
    @property
    def sandboxed(self) -> bool:
        """Whether SQL that failed another gate may be run."""

    def run(self, sql: str) -> QueryResult:
        """At most one row more than `MOST_ROWS`."""


class OnDuckDB(Struct, frozen=True):
    file: Path | None
    """None for a database in memory, which `databases` and `setup` then fill."""
    schema: str = "main"
    seconds: float = 30
    memory: int = 2**30
    databases: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    sandboxed = True

    def run(self, sql: str) -> QueryResult:
        database = str(self.file.absolute()) if self.file else ""
        request = {"database": database, "schema": self.schema, "sql": sql}
        filling = {"databases": self.databases, "setup": self.setup}
        with TemporaryDirectory() as folder:
            file = Path(folder, "request.json")
            file.write_text(
                json.dumps(request | filling | {"most_rows": MOST_ROWS + 1, "memory": self.memory}), "ascii"
            )
            program = [str(Path(__file__).with_name("sandbox.py")), str(file)]
            # DuckDB's own limit does not count strings and lists, so the process is watched as well.
            status, output = _python(program, self.seconds, self.memory * 3 // 2)
        if status:
            raise QueryError(f"DuckDB ended with status {status}")
        reply = json.loads(output)
        if "unavailable" in reply:
            raise GroundedError(f"{self.file} cannot be opened: {reply['unavailable']}")
        if "error" in reply:
            raise QueryError(reply["error"])
        return _rows(reply["columns"], reply["rows"])


class ThroughDbt(Struct, frozen=True):
    directory: Path
    seconds: float = 30
    sandboxed = False

    def run(self, sql: str) -> QueryResult:
        # dbt appends a LIMIT, and the query may have its own.
        sql = f"select * from (\n{sql}\n) candidate"
        with TemporaryDirectory() as folder:
            arguments = [
                *("-c", "from dbt.cli.main import cli; cli()", "show", f"--inline={literal(sql)}"),
                *(
                    f"--limit={MOST_ROWS + 1}",
                    "--output=json",
                    "--log-format=json",
                    f"--target-path={folder}",
                ),
                # dbt would write the rows to its log.
                *("--log-level-file=none", "--no-send-anonymous-usage-stats", "--project-dir=."),
            ]
            _, output = _python(arguments, self.seconds + _STARTING_DBT, None, self.directory)
        events = [json.loads(line) for line in output.splitlines() if line.startswith(b'{"')]
        for event in events:
            if event["info"]["name"] == "ShowNode":
                records = json.loads(event["data"]["preview"])
                return _rows(list(records[0]) if records else [], [list(each.values()) for each in records])
        errors = [event["info"]["msg"] for event in events if event["info"]["level"] == "error"]
        if not errors or "inline_query" not in errors[0]:
            raise GroundedError(f"dbt cannot run a query here: {errors[0] if errors else _NO_DBT}")
        # A warehouse's error may quote the value that it failed on.
        raise QueryError(" ".join(_QUOTED.sub("'...'", errors[0]).split()))


def require_working(runner: Runner) -> None:
    """Checked first, so that no tokens are spent on a query that cannot be run."""
    try:
        runner.run("select 1 as one")
    except QueryError as error:
        raise GroundedError(f"No query can be run here: {error}") from None


def _rows(columns: list[str], rows: list[list[Any]]) -> QueryResult:
    return QueryResult(columns, rows, partial=len(rows) > MOST_ROWS)


def _python(
    arguments: Sequence[str], seconds: float, memory: int | None, directory: Path | None = None
) -> tuple[int, bytes]:
    deadline = time.monotonic() + seconds
    command = [sys.executable, "-P", *arguments]
    nothing = subprocess.DEVNULL
    with subprocess.Popen(
        command, cwd=directory, stdin=nothing, stdout=subprocess.PIPE, stderr=nothing
    ) as child:
        try:
            while time.monotonic() < deadline:
                with suppress(subprocess.TimeoutExpired):
                    output, _ = child.communicate(timeout=0.05)
                    return child.returncode, output
                if memory and sum(map(_resident, _family(child.pid))) > memory:
                    raise QueryError("it needs too much memory")
            raise QueryError(f"it ran for more than {seconds:g} seconds")
        finally:
            for process in _family(child.pid) if child.poll() is None else ():
                with suppress(psutil.Error):
                    process.kill()


def _family(pid: int) -> list[psutil.Process]:
    """On Windows, a virtual environment's Python only starts the real one."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        return [*(process.children() if psutil.WINDOWS else ()), process]
    return []


def _resident(process: psutil.Process) -> int:
    with suppress(psutil.Error):
        return int(process.memory_info().rss)
    return 0
