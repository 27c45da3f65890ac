"""One module for each format, named after it, with `render(report) -> str`."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dbt_grounded.findings import Report

FORMATS = ("text", "json", "sarif", "junit", "markdown", "html")
_READ_BY_GIT_HOSTS = ("sarif", "junit", "markdown", "annotations")


def render(report: "Report", format_: str, directory: Path | None = None) -> str:
    """With the project's `directory`, a format for a git host names files from the repository's root."""
    from dbt_grounded.reports.abridge import abridged

    report = abridged(report)
    if directory and format_ in _READ_BY_GIT_HOSTS:
        from dbt_grounded.reports.paths import from_repository_root

        report = from_repository_root(report, directory)
    text: str = import_module(f"{__name__}.{format_}").render(report)
    return text
