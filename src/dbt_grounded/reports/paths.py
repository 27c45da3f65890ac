"""Makes file names relative to the repository's root, as git hosts need them."""

import os
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded.findings import Report, Verdict


def from_repository_root(report: Report, directory: Path) -> Report:
    directory = directory.resolve()
    root = next((each for each in (directory, *directory.parents) if (each / ".git").exists()), directory)

    def from_root(name: str) -> str:
        file = Path(os.path.normpath(directory / name))
        return file.relative_to(root).as_posix() if name and file.is_relative_to(root) else name

    def moved(model: Verdict) -> Verdict:
        findings = (
            replace(finding, edits=tuple(replace(edit, file=from_root(edit.file)) for edit in finding.edits))
            for finding in model.findings
        )
        return replace(model, file=from_root(model.file), findings=tuple(findings))

    return replace(report, models=tuple(map(moved, report.models)))
