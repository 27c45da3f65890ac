"""Verifies what a dbt Cloud run compiled, through the Administrative API."""
