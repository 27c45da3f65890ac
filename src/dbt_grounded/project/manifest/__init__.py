"""A compiled dbt project, read from its manifest.json without importing dbt."""
