"""A project may lie anywhere in its repository, and a git host knows files only from the root."""

import os
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.findings import Report, Verdict


def from_repository_root(report: Report, directory: Path) -> Report:
    directory = directory.resolve()
    root = next((each for each in (directory, *directory.parents) if (each / ".git").exists()), directory)

    def moved(model: Verdict) -> Verdict:
        file = Path(os.path.normpath(directory / model.file))
        inside = model.file and file.is_relative_to(root)
        return replace(model, file=file.relative_to(root).as_posix()) if inside else model

    return replace(report, models=tuple(map(moved, report.models)))
