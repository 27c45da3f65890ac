"""The gate inside dbt. The only importer of dbt's internals."""

plugins: list[type] = []
