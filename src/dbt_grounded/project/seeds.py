"""A seed's columns are its header."""

import csv
from itertools import count
from pathlib import Path
from string import ascii_lowercase

from dbt_grounded.project.model import Node


def seed_header(node: Node, directory: Path) -> list[str] | None:
    """None when the file is not here, as with a downloaded manifest, or dbt could not load it either."""
    try:
        with (directory / node.file).open(encoding="utf-8-sig", newline="") as file:
            header = next(csv.reader(file, delimiter=node.delimiter), None)
    except (OSError, UnicodeDecodeError, csv.Error):
        return None
    # As dbt's CSV reader does it: an empty name is a letter, and a repeated one is numbered.
    names: dict[str, None] = {}
    for index, cell in enumerate(header or ()):
        name = cell or ascii_lowercase[index % 26] * (index // 26 + 1)
        names[next(each for n in count(1) if (each := name if n == 1 else f"{name}_{n}") not in names)] = None
    return list(names) or None
