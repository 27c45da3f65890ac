"""A seed's columns are its header."""

import csv
from pathlib import Path

from dbt_grounded.project.model import Node


def seed_header(node: Node, directory: Path) -> list[str] | None:
    """None when the file is not here, as with a downloaded manifest, or dbt could not load it either."""
    try:
        with (directory / node.file).open(encoding="utf-8-sig", newline="") as file:
            return next(csv.reader(file, delimiter=node.delimiter), None)
    except (OSError, UnicodeDecodeError, csv.Error):
        return None
