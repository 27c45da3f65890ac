"""A manifest or loose files in, models with their SQL out; and the settings."""
