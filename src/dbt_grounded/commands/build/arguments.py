"""Sorts the options of `dbt build` by which of dbt's commands need them."""

import os
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml

from dbt_grounded.errors import SettingsError

# Each option's spellings. dbt-core and dbt 2 both accept the first.
_LISTS = (
    ("--select", "-s", "--models", "--model", "-m"),
    ("--exclude",),
    ("--resource-type", "--resource-types"),
    ("--exclude-resource-type", "--exclude-resource-types"),
)
_SELECTION = (("--selector",), ("--indirect-selection",))
_PROJECT = (
    ("--project-dir",),
    ("--profiles-dir",),
    ("--profile",),
    ("--target", "-t"),
    ("--vars",),
    ("--packages-install-path",),
)
_STATE = (("--state",), ("--defer-state",))
_COMPILING = (("--threads",), ("--static-analysis",))
_SWITCHES = (
    ("--defer",),
    ("--favor-state",),
    ("--full-refresh", "-f"),
    ("--empty",),
    ("--store-failures",),
    ("--warn-error",),
    ("--fail-fast", "-x"),
    ("--quiet", "-q"),
    ("--debug", "-d"),
    ("--write-json",),
)


class DbtArguments:
    """Options that are not listed above go to `dbt build` alone."""

    def __init__(self, arguments: Sequence[str]) -> None:
        given, unknown = _parse(arguments)
        self._given = vars(given)
        self.selection = self._options(_LISTS + _SELECTION)
        self.state = self._options(_STATE)
        self.listing = self._options(_PROJECT) + self._switches("--defer", "--favor-state")
        self.compiling = (
            self.listing + self._options(_COMPILING) + self._switches("--full-refresh", "--empty")
        )
        self.building = [
            *self.compiling,
            *self._switches("--store-failures", "--warn-error", "--fail-fast", "--quiet", "--debug"),
            *unknown,
        ]

    def value(self, option: str) -> str:
        """The option's value, from the command line or else from dbt's environment variable for it."""
        if (given := self._given[option]) is not None:
            return str(given)
        name = option.removeprefix("--").replace("-", "_").upper()
        return os.environ.get(f"DBT_ENGINE_{name}") or os.environ.get(f"DBT_{name}", "")

    def is_on(self, switch: str) -> bool:
        return self.value(switch).lower() in ("1", "true", "t", "yes", "y", "on")

    @property
    def project_dir(self) -> Path:
        """Like dbt, this looks in the folders above the current one."""
        if named := self.value("--project-dir"):
            return Path(named)
        found = (folder for folder in (Path(), *Path.cwd().parents) if (folder / "dbt_project.yml").exists())
        return next(found, Path())

    @property
    def state_manifest(self) -> Path | None:
        """The manifest that dbt defers to. dbt-core resolves its path in the project, and dbt 2 here."""
        if not (folder := self.value("--defer-state") or self.value("--state")):
            return None
        files = (Path(home, folder, "manifest.json") for home in (self.project_dir, ""))
        return next(filter(Path.is_file, files), None)

    @property
    def variables(self) -> dict[str, Any]:
        try:
            variables = yaml.safe_load(self._given["--vars"] or "{}")
        except yaml.YAMLError as error:
            raise SettingsError(f"--vars is not valid YAML: {error}") from None
        if not isinstance(variables, dict):
            raise SettingsError("--vars must be a mapping, such as '{name: value}'.")
        return variables

    def _options(self, options: Iterable[tuple[str, ...]]) -> list[str]:
        words: list[str] = []
        for name, *_ in options:
            if (given := self._given[name]) is not None:
                words += [name, *given] if isinstance(given, list) else [name, given]
        return words

    def _switches(self, *names: str) -> list[str]:
        given = (name for name in names if self._given[name] is not None)
        return [name if self._given[name] else f"--no-{name[2:]}" for name in given]


def _parse(arguments: Sequence[str]) -> tuple[Namespace, list[str]]:
    """click cannot parse `--select a b`, where an option takes any number of values."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for names in _LISTS:
        parser.add_argument(*names, dest=names[0], nargs="+", action="extend")
    for names in (*_SELECTION, *_PROJECT, *_STATE, *_COMPILING, ("--target-path",)):
        parser.add_argument(*names, dest=names[0])
    for names in _SWITCHES:
        parser.add_argument(*names, dest=names[0], action="store_true", default=None)
        parser.add_argument(f"--no-{names[0][2:]}", dest=names[0], action="store_false", default=None)
    try:
        return parser.parse_known_args(arguments)
    except ArgumentError as error:
        raise SettingsError(f"{error}.") from None
