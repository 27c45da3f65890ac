"""Failures that a user can act on. Every interface shows their text and no traceback."""

REPORT_IT = "This is a fault in dbt-grounded. Please report it."


class GroundedError(Exception):
    """The work could not be done. The message names the cause and, where there is one, the fix."""


class SettingsError(GroundedError):
    """`vars.grounded` or a command's options are wrong."""


class CatalogError(GroundedError):
    """DataHub or the catalog file could not be read."""


class MissingExtraError(GroundedError):
    """An optional part of the package is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(f"This needs the `{extra}` extra: pip install 'dbt-grounded[{extra}]'")


def crash_message(error: Exception, subject: str = "") -> str:
    """For an exception that nothing expected."""
    where = f" on `{subject}`" if subject else ""
    return f"dbt-grounded failed{where}: {type(error).__name__}: {error}"
