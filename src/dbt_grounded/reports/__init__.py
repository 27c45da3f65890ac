"""One module a format, named like it, with `render(report) -> str`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from dbt_grounded.findings import Report

FORMATS = ("text", "json")


def render(report: "Report", format_: str) -> str:
    text: str = import_module(f"{__name__}.{format_}").render(report)
    return text
