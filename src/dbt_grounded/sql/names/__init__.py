"""Resolves the names of tables and columns, and works out the names that a query gives them."""
