"""Finds the `.sql` files that a DAG names. Its search path is for the scheduler, not for a checkout."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path, PurePosixPath

from dbt_grounded.common.files import as_text
from dbt_grounded.errors import GroundedError
from dbt_grounded.project.files.embedded import Source

SUFFIXES = (".sql", ".hql")


class SearchPath:
    def __init__(self, dag: Path) -> None:
        self._above = dag.absolute().parents[:3]
        self._folders = [dag.parent]
        self._has_unknown_folder = False

    def add(self, folder: str | None) -> None:
        """Match a folder by the end of its path. None stands for a folder that the DAG computes."""
        self._has_unknown_folder |= folder is None
        parts = PurePosixPath((folder or "").lstrip("/")).parts
        self._folders += [each.joinpath(*parts[cut:]) for cut in range(len(parts)) for each in self._above]

    def find(self, name: str) -> Source | None:
        """In an unknown folder, a file is taken only if the project has no other of that name."""
        name = name.lstrip("/")
        files = [folder / name for folder in self._folders]
        if self._has_unknown_folder:
            alike = [file for file in self._templates if file.as_posix().endswith(f"/{name}")]
            files += alike if len(alike) == 1 else ()
        for file in files if name.endswith(SUFFIXES) else ():
            with suppress(OSError, ValueError, GroundedError):
                return Source(file, as_text(file.read_bytes(), file))
        return None

    @cached_property
    def _templates(self) -> list[Path]:
        project = next((each.parent for each in self._above if each.name == "dags"), self._above[0])
        return list(project.rglob("*.[sh]ql"))
