"""The lock on disk. Jinja cannot read files, so it is a macro whose body is JSON."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dbt_grounded.common.files import write_whole
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.model import LOCK_FILE, LOCK_MACRO

Lock = dict[str, Any]

VERSION = 1
_HEADER = (
    "{# Written by `dbt-grounded lock`. To update it, or to settle a merge conflict, run that again. #}\n"
)
_START, _END = f"{{% macro {LOCK_MACRO}() %}}", "{% endmacro %}"


def lock_file(directory: Path, config: Mapping[str, Any]) -> Path:
    folders = config.get("macro-paths", ["macros"])
    if not (isinstance(folders, list) and folders and isinstance(folders[0], str)):
        raise GroundedError("The lock is a macro, so `macro-paths` in dbt_project.yml must name a folder.")
    return directory / folders[0] / LOCK_FILE


def read_lock(file: Path) -> Lock | None:
    """None if the file is missing or cannot be parsed."""
    try:
        lock = json.loads(file.read_text("utf-8").partition(_START)[2].rpartition(_END)[0])
    except (FileNotFoundError, ValueError, RecursionError):
        return None
    if not isinstance(lock, dict) or not isinstance(lock.get("version"), int):
        return None
    if lock["version"] > VERSION:
        raise GroundedError(f"{file} was written by a later dbt-grounded. Upgrade to use it.")
    return lock


def write_lock(file: Path, lock: Lock) -> None:
    """Entries are sorted, one to a line. The blank lines let git merge changes to neighbouring entries."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in sorted(lock.items()))
    # These braces are inside strings, where they must not start Jinja.
    body = re.sub(r"\{(?=[{%#])", r"\\u007b", ",\n\n".join(lines))
    write_whole(file, f"{_HEADER}{_START}\n{{\n{body}\n}}\n{_END}\n".encode())
