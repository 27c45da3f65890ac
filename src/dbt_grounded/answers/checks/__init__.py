"""Run checks, which are claims written as DuckDB queries, and find what they leave out."""
