"""Starts the gate for a task, as far as the emergency switch allows."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from dbt_grounded.errors import GroundedError
from dbt_grounded.plugin import console
from dbt_grounded.plugin.lifecycle.finalize import require_evidence_folder
from dbt_grounded.plugin.lifecycle.gate import Gate
from dbt_grounded.plugin.variables import variables
from dbt_grounded.project.config import Switch


class Start:
    """`gate` is None when nothing is checked. A gate that cannot start otherwise stops the command."""

    def __init__(self, task: Any, mode: Switch) -> None:
        self.gate: Gate | None = None
        self.notices: list[str] = []
        self._mode, config = mode, task.config
        if "grounded" not in variables(config, config.cli_vars):
            return
        if mode == "off":
            self._announce("DBT_GROUNDED=off: NOTHING IS CHECKED, and every model is written.")
            return
        if mode == "warn":
            console.warn("DBT_GROUNDED=warn: every finding is only a warning, and NOTHING IS STOPPED.")
        if "grounded" in config.cli_vars and "grounded" in variables(config, {}):
            self._announce("--vars replaces the project's `grounded` settings in this run.")
        with self._starting():
            self.gate = Gate(task, mode == "warn")

    def open(self, selected: Collection[str]) -> None:
        """`selected` are the ids that dbt has selected."""
        if self.gate:
            with self._starting():
                self.gate.open(selected)
                if selected:
                    require_evidence_folder(self.gate)

    def _announce(self, notice: str) -> None:
        """Warn now, and again at the end of the run."""
        console.warn(notice)
        self.notices.append(notice)

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.gate = None
            cause = str(error) if isinstance(error, GroundedError) else f"{type(error).__name__}: {error}"
            if self._mode != "warn":
                raise console.StoppedError(f"The gate cannot start. {cause}") from None
            self._announce(f"DBT_GROUNDED=warn, and the gate cannot start, so NOTHING IS CHECKED. {cause}")
