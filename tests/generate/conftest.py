import json

import duckdb
import pytest

from tests.generate.scripted import Scripted
from tests.manifests import Shop


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Scripted() as scripted:
        yield scripted


@pytest.fixture
def shop(tmp_path):
    shop = Shop(tmp_path / "shop", masking_functions=["mask_email"])
    shop.source("customers", "id, email #pii")
    shop.source("orders", "id, customer_id, total")
    shop.model("stg_orders", "select id, total from {{ source('raw', 'orders') }}")
    (shop.directory / "contract.yml").write_text("columns: {id: {unique: true}}\nrows: 2")
    with duckdb.connect(shop.directory / "shop.duckdb") as connection:
        connection.execute(
            """create schema raw;
            create table raw.customers as
              from (values (1, 'ada@example.com'), (2, 'bo@example.com')) t(id, email);
            create table raw.orders as from (values (1, 1, 10), (2, 2, 20)) t(id, customer_id, total);
            create view stg_orders as select id, total from raw.orders"""
        )
    return shop


@pytest.fixture
def generate(shop, model, capsys):
    """Runs the command against a script. Gives the exit status and all that was shown."""

    def run(*steps, options=("--gather",), task="List the orders", contract=True):
        model.steps += steps
        given = ["--contract", str(shop.directory / "contract.yml")] if contract else []
        status = shop.command("generate", task, "--name", "made", *model.options, *given, *options)
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture
def sealed(shop):
    """Reads a file of the only sealed run."""

    def read(name):
        (file,) = shop.directory.glob(f"target/grounded/evidence/*/{name}")
        return json.loads(file.read_bytes())

    return read
