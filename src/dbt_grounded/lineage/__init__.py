"""Follows columns, and the labels on them, from the catalog through every model."""
