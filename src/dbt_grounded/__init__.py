"""Check every dbt model's SQL against DataHub before it is written."""
