"""`dbt build` with verification, for a dbt that loads no plugin."""
