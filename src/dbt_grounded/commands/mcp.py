"""`dbt-grounded mcp`."""

from importlib.util import find_spec
from typing import Any

import click

from dbt_grounded.commands.options import naming_options, project_options
from dbt_grounded.errors import MissingExtraError


@click.command()
@project_options
@naming_options
def command(**options: Any) -> None:
    """Serve the checks to a coding agent, as an MCP server on standard input and output."""
    if not find_spec("mcp"):
        raise MissingExtraError("mcp")
    from dbt_grounded.agents.mcp.server import serve
    from dbt_grounded.loading import ProjectOptions

    serve(ProjectOptions(**options))
