"""Attaches the gate to a dbt command, from its first node to its final report."""
