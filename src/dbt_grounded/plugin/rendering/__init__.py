"""Renders nodes with dbt, without running them."""
