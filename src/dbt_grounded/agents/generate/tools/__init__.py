"""The read-only tools that the language model can call."""
