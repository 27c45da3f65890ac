"""A project that stays loaded while an agent edits it."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded import session
from dbt_grounded.extract.files import compile_file, sql_node
from dbt_grounded.findings import Verdict
from dbt_grounded.flow.prefetch import prefetch
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.artifact import read_manifest
from dbt_grounded.project.drafts import Drafts
from dbt_grounded.project.manifest import target_folder
from dbt_grounded.project.model import Compiled

_SERVER_FACTS_LAST = 60
"""Seconds. A label newly set in DataHub is seen after this long at most."""


class Workspace:
    """One loading of the settings, the manifest and the catalog. Edited models are laid over it."""

    def __init__(self, where: session.Where) -> None:
        settings, config = session.load_settings(where)
        self._directory = directory = where.project_dir
        self._manifest_file = where.manifest or target_folder(directory, config) / "manifest.json"
        kept = [
            name for name in ("dbt_project.yml", "vars.yml", settings.baseline, settings.catalog_file) if name
        ]
        self._watched = [self._manifest_file, *(directory / name for name in kept)]
        self._stamps, self._loaded_at = self._stamp(), time.monotonic()
        self._folders = [*config.get("model-paths", ["models"]), *config.get("macro-paths", ["macros"])]
        self._model_folders = tuple(
            f"{Path(name).as_posix()}/" for name in config.get("model-paths", ["models"])
        )
        self._drafted: dict[str, Compiled] = {}
        self._seen: dict[str, float] = {}
        self._drafts = None
        if config or where.manifest:
            manifest = read_manifest(self._manifest_file)
            project = session.load_project(where, config, manifest)
            self._drafts = Drafts(manifest, config, project)
        else:
            project = session.load_files([], where, settings)
        compiled = project.compile
        project.compile = lambda node: self._drafted.get(node.id) or compiled(node)
        catalog = session.catalog_for(settings, directory, project.dialect)
        catalog.require_file()
        prefetch(catalog, project.nodes.values())
        # Each answer is about one model, so what is wrong above it must show in it.
        self.verifier = Verifier(project, catalog, settings, selected=())
        self.uncompiled: list[str] = []
        """Macros and YAML that were edited since dbt compiled, which only dbt can read."""

    def is_current(self) -> bool:
        aged = time.monotonic() - self._loaded_at > _SERVER_FACTS_LAST
        return self._stamp() == self._stamps and not (aged and self.verifier.catalog.store.remote)

    def follow_edits(self) -> None:
        if not self._drafts:
            return
        compiled_at = self._manifest_file.stat().st_mtime
        newer = {file: at for folder in self._folders for file, at in self._files(folder) if at > compiled_at}
        models = [file for file in newer if file.startswith(self._model_folders) and file.endswith(".sql")]
        self.uncompiled = sorted(newer.keys() - set(models))
        if all(self._seen.get(file) == newer[file] for file in models):
            return
        project = self.verifier.project
        unchanged = {node.file: node.code.split() for node in project.nodes.values() if node.file in newer}
        for file in models:
            self._drafts.announce(file)
        for file in models:
            code = (self._directory / file).read_text("utf-8-sig", "replace")
            # A draft is rendered again with each edit, since a ref() that failed may now resolve.
            if code.split() != unchanged.get(file) or self._is_draft(file):
                node, self._drafted[node.id] = self._drafts.render(file, code)
                project.nodes[node.id] = node
                self.verifier.forget(node.id)
        self._seen = newer

    def try_sql(self, sql: str, path: str) -> Verdict:
        """Judge SQL as if it were the model in this file."""
        if self._drafts and (path or "{{" in sql or "{%" in sql):
            node, compiled = self._drafts.render(Path(path or "query.sql").as_posix(), sql)
            node = replace(node, kind="file")
        else:
            node = sql_node("query", sql)
            compiled = compile_file(node)
        return self.verifier.try_out(node, compiled)[0]

    def _is_draft(self, file: str) -> bool:
        return any(self.verifier.project.nodes[id_].file == file for id_ in self._drafted)

    def _files(self, folder: str) -> Iterator[tuple[str, float]]:
        for parent, _, names in os.walk(self._directory / folder):
            shown = Path(os.path.relpath(parent, self._directory)).as_posix()
            for name in names:
                if name.endswith((".sql", ".py", ".yml", ".yaml")) and not name.startswith("."):
                    yield f"{shown}/{name}", os.stat(f"{parent}/{name}").st_mtime  # noqa: PTH116 (for speed)

    def _stamp(self) -> list[float]:
        files = (
            file for path in self._watched for file in (path, *(path.glob("*") if path.is_dir() else ()))
        )
        return [file.stat().st_mtime if file.exists() else 0 for file in files]
