"""Turns SQL text into sqlglot trees, including valid syntax that sqlglot does not parse."""
