"""`dbt-grounded schema`."""

import click


@click.command()
def command() -> None:
    """Print a JSON Schema for dbt_project.yml, with which an editor completes and checks `vars.grounded`."""
    from msgspec import json

    from dbt_grounded.project.settings import Settings

    (settings,), definitions = json.schema_components([Settings])
    schema = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "dbt_project.yml with dbt-grounded",
        "properties": {"vars": {"properties": {"grounded": settings}}},
        "$defs": definitions,
    }
    click.echo(json.format(json.encode(schema)))
