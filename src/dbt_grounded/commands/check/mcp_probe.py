"""Probes DataHub's MCP server, which `generate` uses. It can be imported without that extra."""

from importlib.util import find_spec

from dbt_grounded.agents.generate.tools.datahub import READ_TOOLS, open_datahub_tools
from dbt_grounded.commands.check.outcome import ProbeOutcome
from dbt_grounded.commands.check.setup import Setup
from dbt_grounded.reports.wording import listed

_NEED_DOCUMENTS = ("search_documents", "grep_documents")


def handshake(setup: Setup) -> ProbeOutcome:
    if not setup.catalog.remote:
        return ProbeOutcome("skip", "a catalog file is used")
    if not find_spec("mcp_server_datahub"):
        return ProbeOutcome("skip", "the `generate` extra is not installed")
    with open_datahub_tools(setup.catalog) as source:
        offered = {tool.name for tool in source.tools}
    missing = [name for name in READ_TOOLS if name not in offered]
    summary = f"mcp-server-datahub shook hands, with {len(READ_TOOLS) - len(missing)} of its 7 read tools."
    if set(missing) - set(_NEED_DOCUMENTS):
        return ProbeOutcome("warn", summary, [f"`generate` will do without {listed(missing)}."])
    return ProbeOutcome(
        "ok", summary, ["The other two come with DataHub 1.4 and a document."] if missing else []
    )
