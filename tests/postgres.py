"""A real Postgres for tests, on loopback, in a folder that is thrown away.

Import the `postgres` fixture into a test module or a conftest. Each process has a server of its own.
"""

import os
import shutil
import socket
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psycopg
import pytest


class Postgres(NamedTuple):
    """Where the server listens. It asks for no password."""

    port: int
    host: str = "127.0.0.1"
    user: str = "postgres"

    def url(self, database="postgres"):
        return f"postgresql://{self.user}@{self.host}:{self.port}/{database}"

    def connect(self, database="postgres"):
        return psycopg.connect(self.url(database), autocommit=True)

    def create_database(self):
        """The name of a new, empty database."""
        name = f"test_{uuid.uuid4().hex[:12]}"
        with self.connect() as connection:
            connection.execute(f"create database {name}")
        return name


def programs():
    """The folder of the newest server's programs, or None. Debian keeps them off the PATH."""
    debian = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    initdb = max(debian, key=lambda path: float(path.parts[-3]), default=None) or shutil.which("initdb")
    return Path(initdb).resolve().parent if initdb else None


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running():
    """Starts a server, and stops it on the way out."""
    found = programs()
    if found is None:
        raise RuntimeError("Postgres is not installed")
    # Postgres refuses to run as root, and pytest's own folders are closed to other users.
    owner = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if owner:
            shutil.chown(folder, owner)
        log = Path(folder, "server.log")

        def succeeds(program, *arguments):
            command = [found / program, "-D", "data", *arguments]
            return subprocess.run(command, cwd=folder, user=owner, stdout=subprocess.DEVNULL).returncode == 0

        if not succeeds("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"):
            raise RuntimeError("Postgres could not make its data folder")
        # Another process may take the port before the server does.
        for _ in range(3):
            server = Postgres(_free_port())
            options = f"-h {server.host} -p {server.port} -c unix_socket_directories= -c fsync=off"
            if succeeds("pg_ctl", "start", "--wait", "--log", log, "-o", options):
                break
        else:
            raise RuntimeError(f"Postgres did not start:\n{log.read_text(encoding='utf-8')}")
        try:
            yield server
        finally:
            succeeds("pg_ctl", "stop", "--wait", "--mode", "immediate")


@pytest.fixture(scope="session")
def postgres():
    if programs() is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Postgres is not installed")
    with running() as server:
        yield server
