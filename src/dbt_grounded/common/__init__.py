"""What every layer may use: the names of tables and fields, and reading and writing files."""
