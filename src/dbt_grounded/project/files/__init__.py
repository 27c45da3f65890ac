"""Finds the SQL in files of other languages, with one module for each. The files are never run."""
