"""Our own MCP server, for coding agents."""
