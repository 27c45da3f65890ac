"""The variables of a dbt project."""

from collections.abc import Mapping
from typing import Any


def variables(project: Any, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """What `var()` sees in the root project."""
    declared = project.vars.to_dict()
    scoped = declared.get(project.project_name)
    return {**declared, **(scoped if isinstance(scoped, dict) else {}), **overrides}
