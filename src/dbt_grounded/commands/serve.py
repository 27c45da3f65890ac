"""`dbt-grounded serve`."""

import os
from pathlib import Path
from typing import Any

import click

from dbt_grounded.errors import MissingExtraError


@click.command(context_settings={"auto_envvar_prefix": "DBT_GROUNDED_SERVE", "show_default": True})
@click.option("--host", default="127.0.0.1", help="Any address but loopback needs a key.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, help="0 takes a free one.")
@click.option("--openai", metavar="URL", help="Send /openai/... on to this base URL.")
@click.option("--anthropic", metavar="URL", help="Send /anthropic/... on to this base URL.")
@click.option(
    "--check", metavar="CLIENT", multiple=True, help="Check this client's replies. Can be repeated."
)
@click.option("--check-all", is_flag=True, help="Check every client's replies.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="For pending checks and the SQLite trail. Default: in the user's state folder.",
)
@click.option("--trail", metavar="URL", help="Keep the trail in Postgres: postgresql://USER@HOST/DATABASE.")
@click.option(
    "--retention-days",
    type=click.FloatRange(0, 36500, min_open=True),
    default=30,
    help="How long the trail keeps an entry.",
)
@click.option("--max-pending", type=click.IntRange(1), default=50_000, help="Checks beyond this are shed.")
@click.option("--webhook", metavar="URL", help="Post each contradiction here.")
@click.option("--workers", type=click.IntRange(1, 60), default=2, help="Processes for the verify API.")
@click.option(
    "--model", help="Translates claims into queries: anthropic:NAME, openai:NAME, or NAME with a URL."
)
@click.option("--model-url", metavar="URL", help="The base URL of that model's endpoint.")
@click.option("--openapi", is_flag=True, help="Print the OpenAPI document, and exit.")
def command(
    openai: str | None,
    anthropic: str | None,
    check: tuple[str, ...],
    state_dir: Path | None,
    openapi: bool,
    **options: Any,
) -> None:
    """Serve the answer check over HTTP, and as a gateway that audits a model's replies.

    Keys come from DBT_GROUNDED_SERVE_KEY and DBT_GROUNDED_SERVE_CLIENT_KEYS (NAME=KEY,NAME=KEY). Each
    option has a variable too, such as DBT_GROUNDED_SERVE_TRAIL.
    """
    try:
        from platformdirs import user_state_path

        from dbt_grounded.answers.server import settings
        from dbt_grounded.answers.server.openapi import document
        from dbt_grounded.answers.server.server import serve
    except ModuleNotFoundError as error:
        raise MissingExtraError("serve") from error

    if openapi:
        click.echo(document())
        return
    serve(
        settings.ServerSettings(
            key=os.environ.get(settings.KEY_VARIABLE, "").strip() or None,
            client_keys=settings.read_client_keys(os.environ.get(settings.CLIENT_KEYS_VARIABLE, "")),
            upstreams={
                name: url for name, url in (("openai", openai), ("anthropic", anthropic)) if url is not None
            },
            checked_clients=frozenset(check),
            state_dir=state_dir or user_state_path("dbt-grounded", appauthor=False) / "serve",
            **options,
        )
    )
