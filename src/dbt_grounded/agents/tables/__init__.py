"""Finds and describes tables, in the project and in the catalog. MCP and `generate` share it."""
