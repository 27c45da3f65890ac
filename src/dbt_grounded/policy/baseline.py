"""Known findings, which a team works off while new ones fail.

The file is JSON Lines: the format's version, then one sorted line an entry, so that branches merge.
"""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from dbt_grounded.errors import GroundedError
from dbt_grounded.files import write_whole
from dbt_grounded.findings import Finding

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


class Baseline:
    def __init__(self, entries: Iterable[Entry] = ()) -> None:
        self.entries = frozenset(entries)

    @classmethod
    def read(cls, file: Path) -> "Baseline":
        if not file.exists():
            return cls()
        lines = [
            (number, line) for number, line in enumerate(file.read_bytes().splitlines(), 1) if line.strip()
        ]
        entries = []
        for index, (number, line) in enumerate(lines):
            try:
                if index:
                    entries.append(msgspec.json.decode(line, type=Entry))
                elif (
                    msgspec.json.decode(line.decode("utf-8-sig"), type=_Header).dbt_grounded_baseline
                    > _VERSION
                ):
                    raise GroundedError(f"{file} was written by a later dbt-grounded. Upgrade to read it.")
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise GroundedError(f"{file}:{number} is not a line of a baseline: {error}.") from None
        return cls(entries)

    def write(self, file: Path) -> None:
        lines = (
            msgspec.json.format(msgspec.json.encode(line), indent=0)
            for line in (_Header(_VERSION), *sorted(self.entries))
        )
        write_whole(file, b"".join(line + b"\n" for line in lines))

    def apply(self, model: str, finding: Finding) -> Finding:
        """The finding as waived, or cut down to the origins that are new."""
        if not self.entries:
            return finding
        known = [entry in self.entries for entry in entries_of(model, finding)]
        if all(known):
            return replace(finding, waiver="baseline")
        if not any(known):
            return finding
        new = tuple(trail for trail, old in zip(finding.trails, known, strict=True) if not old)
        return replace(finding, trails=new, notes=(*finding.notes, "The baseline holds its other origins."))


def entries_of(model: str, finding: Finding) -> list[Entry]:
    # Only the last part of a table's name is the same in every target.
    target = finding.target if "/" in finding.target else finding.target.rpartition(".")[2]
    return [
        Entry(model, finding.rule, finding.name.lower(), finding.classification, origin, target.lower())
        for origin in [trail.key for trail in finding.trails] or [""]
    ]
