"""Turns a node's Jinja into the SQL that building it runs.

There is one `Renderer` and two engines: dbt's own Jinja in the plugin, and a subset of it over a manifest.
"""
