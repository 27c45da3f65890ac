"""Notices a file that is edited after dbt compiled the project, since `dbt build` reads it again."""

from collections.abc import Iterator
from pathlib import Path

from dbt_grounded.errors import GroundedError
from dbt_grounded.project.config import read_project_file, render
from dbt_grounded.reports.wording import listed

_FOLDERS = ("model", "macro", "seed", "snapshot", "test", "function")
_SUFFIXES = (".sql", ".py", ".csv", ".yml", ".yaml", ".j2", ".jinja", ".jinja2")


class ProjectFiles:
    """`packages` is the folder of installed packages, when dbt_project.yml does not decide it."""

    def __init__(self, directory: Path, packages: str = "") -> None:
        configured = str(read_project_file(directory).get("packages-install-path", "dbt_packages"))
        self._directory = directory
        self._packages = directory / (packages or render(configured, "packages-install-path"))
        self._root = _stamps(directory)
        self._installed: dict[Path, tuple[int, int]] = {}

    def watch_packages(self) -> None:
        """Call this after dbt's first command, since dbt 2 installs missing packages by itself."""
        self._installed = self._package_stamps()

    def require_unchanged(self) -> None:
        now = _stamps(self._directory) | self._package_stamps()
        if changed := {str(file) for file, _ in now.items() ^ (self._root | self._installed).items()}:
            raise GroundedError(
                f"{listed(sorted(changed))} changed after the project was compiled. Run the command again."
            )

    def _package_stamps(self) -> dict[Path, tuple[int, int]]:
        return {file: stamp for each in self._packages.glob("*") for file, stamp in _stamps(each).items()}


def _stamps(directory: Path) -> dict[Path, tuple[int, int]]:
    found = ((file, file.stat()) for file in _files(directory) if file.is_file())
    return {file: (status.st_mtime_ns, status.st_size) for file, status in found}


def _files(directory: Path) -> Iterator[Path]:
    yield from (directory / name for name in ("dbt_project.yml", "vars.yml", "selectors.yml"))
    config = read_project_file(directory)
    for kind in _FOLDERS:
        for folder in config.get(f"{kind}-paths") or [f"{kind}s"]:
            files = (directory / render(str(folder), f"{kind}-paths")).rglob("*")
            yield from (file for file in files if file.suffix.lower() in _SUFFIXES)
