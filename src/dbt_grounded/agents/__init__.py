"""The checks for language models: an MCP server, and `generate`. Each needs an extra."""
