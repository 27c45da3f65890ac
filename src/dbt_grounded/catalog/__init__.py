"""Finds a table's columns, labels and lineage in DataHub. This is the only package that knows URNs."""
