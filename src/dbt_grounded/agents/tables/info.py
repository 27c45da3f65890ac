"""What an agent is told about a table."""

from collections.abc import Iterable, Iterator
from textwrap import shorten

from msgspec import Struct

from dbt_grounded.catalog.model import DeprecationNotice, Label
from dbt_grounded.reports.text import plain

_LONGEST_DESCRIPTION = 300


class ColumnInfo(Struct, frozen=True, kw_only=True):
    name: str
    type: str = ""
    description: str = ""
    labels: tuple[str, ...] = ()
    """Classifications such as `pii`, then the names of tags and terms."""
    deprecation: DeprecationNotice | None = None

    def line(self, longest: int = _LONGEST_DESCRIPTION) -> str:
        return _joined(self.name, self.type, *_notes(self, longest))


class TableInfo(Struct, frozen=True, kw_only=True):
    name: str
    """A model's name, or the full name of any other table."""
    relation: str
    kind: str
    call: str = ""
    """The `ref()` or `source()` that reads it, if the project has one."""
    urns: tuple[str, ...] = ()
    queryable: bool = True
    """False for a dataset of another platform or environment."""
    description: str = ""
    labels: tuple[str, ...] = ()
    deprecation: DeprecationNotice | None = None
    columns: tuple[ColumnInfo, ...] = ()
    has_unknown_columns: bool = False
    keys: tuple[str, ...] = ()

    def heading(self, longest: int = _LONGEST_DESCRIPTION) -> str:
        return _joined(f"Table {self.relation} ({self.kind}):", self.call, *_notes(self, longest))

    def describe(self) -> str:
        lines = [
            *(column.line() for column in self.columns),
            *(["It has columns that cannot be listed."] if self.has_unknown_columns else []),
            *(plain(f"Key: {key}") for key in self.keys),
            *(plain(f"URN: {urn}") for urn in self.urns[:1]),
        ]
        return "\n  ".join([self.heading(), *lines])


def label_names(classifications: Iterable[str], labels: Iterable[Label]) -> tuple[str, ...]:
    """Each name once, whatever its letter case."""
    named = (f"{each.name}={'|'.join(sorted(each.values))}" if each.values else each.name for each in labels)
    return tuple({name.lower(): name for name in (*classifications, *named)}.values())


def _notes(info: ColumnInfo | TableInfo, longest: int) -> Iterator[str]:
    if info.labels:
        yield f"[{', '.join(info.labels)}]"
    if mark := info.deprecation:
        replacement = f"Use {mark.replacement}." if mark.replacement else ""
        yield f"[deprecated: {_joined(shorten(mark.note, longest, placeholder='...'), replacement)}]"
    if info.description:
        yield f"-- {shorten(info.description[: 2 * longest], longest, placeholder='...')}"


def _joined(*parts: str) -> str:
    return plain(" ".join(filter(None, parts)))
