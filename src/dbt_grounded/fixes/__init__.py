"""Turns findings into edits of source files. Start at `planner`."""
