"""Reading from a DataHub server."""
