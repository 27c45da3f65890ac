"""Decides whether to gate a dbt command."""

import re
from pathlib import Path
from typing import Any

import click
from dbt.plugins.manager import dbtPlugin

from dbt_grounded.plugin.variables import variables


class Grounded(dbtPlugin):
    """dbt makes one for each command, once it has read dbt_project.yml."""

    def initialize(self) -> None:
        command = click.get_current_context(silent=True)
        if not command or "project" not in (command.obj or {}):
            return
        project, flags = command.obj["project"], command.obj["flags"]
        if "grounded" in variables(project, flags.VARS) or _retries_our_run(project, flags):
            from dbt_grounded.plugin.lifecycle.command import gated

            # Undone as the command ends, so that the next one in this process starts clean.
            command.with_resource(gated(flags.WHICH))
        else:
            _refuse_misnamed_settings(project)


def _refuse_misnamed_settings(project: Any) -> None:
    """Settings under a name such as `dbt_grounded` would be ignored, leaving every build unchecked."""
    for key, value in variables(project, {}).items():
        is_ours = re.fullmatch(r"(dbt[-_]?)?grounded", str(key), re.IGNORECASE)
        if is_ours and isinstance(value, dict) and key != project.project_name:
            from dbt_grounded.errors import GroundedError

            raise GroundedError(f"dbt-grounded's settings go under `vars.grounded`, not `vars.{key}`.")


def _retries_our_run(project: Any, flags: Any) -> bool:
    """`dbt retry` takes its `--vars` and its tests from the last run."""
    if flags.WHICH != "retry":
        return False
    results = Path(project.project_root, flags.STATE or project.target_path, "run_results.json")
    return results.is_file() and bool(re.search(rb'\.grounded_|"grounded":', results.read_bytes()))
