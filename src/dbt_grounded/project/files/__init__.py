"""Finds the SQL in files of other languages, one module a language. Nothing in them is run."""
