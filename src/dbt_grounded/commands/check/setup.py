"""What the probes share. Each part is loaded by its own probe, so that a fault is reported once."""

import os
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dbt_grounded.catalog.catalog import Catalog
from dbt_grounded.commands.check.outcome import SkippedError
from dbt_grounded.errors import CatalogError, GroundedError, SettingsError
from dbt_grounded.loading import ProjectOptions, catalog_for, with_options
from dbt_grounded.project.artifact import Manifest, read_manifest
from dbt_grounded.project.config import parse_settings, project_vars, read_project_file
from dbt_grounded.project.manifest.reader import project_from, target_folder
from dbt_grounded.project.project import Project
from dbt_grounded.project.settings import Settings

_MOST_LINES_OF_DBT = 8
_DBT_PARSE = (sys.executable, "-P", "-m", "dbt.cli.main", "parse", "--write-json")
_QUIETLY = ("--quiet", "--no-use-colors", "--no-send-anonymous-usage-stats")


class Setup:
    def __init__(
        self, options: ProjectOptions, dbt_arguments: Sequence[str] = (), proposals_file: Path | None = None
    ) -> None:
        self.proposals_file = proposals_file
        self.options, self._dbt_arguments = options, dbt_arguments
        self.config: dict[str, Any] = {}
        self.settings = with_options(Settings(), options)
        """The settings that are valid. The others keep their defaults."""
        self._project: Project | None = None
        self._catalog: Catalog | None = None

    @property
    def project(self) -> Project:
        if not self._project:
            raise SkippedError("needs the project")
        return self._project

    @property
    def catalog(self) -> Catalog:
        if not self._catalog:
            raise SkippedError("needs the catalog")
        return self._catalog

    def read_settings(self) -> list[str]:
        """Returns every error in the settings, where a run would stop at the first."""
        self.config = read_project_file(self.options.project_dir)
        raw = project_vars(self.config).get("grounded")
        valid: Any = {}
        faults = []
        for candidate in _one_key_more(raw, valid) if isinstance(raw, dict) else [raw]:
            try:
                self.settings = with_options(parse_settings(candidate), self.options)
                valid.update(candidate or {})
            except SettingsError as error:
                faults.append(str(error))
        return faults

    def read_project(self) -> str:
        """Returns where it was read from."""
        directory = self.options.project_dir
        if not self.config and not self.options.manifest:
            raise SkippedError("needs dbt_project.yml")
        file = self.options.manifest or target_folder(directory, self.config) / "manifest.json"
        if self.options.manifest or (file.is_file() and not self._dbt_arguments):
            manifest, origin = read_manifest(file), str(file)
        else:
            manifest, origin = self._parse(), "`dbt parse`"
        self._project = project_from(manifest, directory, self.config)
        return origin

    def open_catalog(self) -> Catalog:
        adapter = self._project.dialect if self._project else self.settings.dialect
        self._catalog = catalog_for(self.settings, self.options.project_dir, adapter)
        return self._catalog

    @contextmanager
    def needing_catalog(self) -> Iterator[None]:
        """After a failure in here, later probes skip the catalog."""
        try:
            yield
        except CatalogError:
            self._catalog = None
            raise

    def _parse(self) -> Manifest:
        """Run `dbt parse` into a temporary folder, with the gate off in case a setting is wrong."""
        if not has_dbt_core():
            raise GroundedError("There is no manifest, and no dbt-core to make one. Pass --manifest.")
        directory = self.options.project_dir.absolute()
        with TemporaryDirectory() as scratch:
            folders = ["--project-dir", str(directory), "--target-path", scratch, "--log-path", scratch]
            done = subprocess.run(
                [*_DBT_PARSE, *_QUIETLY, *folders, *self._dbt_arguments],
                cwd=directory,
                env=os.environ | {"DBT_GROUNDED": "off", "PYTHONIOENCODING": "utf-8"},
                capture_output=True,
                encoding="utf-8",
            )
            if done.returncode:
                said = (done.stdout.strip() or done.stderr.strip()).splitlines()[-_MOST_LINES_OF_DBT:]
                raise GroundedError("\n".join(["`dbt parse` failed.", *said]))
            return read_manifest(Path(scratch, "manifest.json"))


def has_dbt_core() -> bool:
    """An adapter alone also installs a package `dbt`."""
    return bool(find_spec("dbt") and find_spec("dbt.cli"))


def _one_key_more(raw: Mapping[str, Any], valid: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The settings found `valid` so far, which the caller adds to, with each further key in turn.

    `allow` comes last, since it names the classifications.
    """
    for key, value in sorted(raw.items(), key=lambda item: item[0] == "allow"):
        if key == "datahub" and isinstance(value, dict):
            yield from ({**valid, key: {**valid.get(key, {}), name: value[name]}} for name in value)
        else:
            yield {**valid, key: value}
