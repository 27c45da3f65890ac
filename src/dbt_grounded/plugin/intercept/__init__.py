"""Intercepts and checks the SQL that Jinja sends to the warehouse while a node compiles or runs."""
