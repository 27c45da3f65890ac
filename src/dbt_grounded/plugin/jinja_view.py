"""What macros can see of the plugin."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from dbt_grounded.project.config import Switch

if TYPE_CHECKING:
    from dbt_grounded.findings import Report


class JinjaView:
    """`grounded_plugin` in Jinja: how macros know that the plugin is here, and what it found."""

    def __init__(self, mode: Switch, report: "Callable[[bool], Report] | None" = None) -> None:
        self.mode, self._report = mode, report

    def report(self, ahead: bool = False) -> Any:
        """The JSON report so far. `ahead` first judges the selected models that have yet to run."""
        import msgspec

        from dbt_grounded.findings import Report
        from dbt_grounded.reports.json import as_data

        data = as_data(self._report(ahead) if self._report else Report(()))
        return msgspec.json.decode(msgspec.json.encode(data))
