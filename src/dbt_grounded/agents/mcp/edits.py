"""Lays a project's files, as they now stand, over what dbt last compiled."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from dbt_grounded.project.manifest.artifact import Manifest
from dbt_grounded.project.manifest.drafts import Drafts
from dbt_grounded.project.model import Compiled, Node
from dbt_grounded.project.project import Project

_READ_BY_DBT = (".sql", ".py", ".yml", ".yaml", ".csv")


class Edits:
    """It changes the project in place."""

    def __init__(self, project: Project, manifest: Manifest, config: Mapping[str, Any], compiled_at: float):
        self.drafts = Drafts(manifest, config, project)
        self.uncompiled: list[str] = []
        """Edited files that only dbt can read, such as macros and YAML."""
        self._project, self._compiled_at = project, compiled_at
        folders = {
            kind: tuple(f"{Path(name).as_posix()}/" for name in config.get(f"{kind}-paths", [f"{kind}s"]))
            for kind in ("model", "macro", "seed", "snapshot")
        }
        self._model_folders = folders["model"]
        self._folders = {folder for each in folders.values() for folder in each} if config else set()
        self._seen: dict[str, float] = {}
        self._changed: dict[str, str] = {}
        """The code of each model that dbt compiled otherwise, or not at all, by file."""
        self._drafted: dict[str, Compiled] = {}
        own = [node for node in project.nodes.values() if node.kind == "model" and not node.package]
        gone = [node for node in own if config and not (project.directory / node.file).is_file()]
        for node in gone:
            del project.nodes[node.id], manifest.nodes[node.id]
        self._gone_ids, self._gone_names = {node.id for node in gone}, {node.title for node in gone}
        self._known = {node.file: node for node in own if node.id in project.nodes}
        self._compile_by_dbt, project.compile = project.compile, self._compile

    def follow(self, forget: Callable[[str], None]) -> bool:
        """False once a file has gone, since the project has then to be loaded again."""
        now = {file: at for folder in self._folders for file, at in self._files(folder)}
        if not self._seen.keys() <= now.keys():
            return False
        touched = [file for file, at in now.items() if self._seen.get(file) != at]
        for file in touched:
            self._read(file, now[file] > self._compiled_at, forget)
        # A ref() that failed may now resolve.
        failed = (self._project.nodes[id_].file for id_, draft in self._drafted.items() if draft.missing)
        for file in self._changed.keys() & {*touched, *failed} if touched else ():
            node, self._drafted[node.id] = self.drafts.render(file, self._changed[file])
            self._project.nodes[node.id] = node
            forget(node.id)
        self._seen = now
        return True

    def _read(self, file: str, is_newer: bool, forget: Callable[[str], None]) -> None:
        """A known model is compared by its text: a file that was moved or restored keeps an old time."""
        known, name = self._known.get(file), PurePosixPath(file).stem
        is_model = file.startswith(self._model_folders) and file.endswith(".sql")
        namesake = not known and is_newer and any(node.title == name for node in self._known.values())
        if not is_model or namesake:
            self.uncompiled = sorted({*self.uncompiled, file}) if is_newer else self.uncompiled
        elif known or is_newer or file in self._changed or name in self._gone_names:  # Else it is disabled.
            code = (self._project.directory / file).read_text("utf-8-sig", "replace")
            if not known or _lines(code) != _lines(known.code) or self._gone_ids.intersection(known.parents):
                self._changed[file] = code
                self.drafts.announce(file)
            elif self._changed.pop(file, None) is not None:
                self._project.nodes[known.id] = known
                self._drafted.pop(known.id, None)
                forget(known.id)

    def _compile(self, node: Node) -> Compiled:
        if node.id in self._drafted:
            return self._drafted[node.id]
        compiled = self._compile_by_dbt(node)
        # After `dbt run --select`, the manifest has the SQL of only those models.
        if compiled.missing and node.file in self._known:
            return self.drafts.render(node.file, node.code)[1]
        return compiled

    def _files(self, folder: str) -> Iterator[tuple[str, float]]:
        for parent, _, names in os.walk(self._project.directory / folder):
            shown = Path(os.path.relpath(parent, self._project.directory)).as_posix()
            for name in names:
                if name.endswith(_READ_BY_DBT) and not name.startswith("."):
                    with suppress(FileNotFoundError):
                        yield f"{shown}/{name}", os.stat(f"{parent}/{name}").st_mtime  # noqa: PTH116 (for speed)


def _lines(code: str) -> list[str]:
    return code.removeprefix("\ufeff").strip().splitlines()
