"""The read tools that a language model gets: from DataHub's MCP server, or from a catalog file."""
