"""What macros can see of the plugin."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dbt_grounded.project.config import Switch

if TYPE_CHECKING:
    from dbt_grounded.findings import Report


class JinjaView:
    """`grounded_plugin` in Jinja: how macros know that the plugin is here, and what it found."""

    def __init__(
        self, mode: Switch, report: "Callable[[bool], Report] | None" = None, directory: Path = Path()
    ) -> None:
        self.mode, self._report, self._directory = mode, report, directory

    def report(self, ahead: bool = False) -> Any:
        """The JSON report so far. `ahead` first judges the selected models that have yet to run."""
        import msgspec

        from dbt_grounded.findings import Report
        from dbt_grounded.reports.json import as_data

        data = as_data(self._report(ahead) if self._report else Report(()))
        return msgspec.json.decode(msgspec.json.encode(data))

    def columns(self) -> list[dict[str, Any]]:
        """The audit models' rows for the sensitive and the declassified columns so far."""
        from dbt_grounded.reports.audit import column_rows

        return column_rows(self._report(False)) if self._report else []

    def provenance(self) -> dict[str, str]:
        from dbt_grounded.reports.provenance import current_actor, current_commit

        return {"commit_sha": current_commit(self._directory), "actor": current_actor(self._directory)}
