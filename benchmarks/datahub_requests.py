"""What reading a project from DataHub and writing back costs, against the tests' stand-in server.

    python -m benchmarks.datahub_requests --models 1000 --milliseconds 2

Each model is a Snowflake table of 20 columns with a dbt sibling. The server takes the given time for each
entity in a request. The client has its default settings.
"""

import os
import time
from collections import Counter

import click

from dbt_grounded.catalog.catalog import open_catalog
from dbt_grounded.catalog.source import CatalogSource
from dbt_grounded.catalog.writeback import LinkEntry, write_back
from dbt_grounded.common.names import Relation
from tests.catalog_files import CatalogFile
from tests.standin.server import StandIn


@click.command(help=__doc__)
@click.option("--models", default=1000, show_default=True)
@click.option("--milliseconds", default=2.0, show_default=True, help="The server's time for each entity.")
@click.option("--outage", default=0.0, help="Seconds of HTTP 503 at the start.")
def main(models: int, milliseconds: float, outage: float) -> None:
    files = CatalogFile("snowflake")
    files.term("Email", is_a=["PII"], node="Classification")
    columns = ["email @Email", *(f"c{n}" for n in range(19))]
    relations = {f"model.shop.m{n}": Relation("SHOP", "MARTS", f"M{n}") for n in range(models)}
    for unique_id, relation in relations.items():
        files.table(str(relation).lower(), columns)
        files.twin(str(relation).lower(), columns, unique_id=unique_id)
    with StandIn() as server:
        server.entities.update(files.entities)
        server.seconds_an_entity = milliseconds / 1000
        os.environ.update(server.environment)
        started = time.monotonic()
        server.fail(503, when=lambda _: time.monotonic() - started < outage)
        catalog = open_catalog(CatalogSource(platform="snowflake"))
        catalog.fetch([], relations)
        datasets = [catalog.dataset(relation) for relation in relations.values()]
        labelled = sum(bool(dataset and dataset.fields[0].labels) for dataset in datasets)
        reads, seconds = len(server.requests), time.monotonic() - started
        click.echo(
            f"Read {labelled:,} of {models:,} labelled models in {reads} requests and {seconds:.0f} s."
        )
        receipts = write_back(catalog, [LinkEntry(each, "pass") for each in relations.values()], None)
        statuses = dict(Counter(receipt.status for receipt in receipts))
        click.echo(f"Write-back: {statuses} in {len(server.requests) - reads} requests.")
        click.echo(f"The largest request named {max(len(each.body) for each in server.requests)} entities.")


if __name__ == "__main__":
    main()
