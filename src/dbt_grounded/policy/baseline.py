"""Known findings, which a team works off while new ones fail.

The file is JSON Lines: the format's version, then one sorted line an entry, so that branches merge.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from dbt_grounded.common.files import as_text, write_whole
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Finding, Paths
from dbt_grounded.lineage.table import in_any_run

_VERSION = 1


class _Header(Struct):
    dbt_grounded_baseline: int


class Entry(Struct, frozen=True, order=True, omit_defaults=True, forbid_unknown_fields=True):
    model: str
    rule: str
    name: str
    classification: str = ""
    origin: str = ""
    target: str = ""


class _Line(Entry, frozen=True):
    build_only: bool = False


class Baseline:
    """No manifest shows the entries that are `build_only`, so only a build can tell that they are fixed."""

    def __init__(self, entries: Iterable[Entry] = (), build_only: Iterable[Entry] = ()) -> None:
        self.build_only = frozenset(build_only)
        self.entries = self.build_only.union(entries)

    @classmethod
    def read(cls, file: Path) -> "Baseline":
        if not file.exists():
            return cls()
        text = as_text(file.read_bytes(), file)
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        entries: dict[bool, list[Entry]] = {False: [], True: []}
        for index, (number, line) in enumerate(lines):
            try:
                if index:
                    *fields, build_only = astuple(msgspec.json.decode(line, type=_Line))
                    entries[build_only].append(Entry(*fields))
                elif msgspec.json.decode(line, type=_Header).dbt_grounded_baseline > _VERSION:
                    raise GroundedError(f"{file} was written by a later dbt-grounded. Upgrade to read it.")
            except msgspec.DecodeError as error:
                raise GroundedError(f"{file}:{number} is not a line of a baseline: {error}.") from None
        return cls(entries[False], entries[True])

    def write(self, file: Path) -> None:
        entries = (_Line(**asdict(each), build_only=each in self.build_only) for each in sorted(self.entries))
        lines = (
            msgspec.json.format(msgspec.json.encode(line), indent=0) for line in (_Header(_VERSION), *entries)
        )
        write_whole(file, b"".join(line + b"\n" for line in lines))

    def apply(self, model: str, finding: Finding) -> Finding:
        """The finding as waived, or cut down to the origins that are new."""
        if not self.entries:
            return finding
        entries = entries_of(model, finding)
        new = {entry.origin for entry in entries if entry not in self.entries}
        if not new:
            return replace(finding, waiver="baseline")
        if len(new) == len(entries):
            return finding
        paths = Paths(path for path in finding.paths if path.key in new)
        return replace(finding, paths=paths, notes=(*finding.notes, "The baseline holds its other origins."))


def entries_of(model: str, finding: Finding) -> list[Entry]:
    # Only the last part of a table's name is the same in every target.
    target = finding.target if "/" in finding.target else finding.target.rpartition(".")[2]
    name = in_any_run(finding.name) if finding.rule == "unknown-table" else finding.name
    return [
        Entry(model, finding.rule, name.lower(), finding.classification, origin, in_any_run(target).lower())
        for origin in [each.key for each in finding.paths.origins()] or [""]
    ]
