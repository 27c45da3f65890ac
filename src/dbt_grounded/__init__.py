"""Check every dbt model's SQL against DataHub before it is written.

dbt imports this module on every command, so it imports nothing until a name is asked for.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dbt_grounded.api import verify
    from dbt_grounded.errors import GroundedError
    from dbt_grounded.findings import Finding, Report, Verdict

__all__ = ["Finding", "GroundedError", "Report", "Verdict", "verify"]

_HOMES = {
    "verify": "api",
    "GroundedError": "errors",
    "Finding": "findings",
    "Report": "findings",
    "Verdict": "findings",
    "plugins": "plugin",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
