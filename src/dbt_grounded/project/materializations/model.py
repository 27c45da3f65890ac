"""A model as its materialization sees it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct


class MaterializedModel(Struct, frozen=True, kw_only=True):
    adapter: str
    materialization: str
    """Its name. For an unchanged copy of one of dbt's, the name of the original."""
    custom_macro: str = ""
    """The source of the materialization, when the project or a package wrote it."""
    schema: str
    parents: tuple[str, ...]
    """The tables of its `ref()` and `source()` calls, as SQL."""
    option: Callable[[str], Any]
    """Looks up a key of its config. The manifest reader keeps only its `MaterializationOptions`."""
