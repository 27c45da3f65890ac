"""Writes to dbt's log, so that its formats, levels and files apply."""

import click
from dbt.flags import get_flags
from dbt_common.events.base_types import EventLevel
from dbt_common.events.functions import fire_event
from dbt_common.events.types import Note
from dbt_common.exceptions import CompilationError, DbtRuntimeError
from dbt_common.ui import yellow


class StoppedError(DbtRuntimeError):
    """dbt shows this kind without a traceback."""

    @property
    def type(self) -> str:
        return "dbt-grounded"


def inform(text: str) -> None:
    fire_event(Note(msg=f"dbt-grounded: {text}"))


def warn(text: str) -> None:
    """A warning that no flag turns into an error."""
    note = Note(msg=yellow(f"dbt-grounded: {click.unstyle(text)}"))
    try:
        fire_event(note, level=EventLevel.WARN)
    except CompilationError:
        fire_event(note)


def warnings_are_errors() -> bool:
    """Whether dbt turns a test's warning into an error."""
    flags = get_flags()  # type: ignore[no-untyped-call]
    return bool(flags.WARN_ERROR or flags.WARN_ERROR_OPTIONS.includes("LogTestResult"))
