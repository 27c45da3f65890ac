"""Failures that a user can act on. Every interface shows their text and no traceback."""


class GroundedError(Exception):
    """The work could not be done. The message names the cause and, where there is one, the fix."""


class SettingsError(GroundedError):
    """`vars.grounded` or a command's options are wrong."""


class CatalogError(GroundedError):
    """DataHub, or the catalog file, could not say."""


class MissingExtraError(GroundedError):
    """An optional part of the package is not installed."""

    def __init__(self, extra: str) -> None:
        super().__init__(f"This needs the `{extra}` extra: pip install 'dbt-grounded[{extra}]'")
