"""Compares a project with production, and decides whether the change may merge."""
