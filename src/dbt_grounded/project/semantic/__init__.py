"""dbt's semantic layer. Each semantic model, metric and saved query becomes a node with SQL."""
