"""Where a run keeps its files."""

import os
import tempfile
from pathlib import Path
from typing import Any

from dbt_grounded.loading import ARTIFACTS


def project_home(config: Any) -> Path:
    """The project's real folder.

    Cosmos runs dbt in a temporary folder of links to the project's files, and deletes that folder afterwards.
    """
    root = Path(config.project_root).absolute()
    file = root / "dbt_project.yml"
    is_temporary = root.resolve().is_relative_to(Path(tempfile.gettempdir()).resolve())
    return file.resolve().parent if is_temporary and file.is_symlink() else root


def target_folder(config: Any) -> Path:
    """Our folder in the target path that dbt is using."""
    return Path(config.project_target_path, ARTIFACTS).absolute()


def lasting_folder(config: Any) -> Path:
    """For caches and reports: the same folder in the real project, if that can be written."""
    folder = project_home(config) / config.target_path / ARTIFACTS
    return folder if os.access(nearest_existing(folder), os.W_OK) else target_folder(config)


def nearest_existing(folder: Path) -> Path:
    return next(filter(Path.exists, (folder, *folder.parents)))
