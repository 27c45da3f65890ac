"""A language model writes a dbt model from what DataHub holds, and four gates judge it."""
