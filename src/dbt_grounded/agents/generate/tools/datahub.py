"""DataHub's read tools, from its own MCP server or from a catalog file."""

from collections.abc import Iterator
from contextlib import contextmanager

from dbt_grounded.agents.generate.tools.tool import ToolSource
from dbt_grounded.catalog.catalog import Catalog

READ_TOOLS = (
    "get_entities",
    "list_schema_fields",
    "get_lineage",
    "get_lineage_paths_between",
    "get_dataset_queries",
    "search_documents",
    "grep_documents",
)
"""DataHub's `search` is left out, because it does not know models that have not been ingested."""


@contextmanager
def open_datahub_tools(catalog: Catalog) -> Iterator[ToolSource]:
    if catalog.remote:
        from dbt_grounded.agents.generate.tools.server import start_server

        with start_server(catalog.source.server) as source:
            source.tools = [tool for tool in source.tools if tool.name in READ_TOOLS]
            yield source
    else:
        from dbt_grounded.agents.generate.tools.file import FileTools

        yield FileTools(catalog)
