"""Known findings, which a team works off while new ones fail.

The file is JSON Lines: the format's version, then one sorted line for each entry, so that branches merge.
In version 1 an entry names one origin. Version 2 is written only where that would take too many lines: there
an entry may name the column that its origins come `through`, and other lines give each column's inputs.
"""

from collections.abc import Iterable, Mapping
from functools import cached_property
from operator import attrgetter
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from dbt_grounded.common.files import as_text, write_whole
from dbt_grounded.errors import GroundedError
from dbt_grounded.findings import Finding, Paths, is_too_many
from dbt_grounded.lineage.table import in_any_run
from dbt_grounded.lineage.taints import Edges, Taint, TaintPaths, edges_of

_VERSION = 2
_KEY = attrgetter("key")


class _Header(Struct):
    dbt_grounded_baseline: int


class Entry(Struct, frozen=True, order=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    model: str
    rule: str
    name: str
    classification: str = ""
    origin: str = ""
    target: str = ""
    through: str = ""


class _Line(Entry, frozen=True):
    build_only: bool = False


class _Inputs(Struct, forbid_unknown_fields=True):
    column: str
    classification: str
    inputs: tuple[str, ...]


class Baseline:
    """No manifest shows the entries that are `build_only`, so only a build can tell that they are fixed."""

    def __init__(
        self, entries: Iterable[Entry] = (), build_only: Iterable[Entry] = (), lineage: Edges | None = None
    ) -> None:
        self.build_only = frozenset(build_only)
        self.entries = self.build_only.union(entries)
        self.lineage = lineage or {}
        self._unchanged: dict[Taint, bool] = {}

    @classmethod
    def of(cls, findings: Mapping[str, Iterable[Finding]]) -> "Baseline":
        """The baseline that holds these findings, which are listed by the id of their model."""
        pairs = [(model, finding) for model, found in findings.items() for finding in found]
        if not is_too_many(finding.paths for _, finding in pairs):
            return cls(entry for pair in pairs for entry in entries_of(*pair))
        entries: list[Entry] = []
        taints = []
        for model, finding in pairs:
            if isinstance(finding.paths, TaintPaths):
                taints.append(taint := finding.paths.taint)
                entries += (replace(_subject(model, finding), through=_name(each)) for each in taint.named())
            else:
                entries += entries_of(model, finding)
        return cls(entries, lineage=edges_of(taints, _KEY))

    @classmethod
    def read(cls, file: Path) -> "Baseline":
        if not file.exists():
            return cls()
        text = as_text(file.read_bytes(), file)
        lines = [(number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip()]
        entries: dict[bool, list[Entry]] = {False: [], True: []}
        lineage: Edges = {}
        for index, (number, line) in enumerate(lines):
            try:
                if not index:
                    if msgspec.json.decode(line, type=_Header).dbt_grounded_baseline > _VERSION:
                        raise GroundedError(
                            f"{file} was written by a later dbt-grounded. Upgrade to read it."
                        )
                elif '"inputs":' in line:
                    edges = msgspec.json.decode(line, type=_Inputs)
                    lineage.setdefault(edges.classification, {})[edges.column] = edges.inputs
                else:
                    fields = asdict(msgspec.json.decode(line, type=_Line))
                    entries[fields.pop("build_only")].append(Entry(**fields))
            except msgspec.DecodeError as error:
                raise GroundedError(f"{file}:{number} is not a line of a baseline: {error}.") from None
        return cls(entries[False], entries[True], lineage)

    def write(self, file: Path) -> None:
        lines = (
            _Header(_VERSION if self._through else 1),
            *(_Line(**asdict(each), build_only=each in self.build_only) for each in sorted(self.entries)),
            *(
                _Inputs(column, classification, inputs)
                for classification, edges in sorted(self.lineage.items())
                for column, inputs in sorted(edges.items())
            ),
        )
        encoded = (msgspec.json.format(msgspec.json.encode(line), indent=0) + b"\n" for line in lines)
        write_whole(file, b"".join(encoded))

    def apply(self, model: str, finding: Finding) -> Finding:
        """The finding as waived, or cut down to the origins that are new."""
        if not self.entries:
            return finding
        subject = _subject(model, finding)
        through = self._through.get(subject, ())
        if through and isinstance(finding.paths, TaintPaths):
            named = finding.paths.taint.named()
            if all(_name(each) in through and self._is_unchanged(each) for each in named):
                return replace(finding, waiver="baseline")
        elif subject not in self._subjects:
            return finding
        known = self._origins(finding.classification, through)
        entries = entries_of(model, finding)
        new = {each.origin for each in entries if each not in self.entries and each.origin not in known}
        if not new:
            return replace(finding, waiver="baseline")
        if len(new) == len(entries):
            return finding
        paths = Paths(path for path in finding.paths if path.key in new)
        return replace(finding, paths=paths, notes=(*finding.notes, "The baseline holds its other origins."))

    def by_origin(self, entry: Entry) -> list[Entry]:
        """The entry as those of version 1."""
        if not entry.through:
            return [entry]
        return [
            replace(entry, origin=key, through="")
            for key in self._origins(entry.classification, [entry.through])
        ]

    @cached_property
    def _subjects(self) -> set[Entry]:
        return {subject_of(entry) for entry in self.entries}

    @cached_property
    def _through(self) -> dict[Entry, tuple[str, ...]]:
        found: dict[Entry, tuple[str, ...]] = {}
        for entry in self.entries:
            if entry.through:
                found[subject_of(entry)] = (*found.get(subject_of(entry), ()), entry.through)
        return found

    def _origins(self, classification: str, columns: Iterable[str]) -> set[str]:
        edges = self.lineage.get(classification, {})
        queue, seen = list(columns), set(columns)
        for column in queue:
            queue += (new := [each for each in edges.get(column, ()) if each not in seen])
            seen.update(new)
        return seen - edges.keys()

    def _is_unchanged(self, start: Taint) -> bool:
        """Whether every edge above this taint is in the stored graph, so that it can have no new origin."""
        edges, known = self.lineage.get(start.classification, {}), self._unchanged
        stack = [start]
        while start not in known:
            inputs = [named for each in stack[-1].inputs for named in each.named()]
            if unknown := [each for each in inputs if each not in known]:
                stack += unknown
            else:
                taint = stack.pop()
                known[taint] = all(known[each] and _name(each) in edges.get(taint.hop, ()) for each in inputs)
        return known[start]


def entries_of(model: str, finding: Finding) -> list[Entry]:
    subject = _subject(model, finding)
    return [replace(subject, origin=each.key) for each in finding.paths.origins()] or [subject]


def subject_of(entry: Entry) -> Entry:
    """What the entry is about, whatever its origins."""
    return replace(entry, origin="", through="")


def subjects_of(model: str, findings: Iterable[Finding]) -> set[Entry]:
    return {_subject(model, finding) for finding in findings}


def _subject(model: str, finding: Finding) -> Entry:
    # Only the last part of a table's name is the same in every target.
    target = finding.target if "/" in finding.target else finding.target.rpartition(".")[2]
    name = in_any_run(finding.name) if finding.rule == "unknown-table" else finding.name
    return Entry(
        model,
        finding.rule,
        name.lower(),
        finding.classification,
        target=target and in_any_run(target).lower(),
    )


def _name(taint: Taint) -> str:
    return taint.origin.key if taint.origin else taint.hop
