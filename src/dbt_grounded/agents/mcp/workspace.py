"""A project that stays loaded while an agent edits it."""

import os
import time
from pathlib import Path

from msgspec.structs import replace

from dbt_grounded import loading
from dbt_grounded.agents.mcp.edits import Edits
from dbt_grounded.findings import Verdict
from dbt_grounded.lineage.prefetch import prefetch
from dbt_grounded.pipeline import Verifier
from dbt_grounded.project.files.files import compile_file, sql_node
from dbt_grounded.project.manifest.artifact import read_manifest
from dbt_grounded.project.manifest.reader import target_folder

_SERVER_FACTS_LAST = 60
"""Seconds. A label newly set in DataHub is seen after this long at most."""


class Workspace:
    """One loading of the settings, the manifest and the catalog."""

    def __init__(self, options: loading.ProjectOptions) -> None:
        settings, config = loading.load_settings(options)
        self._directory = directory = options.project_dir
        manifest_file = options.manifest or target_folder(directory, config) / "manifest.json"
        names = ("dbt_project.yml", "vars.yml", settings.baseline, settings.catalog_file)
        self._watched = [manifest_file, *(directory / name for name in names if name)]
        self._stamps, self._loaded_at = self._stamp(), time.monotonic()
        self._edits = None
        if config or options.manifest:
            manifest = read_manifest(manifest_file)
            project = loading.load_project(options, config, manifest)
            self._edits = Edits(project, manifest, config, manifest_file.stat().st_mtime)
        else:
            project = loading.load_files([], options, settings)
        catalog = loading.catalog_for(settings, directory, project.dialect)
        catalog.require_file()
        prefetch(catalog, project.nodes.values())
        # Each answer is about one model, so what is wrong above it must show in it.
        self.verifier = Verifier(project, catalog, settings, selected=())
        if self._edits:
            self._edits.follow(self.verifier.forget)

    @property
    def uncompiled(self) -> list[str]:
        return self._edits.uncompiled if self._edits else []

    def catch_up(self) -> bool:
        """Follow what was edited. False when that takes a new loading."""
        aged = time.monotonic() - self._loaded_at > _SERVER_FACTS_LAST
        if self._stamp() != self._stamps or (aged and self.verifier.catalog.remote):
            return False
        return not self._edits or self._edits.follow(self.verifier.forget)

    def within(self, path: str) -> str:
        """A file as dbt names it, so that `staging/../marts` does not pass for staging in `allow`."""
        return Path(os.path.relpath((self._directory / path).resolve(), self._directory.resolve())).as_posix()

    def try_sql(self, sql: str, path: str) -> Verdict:
        """Judge SQL as if it were the model in this file."""
        if self._edits and (path or "{{" in sql or "{%" in sql):
            node, compiled = self._edits.drafts.render(self.within(path or "query.sql"), sql)
            node = replace(node, kind="file")
        else:
            node = sql_node("query", sql)
            compiled = compile_file(node)
        return self.verifier.try_out(node, compiled)[0]

    def _stamp(self) -> list[float]:
        files = (
            file for path in self._watched for file in (path, *(path.glob("*") if path.is_dir() else ()))
        )
        return [file.stat().st_mtime if file.exists() else 0 for file in files]
