"""DataHub's own MCP server, as a child process."""

import json
import os
import sys
from collections.abc import AsyncIterator, Iterator
from concurrent.futures import CancelledError
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from tempfile import TemporaryFile
from typing import Any, TextIO

import anyio
from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import ClientSession, McpError, StdioServerParameters, stdio_client
from mcp.types import TextContent

from dbt_grounded.agents.generate.tools.tool import Tool, ToolError
from dbt_grounded.catalog.server.credentials import Credentials
from dbt_grounded.errors import CatalogError

_TIMEOUT = timedelta(seconds=90)
_MOST_LINEAGE = 500
_PASSED_ON = ("DATAHUB_", "PYTHON", "SSL_", "REQUESTS_", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
_READ_ONLY_AND_QUIET = {
    "TOOLS_IS_MUTATION_ENABLED": "false",
    "DATAHUB_TELEMETRY_ENABLED": "false",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    # A user's default view in DataHub would hide tables that the gates can see.
    "DATAHUB_MCP_DISABLE_DEFAULT_VIEW": "true",
}
_GONE = (McpError, anyio.ClosedResourceError, anyio.BrokenResourceError)


class DataHubTools:
    def __init__(
        self, portal: BlockingPortal, session: ClientSession, credentials: Credentials, tools: list[Tool]
    ) -> None:
        self._portal, self._session, self._credentials, self.tools = portal, session, credentials, tools

    def call(self, name: str, arguments: dict[str, Any]) -> str:
        if name == "get_lineage":
            arguments = _with_working_paging(arguments)
        try:
            result = self._portal.call(self._session.call_tool, name, arguments)
        except _GONE as error:
            raise ToolError(f"mcp-server-datahub did not answer: {error}") from None
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        text = self._credentials.redact(text)
        if result.isError or (name == "get_entities" and _found_nothing(text)):
            raise ToolError(text)
        return text


@contextmanager
def start_server(url: str) -> Iterator[DataHubTools]:
    credentials = Credentials(url)
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as log, start_blocking_portal() as portal:
        connection = portal.wrap_async_context_manager(_connect(credentials, log))
        session, tools = connection.__enter__()
        try:
            yield DataHubTools(portal, session, credentials, tools)
        finally:
            # An error that passed through the connection's task groups would come out wrapped in groups.
            with suppress(CancelledError):  # The server exited while we were closing it.
                connection.__exit__(None, None, None)


@asynccontextmanager
async def _connect(credentials: Credentials, log: TextIO) -> AsyncIterator[tuple[ClientSession, list[Tool]]]:
    """The handshake runs inside the connection's task groups, so that the server's death ends it at once."""
    arguments = ["-P", "-m", "mcp_server_datahub", "--transport", "stdio"]
    program = StdioServerParameters(command=sys.executable, args=arguments, env=_environment(credentials))
    listed = None
    try:
        async with (
            stdio_client(program, log) as (read, write),
            ClientSession(read, write, _TIMEOUT) as session,
        ):
            await session.initialize()
            listed = (await session.list_tools()).tools
            yield session, [Tool(tool.name, tool.description or "", tool.inputSchema) for tool in listed]
    except* _GONE:
        pass  # After the handshake, the call that was waiting for it reports this.
    if listed is None:
        log.seek(0)
        cause = credentials.redact(log.read().strip().rpartition("\n")[2] or "it did not answer")
        raise CatalogError(f"mcp-server-datahub did not start: {cause}")


def _environment(credentials: Credentials) -> dict[str, str]:
    """The server gets DataHub's credentials, but not the language model's or the warehouse's."""
    passed = {name: value for name, value in os.environ.items() if name.upper().startswith(_PASSED_ON)}
    for name in ("DATAHUB_GMS_URL", "DATAHUB_GMS_HOST"):
        passed.pop(name, None)
    # With a URL in its environment, the server ignores the login in ~/.datahubenv.
    if credentials.anonymous or passed.get("DATAHUB_GMS_TOKEN") or passed.get("DATAHUB_AUTH_TYPE"):
        passed["DATAHUB_GMS_URL"] = credentials.server
    return passed | _READ_ONLY_AND_QUIET


def _with_working_paging(arguments: dict[str, Any]) -> dict[str, Any]:
    """The server fetches `max_results` from the start and then skips `offset`, so page two is empty."""
    offset, size = arguments.get("offset", 0), arguments.get("max_results", 30)
    if not isinstance(offset, int) or not isinstance(size, int):
        return arguments
    return arguments | {"max_results": min(offset + size, _MOST_LINEAGE)}


def _found_nothing(reply: str) -> bool:
    """A list of unknown URNs comes back as a success that repeats them."""
    try:
        entities = json.loads(reply)
    except ValueError:
        return False
    return isinstance(entities, list) and all("error" in each for each in entities)
