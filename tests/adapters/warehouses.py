"""Starts a warehouse on loopback for each adapter, and gives the dbt target that connects to it."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from tests import postgres

HERE = Path(__file__).parent
ENVIRONMENTS = Path(os.environ.get("GROUNDED_ADAPTERS", HERE.parents[1] / ".adapters"))
LOOPBACK = "127.0.0.1"

# Cloud client libraries would otherwise look for credentials on metadata addresses.
OFFLINE = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "dummy",
    "AWS_SECRET_ACCESS_KEY": "dummy",
    "NO_GCE_CHECK": "true",
    "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true",
    "SPARK_LOCAL_IP": LOOPBACK,
}


def python_of(adapter):
    return sys.executable if adapter in ("duckdb", "postgres") else ENVIRONMENTS / f"dbt-{adapter}/bin/python"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(command, folder, is_ready):
    log = folder / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | OFFLINE, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + 600
        while True:
            assert server.poll() is None and time.monotonic() < deadline, log.read_text("utf-8")
            with suppress(OSError):
                if is_ready():
                    break
            time.sleep(0.2)
        yield
    finally:
        server.kill()
        server.wait()


@contextmanager
def python_server(environment, script, folder):
    port = free_port()
    command = [ENVIRONMENTS / environment / "bin/python", HERE / "servers" / script, str(port)]
    with serving(command, folder, lambda: socket.create_connection((LOOPBACK, port)).close() or True):
        yield port


@contextmanager
def duckdb(folder):
    yield {"path": str(folder / "shop.duckdb")}


@contextmanager
def snowflake(folder):
    with python_server("fakesnow", "snowflake_server.py", folder) as port:
        yield {
            "host": LOOPBACK,
            "port": port,
            "protocol": "http",
            "account": "dummy",
            "user": "dummy",
            "password": "dummy",
            "database": "shop",
            "warehouse": "dummy",
            "platform_detection_timeout_seconds": 0,
            "connect_retries": 0,
        }


@contextmanager
def bigquery(folder):
    with python_server("local-bigquery", "bigquery_server.py", folder) as port:
        yield {
            "method": "oauth-secrets",
            "token": "dummy",
            "api_endpoint": f"http://{LOOPBACK}:{port}",
            "database": "shop",
            "job_retries": 0,
        }


@contextmanager
def clickhouse(folder):
    with python_server("dbt-clickhouse", "clickhouse_server.py", folder) as port:
        yield {"driver": "http", "host": LOOPBACK, "port": port, "use_lw_deletes": True}


@contextmanager
def trino(folder):
    port, home = free_port(), ENVIRONMENTS / "trino"
    server = home / "opt/trino-server"
    (folder / "plugin").mkdir()
    (folder / "plugin/iceberg").symlink_to(server / "plugin/iceberg")  # Loading all 45 takes much longer.
    files = {
        "config.properties": {
            "node.environment": "tests",
            "node.bind-ip": LOOPBACK,
            "node.internal-address": LOOPBACK,
            "http-server.http.port": port,
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://{LOOPBACK}:{port}",
            "plugin.dir": folder / "plugin",
            "task.concurrency": 1,
        },
        "catalog/shop.properties": {
            "connector.name": "iceberg",
            "iceberg.catalog.type": "TESTING_FILE_METASTORE",
            "iceberg.extended-statistics.collect-on-write": "false",
            "hive.metastore.catalog.dir": (folder / "data").as_uri(),
        },
    }
    (folder / "etc/catalog").mkdir(parents=True)
    for name, properties in files.items():
        (folder / "etc" / name).write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
    # The optimizing compiler costs more than it saves in so short a life.
    options = [
        "-Xmx2G",
        "-XX:TieredStopAtLevel=1",
        "-XX:ReservedCodeCacheSize=256M",
        "-Djdk.attach.allowAttachSelf=true",
    ]
    main = ["-cp", f"{server}/lib/*", "-Dconfig=etc/config.properties", "io.trino.server.TrinoServer"]

    def is_ready():
        reply = requests.get(f"http://{LOOPBACK}:{port}/v1/info", timeout=60)
        return reply.ok and not reply.json()["starting"]

    with serving([home / "bin/java", *options, *main], folder, is_ready):
        yield {"method": "none", "host": LOOPBACK, "port": port, "user": "tests", "database": "shop"}


@contextmanager
def spark(folder):
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "OFF",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.catalogImplementation": "in-memory",
    }
    yield {"method": "session", "host": LOOPBACK, "threads": 1, "server_side_parameters": settings}


@contextmanager
def postgresql(folder):
    with postgres.running() as server:
        with server.connect() as connection:
            connection.execute("create database shop")
            connection.execute("create role analyst")
        yield {
            "host": server.host,
            "port": server.port,
            "user": server.user,
            "password": "dummy",
            "database": "shop",
        }


@contextmanager
def redshift(folder):
    with postgresql(folder) as target:
        with postgres.Postgres(target["port"]).connect("shop") as connection:
            connection.execute((HERE / "drivers/redshift_system_views.sql").read_text("utf-8"))
        yield target | {"retries": 0}


@contextmanager
def databricks(folder):
    with socket.socket() as closed:  # Nothing should connect, and whatever does is refused.
        closed.bind((LOOPBACK, 0))
        host = f"{LOOPBACK}:{closed.getsockname()[1]}"
        yield {"host": host, "http_path": "/sql/1.0/warehouses/dummy", "token": "dummy", "database": "shop"}


WAREHOUSES = {
    "duckdb": duckdb,
    "postgres": postgresql,
    "trino": trino,
    "snowflake": snowflake,
    "bigquery": bigquery,
    "clickhouse": clickhouse,
    "redshift": redshift,
    "databricks": databricks,
    "spark": spark,
}
